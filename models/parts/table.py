"""Weights by n-gram, laid out so that a look-up reads one short row.

A key's high bits choose its row. The row's first byte repeats the key's low byte, so that an n-gram that
training never kept reads as nothing, not as another's weights. The other bytes are 8-bit weights.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Part
from models.text.passages import ORDERS


def slots(keys: NDArray[np.uint32], size: int) -> NDArray[np.int64]:
    return keys.astype(np.int64) * size >> 32


def pack_table(
    keys: NDArray[np.uint32], weights: NDArray[np.floating], size: int
) -> dict[str, NDArray[np.generic]]:
    """The tensors of a table with a row of `weights` for each of `keys`, which have distinct slots."""
    scales = (np.abs(weights).max(axis=0, initial=1e-6) / 127).astype(np.float32)
    rows = np.zeros((size, 1 + weights.shape[1]), np.int8)
    rows[slots(keys, size)] = np.column_stack([keys.astype(np.int8), np.rint(weights / scales)])
    return {"rows": rows, "scales": scales}


class NgramTable:
    def __init__(self, part: Part, channels: int) -> None:
        self._rows = part.tensor("rows", np.int8, None, 1 + channels)
        self._scales = part.tensor("scales", np.float32, channels)
        self._orders = int(part.options["orders"])
        if not (1 <= self._orders <= ORDERS and 1 <= len(self._rows) < 2**31):
            raise ValueError("its n-gram table is malformed")

    def sum(self, ngrams: NDArray[np.uint32], spans: NDArray[np.int64]) -> NDArray[np.float32]:
        """For each span of tokens, the sum of its n-grams' weights."""
        sums = np.empty((len(spans) - 1, len(self._scales)), np.float32)
        totals = np.empty(len(self._scales), np.int32)
        _sum_rows(ngrams, self._orders, spans, self._rows, self._scales, totals, sums)
        return sums


@compiled
def _sum_rows(
    ngrams: NDArray[np.uint32],
    orders: int,
    spans: NDArray[np.int64],
    rows: NDArray[np.int8],
    scales: NDArray[np.float32],
    totals: NDArray[np.int32],
    sums: NDArray[np.float32],
) -> None:
    for span in range(len(spans) - 1):
        for channel in range(len(scales)):
            totals[channel] = 0
        for i in range(spans[span], spans[span + 1]):
            for order in range(orders):
                key = np.int64(ngrams[i, order])
                slot = key * len(rows) >> 32
                found = rows[slot, 0] == np.int8(key)
                for channel in range(len(scales)):
                    totals[channel] += rows[slot, channel + 1] * found
        for channel in range(len(scales)):
            sums[span, channel] = totals[channel] * scales[channel]
