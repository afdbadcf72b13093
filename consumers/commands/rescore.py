from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from consumers.rescoring.run import Result
    from reviewpulse.settings import Settings

app = typer.Typer()

_NOT_COMPLETE = 3


@app.command()
@with_settings("kafka", "topic", "fields", "redis", "prefix", "model")
def rescore(
    settings: "Settings",
    archive: Annotated[
        str | None, typer.Option(metavar="A", help="retrain's archive, for reviews that have left the topic.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long consumers get to switch to the model.")
    ] = 60,
    missing: Annotated[
        Path | None, typer.Option(metavar="FILE", help="List there the reviews whose text is gone.")
    ] = None,
) -> None:
    """Score the reviews counted so far with the current model, in place. Prints the result as JSON."""
    import msgspec

    from consumers.logs import start_logging
    from consumers.rescoring import run
    from consumers.workers import share_one_heap, tune_interpreter

    start_logging(verbose=False)
    share_one_heap()
    tune_interpreter()
    result = run.rescore(settings, archive, wait, missing)
    print(msgspec.json.encode(result).decode())
    if result.outcome != "complete":
        typer.echo(_why(result, archive), err=True)
        raise typer.Exit(_NOT_COMPLETE)


def _why(result: "Result", archive: str | None) -> str:
    if result.outcome == "superseded":
        return "Another rescore has started, and carries on from here."
    if result.other_consumers:
        models = ", ".join(result.other_consumers)
        return f"Consumers still score with {models}. Run this again once they use {result.model}."
    where = "in neither the topic nor the archive" if archive else "not in the topic. Try --archive"
    return f"Reviews that keep their earlier scores: {result.remaining:,}. Their text is {where}."
