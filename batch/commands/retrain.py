"""`retrain`: archive the topic, train a candidate, promote it if it is better, and rescore."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from batch.commands.flags import Conf, Master
from reviewpulse.errors import require_extra
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


def _fetch(wanted: bool) -> None:
    if wanted:
        require_extra("spark", "pyspark")
        from batch.spark.session import find_java, kafka_jars

        find_java()
        print(*kafka_jars(), sep="\n")
        raise typer.Exit


@app.command()
@with_settings("kafka", "topic", "group", "fields", "redis", "prefix", "model")
def retrain(
    settings: "Settings",
    registry: Annotated[
        str, typer.Option(metavar="DIR", help="The models that consumers serve, locally or on S3.")
    ],
    archive: Annotated[
        str, typer.Option(metavar="DIR", help="Where each review's last record is kept, locally or on S3.")
    ],
    min_new: Annotated[
        int, typer.Option(min=1, metavar="N", help="Train only after this many new labelled reviews.")
    ] = 200,
    max_reviews: Annotated[
        int, typer.Option(min=1000, metavar="N", help="Use only the newest labelled reviews, this many.")
    ] = 200_000,
    no_rescore: Annotated[bool, typer.Option("--no-rescore", help="Leave Redis alone.")] = False,
    master: Master = None,
    conf: Conf = None,
    fetch: Annotated[
        bool,
        typer.Option("--fetch", callback=_fetch, is_eager=True, help="Only fetch Spark's Kafka source."),
    ] = False,
) -> None:
    """Archive the topic, train on it, and promote the result if it is better. Prints the outcome as JSON.

    An empty registry starts from --model. The exit status is 4 if the candidate is worse, and 1 on a failure.
    """
    require_extra("spark", "pyspark", "cryptography")
    require_extra("train", "keras", "sklearn", "jinja2")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from batch.retraining.report import Report, as_json
    from batch.retraining.run import Options, run
    from batch.spark.session import kafka_jars, spark_context
    from reviewpulse.files.tally import say

    report, options = Report(), Options(registry, archive, min_new, max_reviews, not no_rescore)
    try:
        run(settings, options, lambda: spark_context("retrain", master, conf or (), kafka_jars), report)
    finally:
        sys.stdout.buffer.write(as_json(report))
        say(f"{report.outcome.replace('_', ' ').capitalize()}. {report.reason}")
    raise typer.Exit(report.status)
