"""What a caller tells the reader, and what it gets for a row that can't be a review."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
Format = Literal["csv", "json", "lines", "parquet", "xlsx"]


@dataclass(frozen=True)
class ReadOptions:
    """`columns` maps a field to its column, or to "" for none. Whatever is unset is worked out per file.

    Without `need_ids`, a row needs no product, and an id that it lacks is "".
    """

    need_ids: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)
    product: str | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None
    format: Format | None = None


@dataclass(frozen=True)
class BadRow:
    """`line` is where the row starts, from 1. In a file without lines, `unit` says what it counts.

    `raw` is JSON of the columns in use, so without the reviewer's details; "" if the row had no columns.
    """

    file: str
    line: int
    reason: str
    unit: str = "line"
    raw: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.line}: {self.reason}"
