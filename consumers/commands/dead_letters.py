from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reviewpulse.flags import with_settings

if TYPE_CHECKING:
    from reviewpulse.settings import Settings

app = typer.Typer()


@app.command("dead-letters")
@with_settings("kafka", "topic", "fields")
def dead_letters(
    settings: "Settings",
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="How many to list; 0 lists every one.")] = 20,
    json: Annotated[
        bool, typer.Option("--json", help="Print every one as JSON Lines, bytes in base64.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every one to a new file, to correct and publish."),
    ] = None,
) -> None:
    """List or export the records that were not valid reviews."""
    from consumers import dead_letter_output as output
    from consumers.dead_letters import read_dead_letters
    from reviewpulse.kafka import connect_admin, explained

    with explained(settings), connect_admin(settings) as admin:
        letters = read_dead_letters(admin, settings)
        if export:
            output.export(letters, settings, export)
        elif json:
            output.print_json(letters)
        else:
            output.print_table(letters, limit)
