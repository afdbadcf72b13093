"""`train fast`, `train boundaries` and `train aspects`."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.errors import UsageError, require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options

if TYPE_CHECKING:
    from batch.fast.labelled import Sentence
    from models.manifest import Part
    from reviewpulse.files.tally import Tally
    from reviewpulse.review import Review

app = typer.Typer()


def _pinned(spec: str) -> str:
    """A registry can move on during a long run."""
    from models.loading import pinned_bundle

    return pinned_bundle(spec)


Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to save the bundle.")]
Base = Annotated[
    str,
    typer.Option("--base", metavar="MODEL", callback=_pinned, help="Supplies the parts that aren't trained."),
]
Dev = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Reviews to calibrate on. [default: a tenth of FILE]")
]
Sentences = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Sentences labelled with sentiment and aspects.")
]
Credits = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="TOML: for each part, the data's credits for the model card."),
]


@app.command()
@with_read_options(need_ids=False)
def fast(
    files: Files,
    out: Out,
    reading: ReadOptions,
    dev: Dev = None,
    sentences: Sentences = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An `accurate` model, to label more sentences.")
    ] = None,
    base: Base = "fast",
    credits: Credits = None,
) -> None:
    """The default kind of model: sentiment from ratings, and topics from categories."""
    require_extra("train", "keras", "sklearn")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from batch.fast.recipe import train_fast
    from batch.fast.teacher import taught_sentences
    from models.loading import load_model

    lines = begin(out, base, credits)
    labelled = _sentences(sentences)
    reviews, held_out, tally = read_training(files, dev, reading)
    if teacher:
        labelled += taught_sentences(reviews, load_model(teacher))
    parts = train_fast(reviews, held_out, labelled, load_model(base).splitter, file_names(files))
    finish(out, parts, base, lines)
    tally.finish()


@app.command()
def boundaries(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="JSON Lines of text and sentence spans.")
    ],
    out: Out,
    base: Base = "fast",
    credits: Credits = None,
) -> None:
    """The default sentence boundary detector."""
    require_extra("train", "sklearn")
    from batch.fast.boundaries import train_boundaries
    from batch.fast.labelled import Paragraph, read_records

    lines = begin(out, base, credits)
    finish(
        out, {"boundaries": train_boundaries(read_records(files, Paragraph), file_names(files))}, base, lines
    )


@app.command()
def aspects(
    file: Annotated[
        Path, typer.Argument(help='TOML, a line for each aspect: screen = ["screen", "too dim"]')
    ],
    out: Out,
    only: Annotated[bool, typer.Option("--only", help="Drop the base model's aspects.")] = False,
    sentences: Sentences = None,
    base: Base = "fast",
    credits: Credits = None,
) -> None:
    """Your own aspects, from a few example phrases each."""
    require_extra("train", "sklearn")
    from batch.fast.aspects import read_aspects, train_aspects
    from models.bundle import read_bundle

    lines = begin(out, base, credits)
    kept = None if only else read_bundle(base)[1]["aspects"]
    part = train_aspects(
        read_aspects(file), _sentences(sentences), file_names([file.name, *(sentences or ())]), kept
    )
    finish(out, {"aspects": part}, base, lines)


def begin(out: Path, base: str, credits: Path | None) -> dict[str, list[str]]:
    """Find what mistakes can be found before training. Returns the credits by role."""
    import msgspec

    from models.bundle import check_destination, read_bundle

    check_destination(out)
    read_bundle(base)
    try:
        return msgspec.convert(
            tomllib.loads(credits.read_text("utf-8") if credits else ""), dict[str, list[str]]
        )
    except ValueError as error:
        raise UsageError(f"Can't read the credits in {credits}: {error}.") from None


def read_training(
    files: list[str], dev: list[str] | None, reading: ReadOptions
) -> tuple[list["Review"], list["Review"], "Tally"]:
    """The reviews to learn from, and those to calibrate on."""
    from batch.shards import read_split
    from reviewpulse.files.tally import Tally

    tally = Tally()
    reviews = list(tally.reviews(read_split(files, "train", reading)))
    return reviews, list(tally.reviews(read_split(dev, "test", reading))) if dev else [], tally


def finish(out: Path, parts: dict[str, "Part"], base: str, credits: dict[str, list[str]]) -> None:
    from models.bundle import write_bundle
    from reviewpulse.files.tally import say

    for role, part in parts.items():
        part.training.data = credits.get(role, part.training.data)
    version = write_bundle(out, parts, base)
    say(f"Saved to {out}: new {', '.join(parts)}; the rest from {base}.")
    print(version)


def _sentences(paths: list[str] | None) -> list["Sentence"]:
    from batch.fast.labelled import Sentence, read_records

    return read_records(paths or [], Sentence)


def file_names(paths: list[str]) -> list[str]:
    return [Path(path).name for path in paths]
