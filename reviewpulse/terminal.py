"""Plain tables for the terminal."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

# Control characters and direction marks in users' text could drive the terminal or reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, longest: int | None = None) -> str:
    if longest and len(text) > longest:
        text = text[: longest - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` has a '<' or '>' for each column. Rich's own tables take a second for a few thousand rows."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return "\n".join("  ".join(map(padded, line, widths, align)).rstrip() for line in lines)
