"""`bulk-score`: review files in, Parquet out, on Spark."""

from typing import TYPE_CHECKING

import typer

from batch.commands.flags import Conf, Data, Master, OutFolder
from reviewpulse.errors import require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import with_read_options
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command("bulk-score")
@with_settings("model")
@with_read_options(need_ids=False)
def bulk_score(
    settings: "Settings",
    data: Data,
    out: OutFolder,
    reading: ReadOptions,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Score review files on Spark, into Parquet. The results are those of `score`."""
    require_extra("spark", "pyspark")
    import json

    from batch.spark import scoring
    from batch.spark.session import spark_context
    from batch.storage import check_output, find_inputs
    from models.loading import load_model
    from reviewpulse.files.tally import SOME_ROWS_REFUSED
    from reviewpulse.storage import absolute

    inputs, out, model = find_inputs(data), absolute(out), load_model(settings.model)
    check_output(out, scoring.JOB, inputs)
    with spark_context(scoring.JOB, master, conf or ()) as context:
        rows = scoring.bulk_score(context, inputs, reading, out, model)
    print(json.dumps({"model": model.version, **rows}))
    if rows["rejected"]:
        raise typer.Exit(SOME_ROWS_REFUSED)
