"""`reviewpulse publish`: files to Kafka."""

from typing import TYPE_CHECKING

import typer

from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

_PROGRESS_ROWS = 100_000

app = typer.Typer()


@app.command()
@with_settings("kafka", "topic", "fields")
@with_read_options()
def publish(settings: "Settings", files: Files, reading: ReadOptions) -> None:
    """Send review files to Kafka.

    Exits with 0 once Kafka has acknowledged every row, 3 if some rows were refused and the rest went
    through, and 1 on failure. Publishing a file again changes no count.
    """
    from producers.courier import Courier
    from producers.distinct import DistinctCount
    from reviewpulse.files.reader import ReviewFiles
    from reviewpulse.files.tally import Tally, counted, say

    # The files come first, so that a mistake in one doesn't leave a new, empty topic behind.
    rows = ReviewFiles(files, reading)
    tally, distinct, deletions = Tally(), DistinctCount(), 0
    with Courier(settings) as courier:
        for review in tally.reviews(rows.read(courier.send)):
            distinct.add((review.product_id, review.review_id))
            deletions += review.deleted
            if tally.accepted % _PROGRESS_ROWS == 0:
                say(f"{tally.accepted:,} rows so far...")
        courier.wait()
    if tally.accepted:
        reviews = counted(distinct.count(), "distinct review")
        reviews = reviews if distinct.exact else f"about {reviews}"
        say(
            f"Read {counted(tally.accepted + tally.refused, 'row')} and published {tally.accepted:,} to "
            f"'{settings.topic}': {reviews}."
        )
    if deletions:
        say(f"Sent {counted(deletions, 'deletion')} (rows marked spam, rejected, unpublished or deleted).")
    tally.finish()
