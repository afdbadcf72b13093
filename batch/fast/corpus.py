"""Training text as arrays: tokenised and split once, by the code that serves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.manifest import Splitter
from models.parts.table import slots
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


def offsets_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def members(
    offsets: NDArray[np.int64], chosen: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The items of the chosen spans, and for each item the position in `chosen` of its span."""
    lengths = offsets[chosen + 1] - offsets[chosen]
    owners = np.repeat(np.arange(len(chosen)), lengths)
    return np.arange(len(owners)) + (offsets[chosen] - offsets_of(lengths)[:-1])[owners], owners


class Vocabulary:
    """The n-grams that get a row in a table of `size` rows. Of two that want one row, the greater count wins."""

    def __init__(self, keys: NDArray[np.uint32], counts: NDArray[np.number], size: int) -> None:
        order = np.argsort(-counts, kind="stable")
        taken, first = np.unique(slots(keys[order], size), return_index=True)
        self.size = size
        self.keys: NDArray[np.uint32] = keys[order[first]]
        self.counts: NDArray[np.number] = counts[order[first]]
        self._id_of_slot = np.zeros(size, np.int32)
        self._id_of_slot[taken] = np.arange(len(taken))

    @classmethod
    def frequent(cls, ngrams: NDArray[np.uint32], most: int, least_count: int = 1) -> "Vocabulary":
        """Up to `most` of the commonest n-grams, in a table with twice as many rows."""
        keys, counts = np.unique(ngrams, return_counts=True)
        kept = np.flatnonzero(counts >= min(least_count, counts.max()))
        kept = kept[np.argsort(-counts[kept], kind="stable")[:most]]
        return cls(keys[kept], counts[kept], max(2 * len(kept), min(16 * len(kept), 1 << 16)))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, ngrams: NDArray[np.uint32]) -> NDArray[np.int32]:
        """Each n-gram's position in `keys`, or -1."""
        ids = np.empty(ngrams.shape, np.int32)
        for start in range(0, len(ngrams), 1 << 18):
            keys = ngrams[start : start + (1 << 18)]
            found = self._id_of_slot[slots(keys, self.size)]
            ids[start : start + len(keys)] = np.where(self.keys[found] == keys, found, -1)
        return ids


def bags(
    ids: NDArray[np.int32], offsets: NDArray[np.int64], chosen: NDArray[np.integer]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The known n-grams of the chosen spans of tokens, and for each the position in `chosen` of its span."""
    tokens, owners = members(offsets, chosen)
    found = ids[tokens].ravel()
    known = found >= 0
    return found[known], np.repeat(owners.astype(np.int32), ids.shape[1])[known]
