"""What every format is turned into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
# Far quicker to make than a dict: a value for each name, then a None that stands for any other column.
GridRow = list[Any]
# Each row with its line number. A string is the reason why there is no row on that line.
Rows = Iterator[tuple[int, Row | GridRow | str]]


@dataclass(frozen=True)
class Table:
    """`rows` starts from the top at each call. `names` is empty where each row brings its own, as in JSON.

    Values are `typed`, or else they are all text, as a spreadsheet shows them, and come as a GridRow.
    """

    rows: Callable[[], Rows]
    names: Sequence[str] = ()
    typed: bool = True
    sheet: str = ""
    remarks: Sequence[str] = ()
    unit: str = "line"

    def by_name(self, row: Row | GridRow) -> Row:
        return dict(zip(self.names, row, strict=False)) if isinstance(row, list) else row


def flatten(row: Row, depth: int = 3) -> Row:
    """The row, with the values of its nested objects also under dotted names."""
    flat = dict(row)
    for name, value in row.items():
        if type(value) is dict and depth:
            flat |= {f"{name}.{inner}": item for inner, item in flatten(value, depth - 1).items()}
    return flat
