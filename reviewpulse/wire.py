"""Reviews as Kafka records: one JSON object each, under the key <product_id>/<review_id>."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from reviewpulse.errors import InvalidReviewError
from reviewpulse.review import (
    FIELDS,
    Review,
    parse_deleted,
    parse_id,
    parse_name,
    parse_rating,
    parse_texts,
    parse_timestamp,
)

_LATEST_RECORD_MS = 13_601_088_000_000


class _Message(msgspec.Struct, gc=False, omit_defaults=True):
    """The fields as they are on the wire, not yet checked."""

    product_id: Any = None
    review_id: Any = None
    text: Any = None
    title: Any = None
    timestamp: Any = msgspec.UNSET
    rating: Any = None
    category: Any = None
    product_name: Any = None
    deleted: Any = None


class Codec:
    """Reads and writes records. `fields` maps our field names to dotted paths in a company's own messages."""

    def __init__(self, fields: Mapping[str, str] | None = None) -> None:
        self._paths = {field: fields.get(field, field).split(".") for field in FIELDS} if fields else None
        self._decode_plain = msgspec.json.Decoder(_Message).decode

    def encode(self, review: Review) -> tuple[bytes, bytes]:
        """The record's key and value."""
        key = f"{quote(review.product_id, safe='')}/{quote(review.review_id, safe='')}".encode()
        if review.deleted:
            message = _Message(review.product_id, review.review_id, deleted=True)
        else:
            message = _Message(
                review.product_id,
                review.review_id,
                review.text or None,
                review.title or None,
                _wire_time(review.timestamp),
                review.rating,
                review.category,
                review.product_name,
            )
        return key, msgspec.json.encode(message if self._paths is None else _nest(message, self._paths))

    def decode(self, key: bytes | None, value: bytes | None, record_ms: int) -> Review:
        """The review in a record, or InvalidReviewError."""
        if not 0 <= record_ms < _LATEST_RECORD_MS:
            raise InvalidReviewError("the record's own time is before 1970 or after 2400")
        if value is None:
            return _deletion_by_key(key)
        message = self._message(value)
        product_id = parse_id("product_id", message.product_id)
        review_id = parse_id("review_id", message.review_id)
        if message.deleted is not None and parse_deleted(message.deleted):
            return Review(product_id, review_id, deleted=True)
        text, title = parse_texts(message.text, message.title)
        timestamp = message.timestamp
        return Review(
            product_id,
            review_id,
            text,
            title,
            record_ms if timestamp is msgspec.UNSET else parse_timestamp(timestamp, record_ms),
            parse_rating(message.rating),
            parse_name(message.category),
            parse_name(message.product_name),
        )

    def unchecked_fields(self, value: bytes) -> dict[str, Any]:
        """The fields that a record has, valid or not, under our own names."""
        fields: dict[str, Any] = msgspec.to_builtins(self._message(value))
        return fields

    def _message(self, value: bytes) -> _Message:
        try:
            return self._decode_plain(value) if self._paths is None else _pick(value, self._paths)
        except msgspec.ValidationError as error:
            raise InvalidReviewError(f"the value is not a usable JSON object ({error})") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidReviewError(f"the value is not valid JSON in UTF-8 ({error})") from None
        except RecursionError:
            raise InvalidReviewError("the value is nested too deeply") from None


def _wire_time(milliseconds: int | None) -> float | None:
    # Before 1973 a number of milliseconds would be read as seconds.
    return milliseconds if milliseconds is None or milliseconds >= 1e11 else milliseconds / 1000


def _deletion_by_key(key: bytes | None) -> Review:
    try:
        product_id, review_id = (unquote(part, errors="strict") for part in (key or b"").decode().split("/"))
    except ValueError:
        raise InvalidReviewError("the value is null, but the key is not <product_id>/<review_id>") from None
    return Review(parse_id("product_id", product_id), parse_id("review_id", review_id), deleted=True)


def _pick(value: bytes, paths: Mapping[str, list[str]]) -> _Message:
    document = msgspec.json.decode(value, type=dict[str, Any])
    found = {}
    for field, path in paths.items():
        node: Any = document
        try:
            for step in path:
                node = node[int(step)] if type(node) is list else node[step]
        except (LookupError, TypeError, ValueError):
            continue
        found[field] = node
    return _Message(**found)


def _nest(message: _Message, paths: Mapping[str, list[str]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for field, value in msgspec.to_builtins(message).items():
        *parents, last = paths[field]
        node = document
        for step in parents:
            node = node.setdefault(step, {})
        node[last] = value
    return document
