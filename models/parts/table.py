"""Weights by n-gram, laid out so that a look-up reads one cache line.

A key's high bits choose a row, and if that was taken the key has the other row of the pair. A row's first
byte repeats its key's low byte, so that an n-gram that training never kept nearly always reads as nothing,
not as another's weights. The other bytes are 8-bit weights.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.lanes import aligned, load, prefetch, repeat, store, widen
from models.manifest import Part
from models.text.passages import ORDERS

_BLOCK = 8
# A large table is far from the processor, so its rows are asked for this many tokens early.
_LOOK_AHEAD = 12


def table_size(keys: int) -> int:
    """Rows enough for nine in ten of many keys, and for nearly all of a few."""
    return 2 * max(keys, min(8 * keys, 1 << 16), 1)


def first_rows(keys: NDArray[np.uint32], size: int) -> NDArray[np.int64]:
    return keys.astype(np.int64) * size >> 32


def place(keys: NDArray[np.uint32], size: int) -> NDArray[np.int64]:
    """Each key's row, or -1 if earlier keys left it none. Placing only those that fit gives the same rows."""
    wanted = first_rows(keys, size)
    rows = np.full(len(keys), -1)
    pairs, first = np.unique(wanted >> 1, return_index=True)
    rows[first] = wanted[first]
    holder = first[np.searchsorted(pairs, wanted >> 1)]
    # The two keys of a pair must differ in their low byte.
    others = np.flatnonzero(keys.astype(np.int8) != keys[holder].astype(np.int8))
    second = others[np.unique(wanted[others] >> 1, return_index=True)[1]]
    rows[second] = rows[holder[second]] ^ 1
    return rows


def pack_table(keys: NDArray[np.uint32], weights: NDArray[np.floating], size: int) -> dict[str, NDArray[Any]]:
    """The tensors of a table with a row of `weights` for each key that finds a place."""
    scales = (np.abs(weights).max(axis=0, initial=1e-6) / 127).astype(np.float32)
    places = place(keys, size)
    rows = np.zeros((size, 1 + weights.shape[1]), np.int8)
    rows[places[places >= 0]] = np.column_stack([keys.astype(np.int8), np.rint(weights / scales)])[
        places >= 0
    ]
    return {"rows": rows, "scales": scales}


class NgramTable:
    def __init__(self, part: Part, channels: int) -> None:
        rows = part.tensor("rows", np.int8, None, 1 + channels)
        self._orders = int(part.options["orders"])
        if not (1 <= self._orders <= ORDERS and 1 <= len(rows) < 2**31 and len(rows) % 2 == 0):
            raise ValueError("its n-gram table is malformed")
        self._scales = part.tensor("scales", np.float32, channels)
        if channels == 1:
            self._rows = aligned(rows)
        else:
            # Wide rows are read in whole blocks, and only once the much smaller array of first bytes agrees.
            self._checks, spare = rows[:, 0].copy(), -channels % _BLOCK
            self._rows = aligned(np.pad(rows[:, 1:], ((0, 0), (0, spare))))
            self._scales = np.pad(self._scales, (0, spare))
        self._channels = channels

    def sum(self, ngrams: NDArray[np.uint32], spans: NDArray[np.int64]) -> NDArray[np.float32]:
        """For each span of tokens, the sum of its n-grams' weights. Columns of 0 may follow the channels."""
        sums = np.empty((len(spans) - 1, len(self._scales)), np.float32)
        if self._channels == 1:
            _sum_single(ngrams, self._orders, spans, self._rows, self._scales[0], sums)
        else:
            found = np.empty(np.diff(spans).max(initial=0) * ORDERS, np.int64)
            _sum_blocks(ngrams, self._orders, spans, self._checks, self._rows, self._scales, found, sums)
        return sums


@compiled
def _sum_single(
    ngrams: NDArray[np.uint32],
    orders: int,
    spans: NDArray[np.int64],
    rows: NDArray[np.int8],
    scale: np.float32,
    sums: NDArray[np.float32],
) -> None:
    for span in range(len(spans) - 1):
        total = 0
        for i in range(spans[span], spans[span + 1]):
            ahead = min(i + _LOOK_AHEAD, len(ngrams) - 1)
            for order in range(ORDERS):
                if order < orders:
                    prefetch(rows, np.int64(ngrams[ahead, order]) * len(rows) >> 32, 2)
                    key = np.int64(ngrams[i, order])
                    row = np.uint32(key * len(rows) >> 32)
                    row = np.uint32(row ^ (rows[row, 0] != np.int8(key)))
                    total += rows[row, 1] * (rows[row, 0] == np.int8(key))
        sums[span, 0] = total * scale


@compiled
def _sum_blocks(
    ngrams: NDArray[np.uint32],
    orders: int,
    spans: NDArray[np.int64],
    checks: NDArray[np.int8],
    rows: NDArray[np.int8],
    scales: NDArray[np.float32],
    found: NDArray[np.int64],
    sums: NDArray[np.float32],
) -> None:
    blocks = len(scales) // _BLOCK
    for span in range(len(spans) - 1):
        count = np.uint32(0)
        for i in range(spans[span], spans[span + 1]):
            for order in range(ORDERS):
                if order < orders:
                    key = np.int64(ngrams[i, order])
                    row = np.uint32(key * len(checks) >> 32)
                    row = np.uint32(row ^ (checks[row] != np.int8(key)))
                    found[count] = row * blocks
                    # Most single words are found, and most longer n-grams aren't.
                    if orders == 1:
                        prefetch(rows, row * blocks, _BLOCK)
                    count = np.uint32(count + (checks[row] == np.int8(key)))
        for block in range(blocks):
            total = repeat(np.int32(0), _BLOCK)
            for i in range(count):
                total = total + widen(load(rows, found[i] + block, _BLOCK), np.int32)
            store(sums, span * blocks + block, widen(total, np.float32) * load(scales, block, _BLOCK))
