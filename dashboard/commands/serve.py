from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("redis", "prefix", "kafka", "topic", "fields", "model")
def serve(
    settings: "Settings",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs REVIEWPULSE_TOKEN.")
    ] = "127.0.0.1",
) -> None:
    """Serve the dashboard and the HTTP API."""
    from dashboard.server import run

    run(settings, host, port)
