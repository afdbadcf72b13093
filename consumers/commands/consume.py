from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("kafka", "topic", "group", "fields", "redis", "prefix", "windows", "model")
def consume(
    settings: "Settings",
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Stop once the group has caught up.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show a few records as understood and check rights; write nothing."),
    ] = False,
    workers: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Processes; one a core.")] = 1,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Serve /metrics, /healthz and /livez.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(metavar="HOST", help="The address for those.")] = "127.0.0.1",
    verbose: Annotated[bool, typer.Option("--verbose", help="Also show the Kafka client's log.")] = False,
) -> None:
    """Score the reviews in Kafka and keep their counts in Redis."""
    if dry_run:
        from consumers.dry_run import dry_run as show

        show(settings)
    else:
        from consumers.workers import Job, run

        run(Job(settings, until_idle, verbose), workers, metrics_host, metrics_port)
