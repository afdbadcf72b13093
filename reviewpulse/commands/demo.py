"""`reviewpulse demo`: everything on one machine."""

from pathlib import Path
from typing import Annotated

import typer

from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import with_read_options

app = typer.Typer()


@app.command()
@with_read_options()
def demo(
    *,
    reading: ReadOptions,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Review files, as for publish. [default: a built-in sample]"),
    ] = None,
    then_exit: Annotated[bool, typer.Option("--exit", help="Print the report and stop.")] = False,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep your reviews here, adding to those of earlier runs."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="The dashboard's port. [default: 8765, if free]"),
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="The model, as for consume.")
    ] = None,
) -> None:
    """Run everything on this machine, from review files to a dashboard.

    It starts a Kafka and a Redis of its own, and ignores REVIEWPULSE_* settings and reviewpulse.toml.
    """
    from reviewpulse.demo.run import Demo
    from reviewpulse.local.services import treat_stop_signals_as_ctrl_c

    treat_stop_signals_as_ctrl_c()
    chosen = Demo(files or [], reading, data_dir and data_dir.expanduser(), model)
    raise typer.Exit(chosen.run(dashboard=not then_exit, port=port))
