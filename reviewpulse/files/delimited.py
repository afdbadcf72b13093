"""CSV and TSV, with whatever separator and quoting they come in."""

import csv
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from reviewpulse.files.grid import HEADER_WITHIN_LINES, Cells, Header, find_header, rows_below
from reviewpulse.files.records import record_parser
from reviewpulse.files.sources import MAX_LINE_CHARACTERS, Source, flaw_in
from reviewpulse.files.table import Rows, Table

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Dialect:
    """`regular` says that the first lines have equally many cells, and that they are not just prose."""

    separator: str
    header: Header
    regular: bool

    @property
    def is_table(self) -> bool:
        """Whether a file that might also be lines of text is a table."""
        fields = self.header.fields
        return self.regular or ("text" in fields and (len(fields) > 1 or not _is_padded(self.header)))


def find_dialect(source: Source, encoding: str, columns: Mapping[str, str]) -> Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    top = list(islice(source.lines(encoding), HEADER_WITHIN_LINES))

    def fit(dialect: Dialect) -> tuple[int, ...]:
        # A lone "Reviews" may be the title above a table, so it gives way to any sign of one.
        fields, width = len(dialect.header.fields), len(dialect.header.cells)
        return fields if width > 1 else 0, dialect.regular, fields, width

    return max((_try_separator(top, separator, columns) for separator in _SEPARATORS), key=fit)


def _try_separator(top: list[str], separator: str, columns: Mapping[str, str]) -> Dialect:
    # Line by line, so that a stray quote in a title can't swallow the header.
    header = find_header([(n, _loosely(line, separator)) for n, line in enumerate(top, 1)], columns)
    widths = []
    with suppress(csv.Error):
        rows = csv.reader(top[max(header.line - 1, 0) :], delimiter=separator)
        widths = [len(cells) for cells in rows if cells]
    width = len(header.cells)
    even = width > 1 and len(widths) > 1 and widths.count(width) >= 0.9 * len(widths)
    prose = all(line.count(separator) == line.count(f"{separator} ") for line in top)
    return Dialect(separator if width > 1 else _NO_SEPARATOR, header, even and not prose)


def _is_padded(header: Header) -> bool:
    return len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])


def _loosely(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator))


def delimited_table(
    source: Source, encoding: str, dialect: Dialect, columns: Mapping[str, str], remarks: list[str]
) -> Table:
    header = dialect.header

    def rows() -> Rows:
        lines = islice(source.lines(encoding), header.line, None)
        return rows_below(header, _Records(lines, dialect).cells(header.line + 1), columns)

    return Table(rows, header.names, typed=False, remarks=remarks + header.remarks)


class _Records:
    """Strict CSV, except that a quote out of place costs its own line at most, never the rows after it."""

    def __init__(self, lines: Iterator[str], dialect: Dialect) -> None:
        self._lines = lines
        self._separator = dialect.separator
        self._width = len(dialect.header.cells)
        self._parse = record_parser(dialect.separator, _is_padded(dialect.header), self._next_line)
        self._taken: list[str] = []
        self._size = 0
        self._again: deque[str] = deque()

    def cells(self, number: int) -> Cells:
        lines, again, taken, parse, width = self._lines, self._again, self._taken, self._parse, self._width
        reread = 0
        while line := again.popleft() if again else next(lines, ""):
            cells = parse(line)
            if not taken and cells and len(cells) == width:
                yield number, cells if line.isascii() else flaw_in(line) or cells
                number += 1
                continue
            taken.insert(0, line)
            row: list[str] | str
            if cells is not None and not self._quote_is_stray(cells):
                row = cells
            else:
                # Reading lines again is capped, or a file full of open quotes would take quadratic time.
                reread += len(taken) - 1
                if reread < 10 * (number + len(taken)):
                    again.extendleft(reversed(taken[1:]))
                    del taken[1:]
                    row = self._alone(line)
                else:
                    row = f"a quote is left open, and takes {len(taken):,} lines with it"
            yield number, flaw_in("".join(taken)) or row
            number += len(taken)
            taken.clear()

    def _next_line(self, line: str) -> str:
        """The line after `line` in the same row; empty if the file ends or the row grows too long."""
        self._size = self._size if self._taken else len(line)
        if line := self._again.popleft() if self._again else next(self._lines, ""):
            self._taken.append(line)
            self._size += len(line)
        return line if self._size <= MAX_LINE_CHARACTERS else ""

    def _quote_is_stray(self, cells: list[str]) -> bool:
        """Whether the lines just read make more sense with their quotes as ordinary characters."""
        first, last = (self._taken[place].count(self._separator) + 1 == self._width for place in (0, -1))
        if self._separator == "\t":
            return first and (last or len(cells) != self._width)
        return first and len(self._taken) > 1 and len(cells) != self._width

    def _alone(self, line: str) -> list[str] | str:
        # In Amazon's TSV a quote means nothing. In CSV an odd one means that the row was cut or broken.
        if self._separator in "\t" + _NO_SEPARATOR or line.count('"') % 2 == 0:
            for cells in line.rstrip("\r\n").split(self._separator), _loosely(line, self._separator):
                if len(cells) == self._width:
                    return cells
        return "a quote is out of place or never closed"
