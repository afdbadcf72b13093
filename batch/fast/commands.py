"""`train fast` and `train boundaries`."""

from pathlib import Path
from typing import Annotated

import typer

from reviewpulse.errors import require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options

app = typer.Typer()

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to save the bundle.")]
Base = Annotated[str, typer.Option("--base", metavar="MODEL", help="Supplies the parts that aren't trained.")]


@app.command()
@with_read_options(need_ids=False)
def fast(
    files: Files,
    out: Out,
    reading: ReadOptions,
    sentences: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Labelled sentences.")] = None,
    boundaries: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Paragraphs with spans.")
    ] = None,
    base: Base = "fast",
) -> None:
    """The default kind of model: sentiment from ratings, and topics from categories."""
    require_extra("train", "keras", "sklearn")
    import dataclasses

    import numpy as np

    from batch.fast.aspects import SHIPPED_ASPECTS, read_aspects, train_aspects
    from batch.fast.boundaries import train_boundaries
    from batch.fast.corpus import make_corpus
    from batch.fast.labelled import Paragraph, Sentence, read_records
    from batch.fast.language import train_language
    from batch.fast.linear import train_linear
    from models.bundle import check_destination, read_bundle, write_bundle
    from models.pipeline import serve_part
    from models.scores import SENTIMENTS
    from reviewpulse.files import read_reviews
    from reviewpulse.files.tally import Tally, say

    check_destination(out)
    reviews = list(Tally().reviews(read_reviews(files, reading)))
    data = [Path(file).name for file in files]
    parts = {}
    if boundaries:
        parts["boundaries"] = train_boundaries(
            read_records(boundaries, Paragraph), [Path(f).name for f in boundaries]
        )
    splitter = serve_part("boundaries", parts.get("boundaries") or read_bundle(base)[1]["boundaries"])
    corpus = make_corpus(reviews, splitter)
    say("Training the language check.")
    parts["language"] = train_language(corpus, data)
    if sentences:
        say("Training aspects.")
        parts["aspects"] = train_aspects(
            read_aspects(SHIPPED_ASPECTS), read_records(sentences, Sentence), corpus, data
        )
    say("Training topics.")
    topics = tuple(sorted({review.category for review in reviews if review.category}))
    labels = np.array([topics.index(review.category) if review.category else -1 for review in reviews])
    parts["topic"] = train_linear(corpus, labels, topics, 1, 50_000, 1, data, rate=0.3)
    say("Training sentiment.")
    labels = np.array(
        [-1 if review.rating in (None, 3) else int((review.rating or 0) > 3) for review in reviews]
    )
    part = train_linear(corpus, labels, SENTIMENTS[:2], 3, 600_000, 0, data)
    tensors = {
        "rows": np.pad(part.tensors["rows"], ((0, 0), (0, 1))),
        "scales": np.append(part.tensors["scales"], np.float32(0)),
        "bias": np.append(part.tensors["bias"], np.float32(0.25)),
    }
    parts["sentiment"] = dataclasses.replace(part, tensors=tensors, labels=SENTIMENTS[:3])
    print(write_bundle(out, parts, base))
