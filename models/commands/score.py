"""`score`: files in, JSON Lines out, with no services."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import typer

from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.review import Review
    from reviewpulse.settings import Settings

app = typer.Typer()

_BATCH_REVIEWS = 1000
_BATCH_CHARACTERS = 500_000


@app.command()
@with_settings("model")
@with_read_options(need_ids=False)
def score(settings: "Settings", files: Files, reading: ReadOptions) -> None:
    """Score reviews and their sentences. Prints a line of JSON for each review, in order."""
    import msgspec

    from models.loading import load_model
    from models.output import describe
    from reviewpulse.files import read_reviews
    from reviewpulse.files.tally import Tally

    model = load_model(settings.model)
    encoder, tally = msgspec.json.Encoder(), Tally()
    for batch in _batches(tally.reviews(read_reviews(files, reading))):
        sys.stdout.buffer.write(encoder.encode_lines(describe(model, batch, model.score(batch))))
        sys.stdout.buffer.flush()
    tally.finish()


def _batches(reviews: Iterable["Review"]) -> Iterator[list["Review"]]:
    batch, characters = [], 0
    for review in reviews:
        batch.append(review)
        characters += len(review.text) + len(review.title)
        if len(batch) == _BATCH_REVIEWS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
