"""`reviewpulse publish`: files to Kafka."""

from typing import TYPE_CHECKING

import typer

from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("kafka", "topic", "fields")
@with_read_options()
def publish(settings: "Settings", files: Files, reading: ReadOptions) -> None:
    """Send review files to Kafka.

    Exits with 0 once Kafka has acknowledged every row, 3 if some rows were refused and the rest went
    through, and 1 on failure. Publishing a file again changes no count.
    """
    from producers.publisher import Delivery, Publisher
    from reviewpulse.files import read_reviews
    from reviewpulse.files.tally import Tally, counted, say

    tally = Tally()
    with Publisher(settings) as publisher:
        delivery = Delivery(publisher)
        for _ in tally.reviews(read_reviews(files, reading, delivery.send)):
            pass
        delivery.wait()
    say(f"Published {counted(tally.accepted, 'row')} to '{settings.topic}'.")
    tally.finish()
