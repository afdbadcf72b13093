"""One reader for every command: files in, reviews and bad rows out."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec

from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.files.columns import SAMPLE_ROWS, Layout, recognise
from reviewpulse.files.formats import open_tables
from reviewpulse.files.ids import DerivedIds
from reviewpulse.files.names import fields_among
from reviewpulse.files.options import BadRow, ReadOptions
from reviewpulse.files.rows import converter
from reviewpulse.files.sources import Source, find_sources, flaw_in
from reviewpulse.files.table import Row, Rows, Table, flatten
from reviewpulse.files.tally import say
from reviewpulse.review import Review
from reviewpulse.terminal import printable

_DAMAGE = (OSError, EOFError, zlib.error, UnicodeError)
_KEYS_REMEMBERED = 10_000
_LIVE_KEYS = frozenset(["product_id", "review_id", "text"])
# Taking many rows through each step in turn keeps that step's code in the processor's caches.
_BATCH_ROWS = 100

# Takes reviews, and gives the reason for each one that it refuses, by its place among them.
Deliver = Callable[[list[Review]], Mapping[int, str]]


def read_reviews(
    paths: Sequence[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008
) -> Iterator[Review | BadRow]:
    """Every row of `paths`, in order, as a review or as the reason why it can't be one."""
    return ReviewFiles(paths, options).read()


class ReviewFiles:
    """Files whose columns are known: one that can't be understood raises UsageError before any is read."""

    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        if options.product is not None and (not options.product.strip() or flaw_in(options.product)):
            raise UsageError("--product needs the product's id or name.")
        self._readers = [reader for source in find_sources(paths) for reader in _readers(source, options)]

    def read(self, deliver: Deliver | None = None) -> Iterator[Review | BadRow]:
        """The rows, once. The columns chosen are shown on stderr.

        `deliver` gets the reviews first, some at a time. Those that it refuses become bad rows.
        """
        shown = None
        for reader in self._readers:
            if reader.description and reader.description != shown:
                say(f"Reading {reader.name}: {reader.description}.")
                shown = reader.description
            for lines, rows in reader.batches():
                if deliver:
                    places = [place for place, row in enumerate(rows) if isinstance(row, Review)]
                    for index, reason in deliver([row for row in rows if isinstance(row, Review)]).items():
                        rows[places[index]] = reader.bad_row(lines[places[index]], reason)
                yield from rows


def _readers(source: Source, options: ReadOptions) -> list["_TableReader"]:
    with _naming(source):
        return [_TableReader(source, table, options) for table in open_tables(source, options)]


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(printable(f"Can't read {source.name}. {error}")) from None
    except _DAMAGE as error:
        raise UsageError(printable(f"Can't read {source.name}: {str(error).rstrip('.')}.")) from None


class _TableReader:
    def __init__(self, source: Source, table: Table, options: ReadOptions) -> None:
        self.name = f"{source.name} ({table.sheet})" if table.sheet else source.name
        self._source, self._table, self._options = source, table, options
        first = next(self._good_rows(), None)
        # A pipe of our own messages needs no sample, so each is passed on as it arrives.
        self._live = source.is_pipe and table.typed and _LIVE_KEYS.issubset(first or ())
        self._layout = Layout(table.typed) if first is None else self._recognise(table.names)
        self.description = "; ".join([self._layout.describe(), *table.remarks]) if first else ""

    def batches(self) -> Iterator[tuple[list[int], list[Review | BadRow]]]:
        """Some rows at a time, with their line numbers."""
        ids = DerivedIds()
        names = self._table.names
        convert = converter(self._layout, names, self._options, ids)
        self._source.stop_recording()
        rows = self._rows()
        while batch := list(islice(rows, 1 if self._live else _BATCH_ROWS)):
            read: list[Review | BadRow] = []
            for line, row in batch:
                if isinstance(row, str):
                    read.append(self.bad_row(line, row))
                    continue
                if not names and not self._layout.known_names.issuperset(row) and self._learn_keys(row):
                    convert = converter(self._layout, names, self._options, ids)
                try:
                    read.append(convert(row))
                except InvalidReviewError as error:
                    read.append(self.bad_row(line, str(error), self._raw(self._table.by_name(row))))
            yield [line for line, _ in batch], read

    def bad_row(self, line: int, reason: str, raw: str = "") -> BadRow:
        return BadRow(self.name, line, reason, self._table.unit, raw)

    def _raw(self, row: Row) -> str:
        row = flatten(row) if self._layout.nested else row
        used = {name: row[name] for name in self._layout.columns.values() if name in row}
        return msgspec.json.encode(used).decode()

    def _rows(self) -> Rows:
        last: tuple[int, Any] = (0, "")
        try:
            for last in self._table.rows():
                yield last
        except _DAMAGE as error:
            yield last[0] + 1, f"the file is damaged, so the rest of it was not read ({error})"

    def _learn_keys(self, keys: Iterable[str]) -> bool:
        """Take in the keys that no earlier row had, and say whether they may change the layout."""
        known = self._layout.known_names
        new = set(keys) - known
        if fields_among(new, self._options.columns):
            with _naming(self._source):
                self._layout = self._recognise(sorted(known | new))
            return True
        if len(known) < _KEYS_REMEMBERED:
            known |= new
        return False

    def _recognise(self, names: Sequence[str]) -> Layout:
        typed, size = self._table.typed, 1 if self._live else SAMPLE_ROWS
        return recognise(names, self._good_rows, self._options, typed=typed, sample_size=size)

    def _good_rows(self) -> Iterator[Row]:
        return (self._table.by_name(row) for _, row in self._rows() if not isinstance(row, str))
