"""One reader for every command: files in, reviews and bad rows out."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.files.columns import SAMPLE_ROWS, Layout, recognise
from reviewpulse.files.formats import open_tables
from reviewpulse.files.ids import DerivedIds
from reviewpulse.files.names import fields_among
from reviewpulse.files.options import BadRow, ReadOptions
from reviewpulse.files.rows import converter
from reviewpulse.files.sources import Source, find_sources, flaw_in
from reviewpulse.files.table import Row, Table
from reviewpulse.files.tally import printable, say
from reviewpulse.review import Review

_DAMAGE = (OSError, EOFError, zlib.error, UnicodeError)
_KEYS_REMEMBERED = 10_000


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

    def read(self, deliver: Callable[[Review], None] | None = None) -> Iterator[Review | BadRow]:
        """The rows, once. The columns chosen are shown on stderr.

        `deliver` gets each review first, and makes it a bad row by raising InvalidReviewError.
        """
        shown = None
        for reader in self._readers:
            if reader.description and reader.description != shown:
                say(f"Reading {reader.name}: {reader.description}.")
                shown = reader.description
            yield from reader.read(deliver)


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
        live = (
            source.is_pipe and table.typed and first and {"product_id", "review_id", "text"} <= first.keys()
        )
        self._sample_size = 1 if live else SAMPLE_ROWS
        self._layout = Layout(table.typed) if first is None else self._recognise(table.names)
        self.description = "; ".join([self._layout.describe(), *table.remarks]) if first else ""

    def read(self, deliver: Callable[[Review], None] | None) -> Iterator[Review | BadRow]:
        ids = DerivedIds()
        convert = converter(self._layout, self._options, ids)
        keys_vary = not self._table.names
        self._source.stop_recording()
        line = 0
        try:
            for line, row in self._table.rows():
                if isinstance(row, str):
                    yield BadRow(self.name, line, row)
                    continue
                if keys_vary and not self._layout.known_names.issuperset(row) and self._learn_keys(row):
                    convert = converter(self._layout, self._options, ids)
                try:
                    review = convert(row)
                    if deliver:
                        deliver(review)
                except InvalidReviewError as error:
                    yield BadRow(self.name, line, str(error))
                else:
                    yield review
        except _DAMAGE as error:
            yield BadRow(
                self.name, line + 1, f"the file is damaged, so the rest of it was not read ({error})"
            )

    def _learn_keys(self, row: Row) -> bool:
        """Take in the keys that no earlier row had, and say whether they may change the layout."""
        known = self._layout.known_names
        new = row.keys() - known
        if fields_among(new, self._options.columns):
            with _naming(self._source):
                self._layout = self._recognise(sorted(known | new))
            return True
        if len(known) < _KEYS_REMEMBERED:
            known |= new
        return False

    def _recognise(self, names: Sequence[str]) -> Layout:
        typed, size = self._table.typed, self._sample_size
        return recognise(names, self._good_rows, self._options, typed=typed, sample_size=size)

    def _good_rows(self) -> Iterator[Row]:
        # Damage is reported when the reading proper gets there.
        with suppress(*_DAMAGE):
            yield from (row for _, row in self._table.rows() if not isinstance(row, str))
