import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("redis", "prefix")
def report(
    settings: "Settings",
    product: Annotated[str | None, typer.Argument(help="A product's id. Without one, a ranking.")] = None,
    window: Annotated[str, typer.Option(metavar="W", help="Hours (24h), days (7d) or all.")] = "all",
    as_of: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="End the window with this UTC day."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many products; 0 lists every one.")
    ] = 20,
    worst: Annotated[bool, typer.Option("--worst", help="Worst products first.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print positive rates from Redis."""
    from reviewpulse.store.connection import connect, explained
    from reviewpulse.store.keys import Keys
    from reviewpulse.store.reader import Order, Reader
    from reviewpulse.store.report import make_report
    from reviewpulse.windows import Window

    order: Order = "worst" if worst else "best"
    day = as_of.date() if as_of else None
    with explained(settings.redis):
        reader = Reader(connect(settings.redis), Keys(settings.prefix))
        result = make_report(
            reader, Window.parse(window), time.time(), product_id=product, as_of=day, order=order, limit=limit
        )
        if json:
            sys.stdout.buffer.write(result.as_json() + b"\n")
            return
        from reviewpulse.report_text import product_text, ranking_text

        if product is None:
            print(ranking_text(result, order, limit))
        else:
            quotes = [q for q in reader.quotes(product) if not (day and q.day and q.day > day)]
            print(product_text(result, result.products[0], quotes))
