"""`reviewpulse local`: Kafka and Redis on this machine."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def local(
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the data is kept. [default: the user's data folder]"),
    ] = None,
    kafka_port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Kafka's port. [default: 19092]")
    ] = None,
    redis_port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Redis's port. [default: 16379]")
    ] = None,
) -> None:
    """Run Kafka and Redis on this machine until stopped.

    They listen on loopback only, where the other commands look by default. The data survives a restart.
    """
    import platformdirs

    from reviewpulse.local.services import Services, treat_stop_signals_as_ctrl_c
    from reviewpulse.settings import LOCAL_KAFKA_PORT, LOCAL_REDIS_PORT

    folder = (data_dir or platformdirs.user_data_path("reviewpulse")).expanduser().absolute()
    services = Services(folder, kafka_port or LOCAL_KAFKA_PORT, redis_port or LOCAL_REDIS_PORT)
    treat_stop_signals_as_ctrl_c()
    typer.echo(f"Starting Kafka and Redis, with their data in {folder}. Ctrl-C stops them.", err=True)
    with services, suppress(KeyboardInterrupt):
        print(f"ready: --kafka {services.kafka.address} --redis {services.redis.url}", flush=True)
        services.watch()
