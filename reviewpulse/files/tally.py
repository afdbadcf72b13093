"""What a command tells the user about the rows that it read, and its exit status."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

import typer

from reviewpulse.errors import UsageError
from reviewpulse.files.options import BadRow
from reviewpulse.review import Review
from reviewpulse.terminal import printable

SOME_ROWS_REFUSED = 3
_ROWS_SHOWN = 50
_REASONS_SHOWN = 10


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Tally:
    """Use as `for review in tally.reviews(read_reviews(...)): ...`, and call `finish` last of all."""

    def __init__(self) -> None:
        self.accepted = 0
        self.refused = 0
        self._unshown: Counter[str] = Counter()

    def reviews(self, rows: Iterable[Review | BadRow]) -> Iterator[Review]:
        """The good rows. The bad ones are reported on stderr."""
        for row in rows:
            if isinstance(row, BadRow):
                self._refuse(row)
            else:
                self.accepted += 1
                yield row

    def finish(self) -> None:
        """Exit with status 1 if no row was a review, or 3 if only some were. Otherwise return."""
        for reason, rows in self._unshown.most_common():
            say(f"... and {counted(rows, 'more row')}: {reason}")
        if not self.accepted:
            refused = f": {counted(self.refused, 'row')} refused" if self.refused else ""
            raise UsageError(f"No reviews were found{refused}.")
        if self.refused:
            say(f"Refused {self.refused:,} of {counted(self.accepted + self.refused, 'row')}.")
            raise typer.Exit(SOME_ROWS_REFUSED)

    def _refuse(self, row: BadRow) -> None:
        self.refused += 1
        if self.refused <= _ROWS_SHOWN:
            say(str(row))
        elif row.reason in self._unshown or len(self._unshown) < _REASONS_SHOWN:
            self._unshown[row.reason] += 1
        else:
            self._unshown["other reasons"] += 1
