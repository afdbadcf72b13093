"""The `train` group. Each kind's command lives beside its trainer."""

import typer

from batch.accurate import commands as accurate
from batch.fast import commands as fast
from batch.published import commands as published

app = typer.Typer(name="train", help="Train a model, and save it as a bundle.", no_args_is_help=True)
app.add_typer(fast.app)
app.add_typer(accurate.app)
app.add_typer(published.app)
