"""JSON Lines, and JSON documents that hold a list of reviews."""

import json
import re
from collections.abc import Iterator, Mapping
from io import TextIOBase
from itertools import islice
from typing import Any

import msgspec

from reviewpulse.files.names import fields_among
from reviewpulse.files.sources import Source, flaw_in
from reviewpulse.files.table import Row, Rows, Table, flatten

MAX_VALUE_CHARACTERS = 64_000_000
_LINES_SEARCHED = 20
_NOT_AN_OBJECT = "the row is not a JSON object"
_BETWEEN_VALUES = re.compile(r"[\s,\]]*")


def json_table(source: Source, encoding: str, columns: Mapping[str, str]) -> Table:
    lines = Table(lambda: _lines(source, encoding))
    document = Table(lambda: _items(source, encoding, columns), unit="item")
    with source.open_text(encoding) as text:
        while (opening := text.read(1)).isspace():
            pass
    named_lines = source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if opening not in ("{", "["):
        return lines
    _, first = next(lines.rows())
    if isinstance(first, dict):
        return lines if _reviews_in(first, columns) is None else document
    # The first line is a list, the start of a document, or broken.
    if (opening == "[" and not named_lines) or isinstance(next(document.rows(), (0, ""))[1], dict):
        return document
    top = islice(lines.rows(), _LINES_SEARCHED)
    return lines if named_lines or any(isinstance(row, dict) for _, row in top) else document


def _lines(source: Source, encoding: str) -> Rows:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(source.lines(encoding), 1):
        try:
            # Files joined with `cat` can have a byte-order mark on any line.
            yield number, decode(line.lstrip("\ufeff"))
        except msgspec.ValidationError as error:
            yield number, f"the line is not a usable JSON object ({error})"
        except (ValueError, msgspec.DecodeError) as error:
            if line.strip():
                yield number, flaw_in(line) or f"the line is not valid JSON ({error})"
        except RecursionError:
            yield number, "the line is nested too deeply"


def _reviews_in(document: Row, columns: Mapping[str, str]) -> list[Any] | None:
    """The list of reviews in an object such as an API's answer; None if the object is itself a review."""
    # An answer can have an "id" and a "message" of its own.
    own = {name for name, value in document.items() if type(value) in (str, int)} - {"id", "message"}
    if {"text", "review_id"} & fields_among(own, columns):
        return None
    lists = {name: value for name, value in flatten(document).items() if isinstance(value, list)}
    for items in lists.values():
        names = {name for item in items[:100] if isinstance(item, dict) for name in flatten(item)}
        if "text" in fields_among(names, columns):
            return items
    return next((items for name, items in lists.items() if name.lower().endswith("reviews")), None)


def _items(source: Source, encoding: str, columns: Mapping[str, str]) -> Rows:
    number = 0
    with source.open_text(encoding) as text:
        try:
            for value, listed in _values(text):
                inner = None if listed or not isinstance(value, dict) else _reviews_in(value, columns)
                for item in [value] if inner is None else inner:
                    number += 1
                    yield number, _as_row(item)
        except (ValueError, RecursionError) as error:
            fault = error.msg if isinstance(error, json.JSONDecodeError) else error
            yield number + 1, f"the JSON can't be read from here on ({fault})"


def _as_row(item: Any) -> Row | str:
    try:
        msgspec.json.encode(item)
    except UnicodeEncodeError:
        return "the row has a broken character (if the file isn't UTF-8, give --encoding)"
    return item if isinstance(item, dict) else {"text": item} if isinstance(item, str) else _NOT_AN_OBJECT


def _values(text: TextIOBase) -> Iterator[tuple[Any, bool]]:
    """Each top-level value, or each item if that is a list, and whether it was in one."""
    decode = json.JSONDecoder().raw_decode
    buffer, at, listed = "", 0, False
    while True:
        gap: Any = _BETWEEN_VALUES.match(buffer, at)
        at, listed = gap.end(), listed and "]" not in gap[0]
        if not listed and buffer.startswith("[", at):
            at, listed = at + 1, True
            continue
        try:
            value, at = decode(buffer, at)
        except json.JSONDecodeError:
            # The value may only be unfinished. Doubling the buffer keeps the attempts linear in its size.
            held = len(buffer) - at
            if held >= MAX_VALUE_CHARACTERS:
                raise ValueError(
                    f"a value is broken or longer than {MAX_VALUE_CHARACTERS:,} characters; use JSON Lines"
                ) from None
            if not (more := text.read(min(max(held, 1 << 16), MAX_VALUE_CHARACTERS - held))):
                if held or listed:
                    raise
                return
            buffer, at = buffer[at:] + more, 0
        else:
            yield value, listed
