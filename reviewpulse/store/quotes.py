"""Quotes: recent sentences that show what is said of an aspect. lua/quotes.lua keeps them."""

import struct
from collections import Counter
from collections.abc import Sequence
from datetime import date

import msgspec

from reviewpulse.store.labels import Label
from reviewpulse.windows import day_of

MAX_CHARACTERS = 200
_SHOWN_FOR_A_LABEL = 3
# The length of the rest, which is not stored; the label; the bucket's three bytes; the review id's length.
_HEAD = struct.Struct("<HHHBH")
_STORED_HEAD = struct.Struct("<HHBH")


class Quote(msgspec.Struct):
    aspect: str
    sentiment: str
    review_id: str
    day: date | None
    text: str


def pack_quote(label: int, bucket: int, review_id: str, sentence: str) -> bytes:
    if len(sentence) > MAX_CHARACTERS:
        sentence = sentence[: MAX_CHARACTERS - 1] + "…"
    origin = review_id.encode()
    body = origin + sentence.encode()
    return _HEAD.pack(_STORED_HEAD.size + len(body), label, bucket & 0xFFFF, bucket >> 16, len(origin)) + body


def newest_quotes(stored: Sequence[bytes], labels: Sequence[Label]) -> list[Quote]:
    """A few for each aspect's praise and complaints, newest first."""
    quotes, seen = [], Counter[int]()
    for value in sorted(stored, key=lambda value: value[4:1:-1])[::-1]:
        label, low, high, id_bytes = _STORED_HEAD.unpack_from(value)
        seen[label] += 1
        if seen[label] <= _SHOWN_FOR_A_LABEL:
            (_, aspect, sentiment), bucket, body = labels[label], high << 16 | low, value[_STORED_HEAD.size :]
            day = day_of(bucket) if bucket else None
            quotes.append(Quote(aspect, sentiment, body[:id_bytes].decode(), day, body[id_bytes:].decode()))
    return quotes
