"""JSON Lines, and JSON documents that hold a list of reviews."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec

from reviewpulse.files.names import field_of, fields_among
from reviewpulse.files.sources import Source, flaw_in
from reviewpulse.files.table import Row, Rows, Table

_EVENTS_SEARCHED = 5000
_LINES_SEARCHED = 20
_NOT_AN_OBJECT = "the row is not a JSON object"


def json_table(source: Source, encoding: str, columns: Mapping[str, str]) -> Table:
    lines = Table(lambda: _lines(source, encoding))
    with source.open_text(encoding) as text:
        while (opening := text.read(1)).isspace():
            pass
    named_lines = source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if opening == "[" and not named_lines:
        return Table(lambda: _items(source, encoding, "item"))
    _, first = next(lines.rows(), (0, ""))
    if opening != "{" or (isinstance(first, dict) and _is_review(first, columns)):
        return lines
    path = _path_to_reviews(source, encoding, columns)
    # With no list of reviews, these are lines, unless they are one object after another, each on many lines.
    top = islice(lines.rows(), _LINES_SEARCHED)
    if not path and (named_lines or any(isinstance(row, dict) for _, row in top)):
        return lines
    return Table(lambda: _items(source, encoding, path))


def _is_review(row: Row, columns: Mapping[str, str]) -> bool:
    # An API's answer can have a "message" of its own beside its reviews.
    plain_values = [name for name, value in row.items() if name != "message" and type(value) in (str, int)]
    return bool({"text", "review_id"} & fields_among(set(plain_values) - {"id"}, columns))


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


def _path_to_reviews(source: Source, encoding: str, columns: Mapping[str, str]) -> str:
    """ijson's name for the list of reviews, as in "data.reviews.item", or "" if the top object has none."""
    import ijson

    top: Row = {}
    path = ""
    with _utf8(source, encoding) as stream, suppress(ijson.JSONError, UnicodeError):
        for prefix, event, value in islice(ijson.parse(stream), _EVENTS_SEARCHED):
            parent, _, name = prefix.rpartition(".")
            if event == "string" and not parent:
                top[name] = value
            elif event == "string" and parent.endswith(".item") and field_of(name, columns) == "text":
                path = path or parent
            elif event == "end_map" and not prefix:
                break
    return "" if _is_review(top, columns) else path


def _items(source: Source, encoding: str, path: str) -> Rows:
    import ijson

    number = 0
    with _utf8(source, encoding) as stream:
        try:
            for number, item in enumerate(ijson.items(stream, path, multiple_values=True), 1):
                if isinstance(item, dict):
                    # ijson's own `use_float` would give up at an integer of more than 64 bits.
                    yield number, {key: float(v) if type(v) is Decimal else v for key, v in item.items()}
                else:
                    yield number, {"text": item} if isinstance(item, str) else _NOT_AN_OBJECT
        except (ijson.JSONError, UnicodeError):
            # The parser's own message quotes the text around the fault, which may be someone's address.
            yield number + 1, "the JSON is broken in this item, so the rest of the file was not read"
