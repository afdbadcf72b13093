"""`evaluate`: how well a model does on labelled reviews."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from batch.commands.flags import Data
from reviewpulse.errors import UsageError, require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import with_read_options
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("model")
@with_read_options(need_ids=False)
def evaluate(
    settings: "Settings",
    data: Data,
    reading: ReadOptions,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as a page.")
    ] = None,
    min_reviews: Annotated[
        int, typer.Option(min=1, metavar="N", help="Rate error covers products with this many rated reviews.")
    ] = 50,
) -> None:
    """Measure a model against ratings and categories. Prints JSON.

    A prepared folder stands for its test split.
    """
    require_extra("train", "sklearn", "jinja2")
    import json

    from batch.evaluation import measure, page
    from batch.shards import read_split
    from batch.tables import review_tables
    from models.loading import load_model
    from reviewpulse.files.tally import Tally

    if html and html.resolve() in {Path(path).resolve() for path in data}:
        raise UsageError(f"{html} is one of the inputs. Give another file to --html.")
    model, tally = load_model(settings.model), Tally()
    tables = review_tables(tally.reviews(read_split(data, "test", reading)))
    evaluation = measure.evaluate(model, tables, min_reviews)
    print(json.dumps(evaluation, indent=2))
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(page.render(evaluation), encoding="utf-8")
    tally.finish()
