"""Command-line flags for settings, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_FLAGS: dict[str, tuple[Any, str, str, str]] = {
    "kafka": (str, "--kafka", "HOSTS", "Kafka brokers, as host:port,host:port. [default: 127.0.0.1:19092]"),
    "topic": (str, "--topic", "NAME", "The topic that holds the reviews. [default: reviews]"),
    "group": (str, "--group", "NAME", "The consumer group. [default: the prefix]"),
    "fields": (list[str], "--field", "FIELD=PATH", "Where a message keeps a field, as in text=review.body."),
    "redis": (str, "--redis", "URL", "The Redis server. [default: redis://127.0.0.1:16379]"),
    "prefix": (str, "--prefix", "TEXT", "What every Redis key starts with. [default: reviewpulse]"),
    "windows": (str, "--windows", "LIST", "Windows to keep current. [default: 24h,7d,30d,90d,all]"),
    "model": (str, "--model", "MODEL", "A shipped model, a bundle folder or a registry. [default: fast]"),
    "config": (Path, "--config", "FILE", "A TOML file of settings. [default: ./reviewpulse.toml]"),
}

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each named setting, and `--config`; it receives them as `settings`.

    The command's first parameter must be `settings`. Its annotation may be a string.
    """
    names = (*names, "config")

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            from reviewpulse.settings import load_settings

            given = {name: arguments.pop(name) for name in names}
            command(load_settings(**{name: value for name, value in given.items() if value}), **arguments)

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *map(_parameter, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, flag, metavar, text = _FLAGS[name]
    option = typer.Option(flag, metavar=metavar, help=text, show_default=False)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
