"""Training text as arrays: tokenised and split once, by the code that serves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.manifest import Splitter
from models.parts.table import first_rows, pack_table, place, table_size
from models.text.passages import Passages
from models.text.tokens import tokenise_reviews
from reviewpulse.review import Review

_CHUNK = 10_000


@dataclass(frozen=True)
class Corpus:
    """The arrays of `Passages` that training needs, and no others."""

    ngrams: NDArray[np.uint32]
    shapes: NDArray[np.uint8]
    sentence_tokens: NDArray[np.int64]
    sentence_field: NDArray[np.uint8]
    review_sentences: NDArray[np.int64]

    @cached_property
    def review_tokens(self) -> NDArray[np.int64]:
        return self.sentence_tokens[self.review_sentences]


def make_corpus(reviews: Sequence[Review], splitter: Splitter | None) -> Corpus:
    """Without a splitter, each field is one sentence."""
    chunks = []
    for start in range(0, max(len(reviews), 1), _CHUNK):
        tokens = tokenise_reviews(reviews[start : start + _CHUNK])
        cut = Passages(tokens, splitter.split(tokens) if splitter else None)
        lengths = np.diff(cut.sentence_tokens), np.diff(cut.review_sentences)
        chunks.append((cut.ngrams, tokens.shapes.copy(), cut.sentence_field, *lengths))
    ngrams, shapes, fields, tokens_each, sentences_each = map(np.concatenate, zip(*chunks, strict=True))
    return Corpus(ngrams, shapes, offsets_of(tokens_each), fields, offsets_of(sentences_each))


def sentence_corpus(texts: Sequence[str]) -> Corpus:
    return make_corpus([Review("", "", text) for text in texts], None)


def polarity(reviews: Sequence[Review]) -> NDArray[np.int64]:
    """1 above 3 stars, 0 below, and -1 for 3 stars or none."""
    return np.array([-1 if r.rating is None or r.rating == 3 else r.rating > 3 for r in reviews], np.int64)


def offsets_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def members(
    offsets: NDArray[np.int64], chosen: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The items of the chosen spans, and for each item the position in `chosen` of its span."""
    lengths = offsets[chosen + 1] - offsets[chosen]
    owners = np.repeat(np.arange(len(chosen)), lengths)
    return np.arange(len(owners)) + (offsets[chosen] - offsets_of(lengths)[:-1])[owners], owners


def word_keys(text: str) -> NDArray[np.uint32]:
    return sentence_corpus([text]).ngrams[:, 0]


def commonest(
    ngrams: NDArray[np.uint32], most: int, least_count: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Up to `most` distinct keys, the commonest first, and their counts."""
    keys, counts = np.unique(ngrams, return_counts=True)
    kept = np.flatnonzero(counts >= min(least_count, counts.max()))
    kept = kept[np.argsort(-counts[kept], kind="stable")[:most]]
    return keys[kept], counts[kept]


class Vocabulary:
    """Those of `keys` that get a row in their table, the earlier keys served first. `kept` indexes `keys`."""

    def __init__(self, keys: NDArray[np.uint32]) -> None:
        self.size = table_size(len(keys))
        rows = place(keys, self.size)
        self.kept = np.flatnonzero(rows >= 0)
        self.keys = keys[self.kept]
        self._ids = np.zeros(self.size, np.int32)
        self._ids[rows[self.kept]] = np.arange(len(self.kept))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, ngrams: NDArray[np.uint32]) -> NDArray[np.int32]:
        """Each n-gram's position in `keys`, or -1."""
        ids = np.empty(ngrams.shape, np.int32)
        for start in range(0, len(ngrams), 1 << 14):
            keys = ngrams[start : start + (1 << 14)]
            rows = first_rows(keys, self.size)
            found = self._ids[rows]
            found = np.where(self.keys[found] == keys, found, self._ids[rows ^ 1])
            ids[start : start + len(keys)] = np.where(self.keys[found] == keys, found, -1)
        return ids

    def pack(self, weights: NDArray[np.floating]) -> dict[str, NDArray[Any]]:
        return pack_table(self.keys, weights, self.size)


def bags(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    chosen: NDArray[np.integer],
    dropout: float = 0,
    random: np.random.Generator | None = None,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The known n-grams of the chosen spans of tokens, and for each the position in `chosen` of its span."""
    tokens, owners = members(offsets, chosen)
    found = ids.take(tokens, axis=0).ravel()
    kept = found >= 0
    if random:
        kept &= random.random(len(found), np.float32) >= dropout
    places = np.flatnonzero(kept)
    return found[places], owners[places // ids.shape[1]].astype(np.int32)
