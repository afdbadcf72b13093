"""Rows of cells, from CSV or a spreadsheet: which one is the header, and what lies below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reviewpulse.files.names import field_of, fields_among
from reviewpulse.files.table import Rows

HEADER_WITHIN_LINES = 50
Cells = Iterator[tuple[int, list[str] | str]]
_A_VALUE = re.compile(r"^[\d\s.,:/-]*\d[\d\s.,:/-]*$|\S@\S|^.{100}", re.DOTALL)


@dataclass(frozen=True)
class Header:
    """`line` is 0 if there is none, and the columns are then named by number. `fields` are those it names."""

    line: int
    cells: list[str]
    fields: set[str]

    @property
    def names(self) -> list[str]:
        """The columns' names, made unique."""
        seen: Counter[str] = Counter()
        names = []
        for number, cell in enumerate(self.cells, 1):
            name = cell.strip(' \t\xa0\ufeff"') or f"column {number}"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    @property
    def remarks(self) -> list[str]:
        return [f"header on line {self.line}"] if self.line > 1 else []


def find_header(top: Sequence[tuple[int, list[str]]], columns: Mapping[str, str]) -> Header:
    """The row among `top` that names the most fields, so that titles and notes above it are passed over."""
    top = [(line, cells) for line, cells in top if "".join(cells).strip()]
    if not top:
        return Header(0, [], set())
    width = Counter(len(cells) for _, cells in reversed(top)).most_common(1)[0][0]
    first = next(Header(line, cells, set()) for line, cells in top if len(cells) == width)
    by_number = any(columns.values()) and all(name.isdigit() for name in columns.values() if name)
    best = max(
        (Header(line, cells, fields_among(cells, {} if by_number else columns)) for line, cells in top),
        key=lambda header: (len(header.fields), not _holds_values(header.cells)),
    )
    # One known word may be a review, such as "Feedback", so it counts only at the top.
    at_top = best.line == first.line or (best.line == top[0][0] and len(best.cells) > 1)
    if len(best.fields) > 1 or (best.fields and at_top and not _holds_values(best.cells)):
        return best
    if by_number or _holds_values(first.cells):
        return Header(0, [str(number + 1) for number in range(width)], set())
    return first


def _holds_values(cells: list[str]) -> bool:
    return any(map(_A_VALUE.search, cells))


def rows_below(
    header: Header, grid: Iterable[tuple[int, list[str] | str]], columns: Mapping[str, str]
) -> Rows:
    """The rows of `grid`, which starts below the header, without empty rows and repeats of the header."""
    names, width = header.names, len(header.cells)
    # Some programs leave out empty cells at a row's end. One that stops before any of these was cut short.
    vital = {"product_id", "review_id", "text", "timestamp"}
    least = max((place for place, name in enumerate(names, 1) if field_of(name, columns) in vital), default=1)
    for line, cells in grid:
        if isinstance(cells, str):
            yield line, cells
        elif not ((cells and cells[0].strip()) or any(map(str.strip, cells))) or cells == header.cells:
            continue
        elif len(cells) == width:
            yield line, [*cells, None]
        elif len(cells) >= least and not "".join(cells[width:]).strip():
            yield line, cells[:width] + [None] * (1 + max(0, width - len(cells)))
        else:
            yield line, f"the header has {width} columns, but the row has {len(cells)}"
