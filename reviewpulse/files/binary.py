"""Parquet files and Excel workbooks. Their libraries load only when such a file turns up."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from reviewpulse.errors import UsageError
from reviewpulse.files.grid import HEADER_WITHIN_LINES, Header, find_header, rows_below
from reviewpulse.files.names import field_of
from reviewpulse.files.sources import Source
from reviewpulse.files.table import Rows, Table

MAX_WORKBOOK_BYTES = 500_000_000
MAX_SHEET_CELLS = 30_000_000
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def parquet_table(source: Source, columns: Mapping[str, str]) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    def readable(column: Any) -> Any:
        if pa.types.is_timestamp(column.type):
            return column.with_type(pa.timestamp("us"))
        as_text = pa.types.is_binary(column.type) or pa.types.is_decimal(column.type)
        return column.with_type(pa.string()) if as_text else column

    def rows() -> Rows:
        with source.open_seekable() as stream:
            file = ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            batches = file.iter_batches(1000, columns=wanted.names, use_threads=False)
            try:
                yield from enumerate((r for b in batches for r in b.cast(wanted, safe=False).to_pylist()), 1)
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                raise OSError(error) from None

    try:
        with source.open_seekable() as stream:
            schema = ParquetFile(stream).schema_arrow
    except pa.ArrowException as error:
        raise OSError(error) from None
    # Text columns are read whatever their name, to tell whether the reviews are in one that we don't know.
    wanted = pa.schema(
        readable(column)
        for column in schema
        if field_of(column.name, columns) or str(column.type).startswith(("struct", "string", "large_string"))
    )
    return Table(rows, schema.names, unit="row")


def workbook_tables(source: Source, columns: Mapping[str, str]) -> list[Table]:
    """Each visible sheet that has a column of review text, or else the first that has anything."""
    from python_calamine import SheetVisibleEnum

    with _workbook(source) as book:
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        headers = {
            name: find_header(list(islice(_grid(book, name), HEADER_WITHIN_LINES)), columns)
            for name in sheets
        }

    def rows(sheet: str, header: Header) -> Rows:
        with _workbook(source) as book:
            yield from rows_below(header, islice(_grid(book, sheet), header.line, None), columns)

    chosen = [name for name, header in headers.items() if "text" in header.fields]
    chosen = chosen or [name for name, header in headers.items() if header.cells][:1]
    return [
        Table(
            partial(rows, name, header),
            header.names,
            False,
            name if len(sheets) > 1 else "",
            header.remarks,
            "row",
        )
        for name, header in headers.items()
        if name in chosen
    ]


@contextmanager
def _workbook(source: Source) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    with source.open_seekable() as stream:
        try:
            _check_workbook(zipfile.ZipFile(stream))
            stream.seek(0)
            yield CalamineWorkbook.from_filelike(stream)
        except (zipfile.BadZipFile, CalamineError) as error:
            raise OSError(error) from None


def _check_workbook(archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise UsageError("It is a zip archive, not an Excel workbook. Unpack it first.")
    if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise UsageError(f"It unpacks to more than {MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
    # A sheet is loaded as a full rectangle, so one stray cell in a far corner could take all the memory.
    for part in parts:
        if corner := _LAST_CELL.search(archive.open(part).read(4096)):
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_CELLS:
                raise UsageError(f"A sheet spans more than {MAX_SHEET_CELLS:,} cells. Save it as CSV.")


def _grid(book: Any, name: str) -> Iterator[tuple[int, list[str]]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    for line, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield line, list(map(_cell, values))


def _cell(value: Any) -> str:
    # Excel has no integers, and past 15 digits it has already lost some of a long id.
    if type(value) is float and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    return str(value)
