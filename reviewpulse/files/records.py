"""One CSV record, by the rules of the csv module's strict mode.

That module takes each character through a state machine, which is slow on text as long as a review.
This jumps from quote to quote.
"""

import re
from collections.abc import Callable, Iterator

# The text between one quote and the next.
_Pieces = Iterator[str]
_LINE_ENDS = ("\r\n", "\n", "\r")


def record_parser(
    separator: str, padded: bool, next_line: Callable[[str], str]
) -> Callable[[str], list[str] | None]:
    """A function from a record's first line to its cells, or to None if its quotes are wrong.

    With `padded`, spaces before a cell are dropped. `next_line` is given the first line each time that a
    quoted cell runs over a line's end, and returns one more, or "" if there is none.
    """
    padding = re.compile(f"{re.escape(separator)} *")
    split = (lambda text, _: padding.split(text)) if padded else str.split

    def rest_of_cell(line: str, after: str | None, pieces: _Pieces) -> tuple[str, str, _Pieces] | None:
        """A quoted cell's text from a doubled quote or a line's end on, the piece after it, and the rest."""
        parts = []
        while not after:
            if after is None:
                if not (more := next_line(line)):
                    return None
                pieces = iter(more.split('"'))
                parts.append(next(pieces))
            elif (piece := next(pieces, None)) is not None:
                parts.append(f'"{piece}')
            else:
                break  # The file ends with the closing quote.
            after = next(pieces, None)
        return "".join(parts), after or "\n", pieces

    def parse(line: str) -> list[str] | None:
        pieces = iter((line.lstrip(" ") if padded else line).split('"'))
        cells: list[str] = split(next(pieces), separator)
        piece: str | None
        while (piece := next(pieces, None)) is not None:
            if cells[-1]:
                # Within an unquoted cell, a quote is an ordinary character.
                parts = [cells.pop(), piece]
                while separator not in piece and (piece := next(pieces, None)) is not None:
                    parts.append(piece)
                cells += split('"'.join(parts), separator)
                continue
            if not (after := next(pieces, None)):
                if not (rest := rest_of_cell(line, after, pieces)):
                    return None
                text, after, pieces = rest
                piece += text
            cells[-1] = piece
            if after == separator:
                cells.append("")
            elif after[0] == separator:
                cells += split(after, separator)[1:]
            else:
                return cells if after in _LINE_ENDS else None
        cells[-1] = cells[-1].rstrip("\r\n")
        return cells

    return parse
