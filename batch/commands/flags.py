"""Flags that the Spark commands share."""

from typing import Annotated

import typer

Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Review files or folders, local or as s3://BUCKET/KEY."),
]
OutFolder = Annotated[str, typer.Option("--out", metavar="DIR", help="Where to write, locally or on S3.")]
Master = Annotated[
    str | None,
    typer.Option("--master", metavar="URL", help="The Spark master. [default: local[*], or spark-submit's]"),
]
Conf = Annotated[list[str] | None, typer.Option("--conf", metavar="KEY=VALUE", help="A Spark setting.")]
