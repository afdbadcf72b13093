"""Quotes: recent sentences that show what is said of an aspect. lua/quotes.lua keeps them."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

import msgspec

from reviewpulse.store.labels import Label
from reviewpulse.windows import day_of

MAX_CHARACTERS = 200
_SHOWN_FOR_A_LABEL = 3


class Quoted(msgspec.Struct, array_like=True, gc=False):
    """One review's quotes as stored, in MessagePack: a sentence for each label."""

    bucket: int
    review_id: str
    labels: list[int]
    sentences: list[str]


class Quote(msgspec.Struct):
    aspect: str
    sentiment: str
    review_id: str
    day: date | None
    text: str


pack_quoted = msgspec.msgpack.Encoder().encode
_unpack_quoted = msgspec.msgpack.Decoder(Quoted).decode


def shortened(sentence: str) -> str:
    return sentence if len(sentence) <= MAX_CHARACTERS else sentence[: MAX_CHARACTERS - 1] + "…"


def newest_quotes(stored: Sequence[bytes], labels: Sequence[Label]) -> list[Quote]:
    """A few for each aspect's praise and complaints, newest first."""
    quotes, seen = [], Counter[int]()
    for own in sorted(map(_unpack_quoted, stored), key=lambda own: own.bucket)[::-1]:
        for label, sentence in zip(own.labels, own.sentences, strict=True):
            seen[label] += 1
            if seen[label] <= _SHOWN_FOR_A_LABEL:
                _, aspect, sentiment = labels[label]
                day = day_of(own.bucket) if own.bucket else None
                quotes.append(Quote(aspect, sentiment, own.review_id, day, sentence))
    return quotes
