"""`prepare`: review files in, training shards out, on Spark."""

from typing import Annotated

import typer

from batch.commands.flags import Conf, Data, Master, OutFolder
from reviewpulse.errors import require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import with_read_options

app = typer.Typer()


@app.command()
@with_read_options(need_ids=False)
def prepare(
    data: Data,
    out: OutFolder,
    reading: ReadOptions,
    min_count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep words seen this often. [default: by size]")
    ] = None,
    max_words: Annotated[int, typer.Option(min=1, metavar="N", help="The vocabulary's limit.")] = 78_133,
    pairs: Annotated[bool, typer.Option("--pairs", help="Count adjacent pairs as words too.")] = False,
    shards: Annotated[
        int | None, typer.Option(min=1, max=99_999, metavar="N", help="Shards per split. [default: by size]")
    ] = None,
    test_share: Annotated[
        float, typer.Option(min=0, max=0.9, metavar="SHARE", help="The share of products held out.")
    ] = 0.2,
    keep_three_stars: Annotated[bool, typer.Option("--keep-three-stars", help="Don't drop them.")] = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Turn review files into training shards, on Spark. Prints what became of the rows, as JSON."""
    require_extra("spark", "pyspark")
    import json

    from batch.spark import prepare as job
    from batch.spark.session import spark_context
    from batch.storage import check_output, find_inputs
    from reviewpulse.files.tally import SOME_ROWS_REFUSED
    from reviewpulse.storage import absolute

    inputs, out = find_inputs(data), absolute(out)
    check_output(out, job.JOB, inputs)
    plan = job.Plan(test_share, max_words, min_count, shards, keep_three_stars, pairs)
    with spark_context(job.JOB, master, conf or ()) as context:
        made = job.prepare(context, inputs, reading, out, plan)
    print(
        json.dumps(made.rows | {"shards": len(made.train), "min_count": made.min_count, "words": made.words})
    )
    if made.rows["rejected"]:
        raise typer.Exit(SOME_ROWS_REFUSED)
