"""One reader for every command: files in, reviews and bad rows out."""

import csv
import gzip
import io
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from reviewpulse import review as rules
from reviewpulse.errors import InvalidReviewError
from reviewpulse.files.options import BadRow, ReadOptions
from reviewpulse.review import Review

_LABELS = {"pos": 5.0, "positive": 5.0, "neg": 1.0, "negative": 1.0}


def read_reviews(
    paths: Sequence[str],
    options: ReadOptions = ReadOptions(),
    deliver: Callable[[Review], None] | None = None,
) -> Iterator[Review | BadRow]:
    """Every row of `paths`, in order, as a review or as the reason why it can't be one.

    `deliver` gets each review first, and makes it a bad row by raising InvalidReviewError.
    """
    for path in paths:
        for line, row in _rows(str(path)):
            try:
                review = _convert(row, options)
                if deliver:
                    deliver(review)
            except InvalidReviewError as error:
                yield BadRow(str(path), line, str(error))
            else:
                yield review


def _rows(path: str) -> Iterator[tuple[int, Any]]:
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
        stream: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        if stream.peek(1).lstrip()[:1] == b"{":
            for number, line in enumerate(stream, 1):
                try:
                    yield number, msgspec.json.decode(line)
                except ValueError:
                    if line.strip():
                        yield number, None
        else:
            csv.field_size_limit(1 << 24)
            reader = csv.DictReader(io.TextIOWrapper(stream, "utf-8-sig", newline=""))
            for row in reader:
                yield reader.line_num, {name: cell or None for name, cell in row.items()}


def _convert(row: Any, options: ReadOptions) -> Review:
    if type(row) is not dict:
        raise InvalidReviewError("the line is not a JSON object")
    if options.columns:
        row |= {field: row.get(column) for field, column in options.columns.items()}
    product, identity = row.get("product_id", options.product), row.get("review_id")
    product = rules.parse_id("product_id", product) if options.need_ids or product is not None else ""
    identity = rules.parse_id("review_id", identity) if options.need_ids or identity is not None else ""
    if rules.parse_deleted(row.get("deleted")):
        return Review(product, identity, deleted=True)
    return Review(
        product,
        identity,
        *rules.parse_texts(row.get("text"), row.get("title")),
        rules.parse_timestamp(row.get("timestamp"), int(time.time() * 1000)),
        rules.parse_rating(row.get("rating")) or _LABELS.get(str(row.get("label"))),
        rules.parse_name(row.get("category")),
        rules.parse_name(row.get("product_name")),
    )
