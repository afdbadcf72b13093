"""Command-line flags for reading files, declared once for every command that reads them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from reviewpulse.errors import UsageError
from reviewpulse.files.options import DateOrder, Format, ReadOptions
from reviewpulse.flags import Command

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON (Lines), Parquet, xlsx or lines of text; gzipped or not; folders; - for stdin.",
    ),
]

_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "column": (list[str], "FIELD=NAME", "The column that holds a field, as in text=Comments."),
    "product": (str, "ID", "The product of rows that name none."),
    "date_order": (DateOrder, None, "Whether 01/02/2025 starts with the day or the month."),
    "encoding": (str, "NAME", "The files' encoding, as in cp1251. [default: detected]"),
    "format": (Format, None, "The files' format. [default: detected]"),
}


def with_read_options(*, need_ids: bool = True) -> Callable[[Command], Command]:
    """Give a command the reader's flags in place of its parameter `reading`, which gets a ReadOptions.

    Put it below `with_settings`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*settings: Any, **arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in _FLAGS}
            columns = dict(map(_field_and_column, given.pop("column") or ()))
            command(*settings, reading=ReadOptions(need_ids, columns, **given), **arguments)

        kept = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        parameters = [*kept, *map(_parameter, _FLAGS)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def as_arguments(options: ReadOptions) -> list[str]:
    """The flags that give a child process the same options."""
    values = {name: getattr(options, name) for name in _FLAGS if name != "column"}
    return [f"--column={field}={column}" for field, column in options.columns.items()] + [
        f"{_flag(name)}={value}" for name, value in values.items() if value is not None
    ]


def _field_and_column(text: str) -> tuple[str, str]:
    field, equals, column = text.partition("=")
    if not equals:
        raise UsageError(f"--column takes FIELD=NAME, as in text=Comments, not '{text}'.")
    return field.strip(), column.strip()


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, text = _FLAGS[name]
    option = typer.Option(_flag(name), metavar=metavar, help=text, show_default=False)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
