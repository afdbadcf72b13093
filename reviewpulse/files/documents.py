"""JSON Lines, and JSON documents that hold a list of reviews."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import msgspec

from reviewpulse.files.names import field_of, fields_among
from reviewpulse.files.sources import Source, flaw_in
from reviewpulse.files.table import Rows, Table

_EVENTS_SEARCHED = 5000
_LINES_SEARCHED = 20
_NOT_AN_OBJECT = "the row is not a JSON object"


def json_table(source: Source, encoding: str, columns: Mapping[str, str]) -> Table:
    if _is_json_lines(source, encoding, columns):
        return Table(lambda: _lines(source, encoding))
    path = _path_to_reviews(source, encoding, columns)
    return Table(lambda: _items(source, encoding, path))


def _is_json_lines(source: Source, encoding: str, columns: Mapping[str, str]) -> bool:
    with source.open_text(encoding) as text:
        while (first := text.read(1)).isspace():
            pass
    if first == "[" and not source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return False
    for _, row in islice(_lines(source, encoding), _LINES_SEARCHED):
        if isinstance(row, dict):
            plain_values = [name for name, value in row.items() if not isinstance(value, list | dict)]
            is_review = {"text", "review_id"} & fields_among(plain_values, columns)
            return bool(is_review) or not _path_to_reviews(source, encoding, columns)
    # A document's first line is unfinished. One whose lines are all broken is reported line by line.
    return first not in "[{" or _path_to_reviews(source, encoding, columns) is None


def _lines(source: Source, encoding: str) -> Rows:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(source.lines(encoding), 1):
        try:
            # Files joined with `cat` can have a byte-order mark on any line.
            yield number, decode(line.lstrip("\ufeff"))
        except msgspec.ValidationError as error:
            yield number, f"{_NOT_AN_OBJECT} that can be read ({error})"
        except (ValueError, msgspec.DecodeError) as error:
            if line.strip():
                yield number, flaw_in(line) or f"the line is not valid JSON ({error})"
        except RecursionError:
            yield number, "the row is nested too deeply"


@contextmanager
def _utf8(source: Source, encoding: str) -> Iterator[Any]:
    import ijson

    with source.open_text(encoding) as text:
        yield ijson.from_iter(
            part.encode(errors="surrogateescape") for part in iter(lambda: text.read(8192), "")
        )


def _path_to_reviews(source: Source, encoding: str, columns: Mapping[str, str]) -> str | None:
    """ijson's name for the list of reviews, as in "data.reviews.item"; "" if the document is one review."""
    import ijson

    path = None
    with _utf8(source, encoding) as stream, suppress(ijson.JSONError, UnicodeError):
        for prefix, event, _ in islice(ijson.parse(stream, multiple_values=True), _EVENTS_SEARCHED):
            if not prefix and event == "start_array":
                return "item"
            parent, _, name = prefix.rpartition(".")
            if event == "string" and field_of(name, columns) == "text":
                if not parent and name.lower() != "message":
                    return ""
                if parent.endswith(".item"):
                    path = path or parent
            if not prefix and event == "end_map":
                return path or ""
    return path


def _items(source: Source, encoding: str, path: str | None) -> Rows:
    import ijson

    number = 0
    with _utf8(source, encoding) as stream:
        try:
            for number, item in enumerate(ijson.items(stream, path or "", multiple_values=True), 1):
                row = {"text": item} if isinstance(item, str) else item
                yield number, row if isinstance(row, dict) else _NOT_AN_OBJECT
        except (ijson.JSONError, UnicodeError):
            # The parser's own message quotes the text around the fault, which may be someone's address.
            yield number + 1, "the JSON is broken in this item, so the rest of the file was not read"
