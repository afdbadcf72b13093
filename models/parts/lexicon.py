"""An exact vocabulary of token hashes, and bags of its words. Spark, training and serving all count here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled

_MIX = np.uint64(0x9E3779B97F4A7C15)


class Bags(NamedTuple):
    """Bag `b` has the words from `offsets[b]` up to `offsets[b + 1]`, each once, in order of appearance."""

    words: NDArray[np.int32]
    counts: NDArray[np.int32]
    offsets: NDArray[np.int64]


def pair_hashes(hashes: NDArray[np.uint64], spans: NDArray[np.int64]) -> NDArray[np.uint64]:
    """The hash of each token together with the one before it, or with the start of its span."""
    before = np.append(np.uint64(1), hashes)
    before[spans] = 1
    before *= _MIX
    return (before ^ before >> np.uint64(32))[:-1] + hashes


class Lexicon:
    """A word's number is the position of its hash in `keys`. With `pairs`, adjacent pairs are words too."""

    def __init__(self, keys: NDArray[np.uint64], *, pairs: bool = False) -> None:
        self._pairs = pairs
        self._keys = np.array(keys, np.uint64)
        self._slots = np.full(4 << len(keys).bit_length(), -1, np.int32)
        _fill(self._keys, self._slots)

    def bags(self, hashes: NDArray[np.uint64], spans: NDArray[np.int64]) -> Bags:
        """A bag for each span of `hashes`. Unknown words are left out."""
        if self._pairs:
            hashes, spans = np.column_stack([hashes, pair_hashes(hashes, spans)]).ravel(), 2 * spans
        words, counts = np.empty((2, len(hashes)), np.int32)
        offsets, places = np.zeros(len(spans), np.int64), np.full(len(self._keys), -1, np.int64)
        _count(hashes, spans, self._keys, self._slots, places, words, counts, offsets)
        return Bags(words[: offsets[-1]], counts[: offsets[-1]], offsets)


@compiled
def _fill(keys: NDArray[np.uint64], slots: NDArray[np.int32]) -> None:
    for word in range(len(keys)):
        slot = np.int64(keys[word] * _MIX >> np.uint64(32)) & len(slots) - 1
        while slots[slot] >= 0:
            slot = slot + 1 & len(slots) - 1
        slots[slot] = word


@compiled
def _count(
    hashes: NDArray[np.uint64],
    spans: NDArray[np.int64],
    keys: NDArray[np.uint64],
    slots: NDArray[np.int32],
    places: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.int32],
    offsets: NDArray[np.int64],
) -> None:
    size = 0
    for span in range(len(spans) - 1):
        for i in range(spans[span], spans[span + 1]):
            slot = np.int64(hashes[i] * _MIX >> np.uint64(32)) & len(slots) - 1
            while slots[slot] >= 0 and keys[slots[slot]] != hashes[i]:
                slot = slot + 1 & len(slots) - 1
            word = slots[slot]
            if word < 0:
                continue
            if places[word] < offsets[span]:
                places[word], words[size], counts[size] = size, word, 0
                size += 1
            counts[places[word]] += 1
        offsets[span + 1] = size
