"""The command-line shell. Commands are entry points, so it imports nothing upward."""

import os
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from reviewpulse.errors import ReviewPulseError


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"reviewpulse {version('reviewpulse')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Rolling positive rates per product, from a stream of reviews. Start with: reviewpulse demo"""


def build_shell(command: str | None = None) -> typer.Typer:
    """The shell with only `command` loaded, or with every command if there is none of that name."""
    shell = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # Rich tracebacks are slow to import and can show local variables, passwords among them.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    known = list(entry_points(group="reviewpulse.commands"))
    for entry in [entry for entry in known if entry.name == command] or known:
        shell.add_typer(entry.load())
    return shell


def main() -> None:
    # Our matrices are tiny, and idle BLAS threads cost start-up time and spin on other cores.
    if sys.argv[1:2] != ["train"]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_shell(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="reviewpulse")
    except (ReviewPulseError, OSError) as error:
        sys.exit(f"Error: {error}")
