"""`models`: what a registry holds, and which of its models is current."""

from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.errors import UsageError
from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from models.registry import Pointer, Registry
    from reviewpulse.settings import Settings

commands = typer.Typer(no_args_is_help=True, help="List, promote and roll back the models of a registry.")
app = typer.Typer()
app.add_typer(commands, name="models")

Location = Annotated[
    str | None,
    typer.Option(
        "--registry", metavar="R", help="A folder or s3://BUCKET/PREFIX. [default: the model setting]"
    ),
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why; kept with the change.")]


@commands.command("list")
@with_settings()
def list_models(
    settings: "Settings",
    location: Location = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show each bundle, the newest first."""
    import msgspec

    from reviewpulse.terminal import printable, table

    registry = _open(settings, location)
    pointer, bundles = registry.pointer(), registry.bundles()
    if json:
        facts = {"current": pointer.version, "since": pointer.time, "note": pointer.note}
        print(msgspec.json.encode(facts | {"earlier": pointer.earlier, "models": bundles}).decode())
        return
    rows = [
        [
            own.version,
            own.state,
            f"{own.added:%Y-%m-%d %H:%M}" if own.added else f"shipped as {own.path}",
            next((path for path in own.reports if path.endswith(".html")), ""),
        ]
        for own in bundles
    ]
    print(table(["Version", "State", "Added (UTC)", "Report"], rows, "<<<<"))
    if pointer.time:
        note = f" {printable(pointer.note)}" if pointer.note else ""
        print(f"\n{pointer.version} has been current since {pointer.time:%Y-%m-%d %H:%M} UTC.{note}")
    if pointer.earlier:
        print(f"A rollback would return to {pointer.earlier[0]}.")


@commands.command()
@with_settings()
def promote(
    settings: "Settings",
    model: Annotated[
        str, typer.Argument(help="A version in the registry, a bundle folder or a shipped model.")
    ],
    location: Location = None,
    expect: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Change nothing unless this one is current.")
    ] = None,
    note: Note = "",
) -> None:
    """Make a model current, with no evaluation. Consumers and serve switch to it by themselves."""
    from pathlib import Path

    from models.loading import pinned_bundle
    from models.registry import VERSION

    registry = _open(settings, location, may_be_new=True)
    is_version = VERSION.fullmatch(model) and (registry.holds(model) or not Path(model).exists())
    version = model if is_version else registry.add(pinned_bundle(model))
    _announce(registry.promote(version, expected=expect, note=note))


@commands.command()
@with_settings()
def rollback(settings: "Settings", location: Location = None, note: Note = "") -> None:
    """Return to the model before the current one."""
    _announce(_open(settings, location).rollback(note=note))


def _open(settings: "Settings", location: str | None, *, may_be_new: bool = False) -> "Registry":
    from models.loading import is_registry
    from models.registry import Registry

    if not location and not is_registry(settings.model):
        raise UsageError(f"The model setting, '{settings.model}', is not a registry. Give one to --registry.")
    registry = Registry(location or settings.model)
    if not (may_be_new or is_registry(registry.location)):
        raise UsageError(f"There is no registry at {location}.")
    return registry


def _announce(pointer: "Pointer") -> None:
    print(pointer.version)
    typer.echo("It is now current. To score earlier reviews with it too, run: reviewpulse rescore", err=True)
