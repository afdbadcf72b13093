"""Changing the weights in a served n-gram table, which no longer knows its keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.manifest import Part
from models.parts.table import first_rows

_CHUNK = 1 << 16
_LARGEST = 127


class OpenTable:
    """The part's table, with a row for as many of `keys` as fit, the earlier served first.

    A new key takes only a row without weights, so all that the table knew stays. Ids number the keys' rows.
    """

    def __init__(self, part: Part, keys: NDArray[np.uint32]) -> None:
        rows = part.tensors["rows"]
        self._checks, self._levels, self._scales = rows[:, 0].copy(), rows[:, 1:], part.tensors["scales"]
        taken = np.asarray(self._levels.any(axis=1))
        for other_of_pair in 0, 1:
            found = self._rows_of(keys)
            taken[found[found >= 0]] = True
            homeless = keys[found < 0]
            wanted = first_rows(homeless, len(rows)) ^ other_of_pair
            free = np.flatnonzero(~taken[wanted])
            first = free[np.unique(wanted[free], return_index=True)[1]]
            self._checks[wanted[first]] = homeless[first].astype(np.int8)
        found = self._rows_of(keys)
        self._rows = np.unique(found[found >= 0])
        # The extra last entry is what row -1 finds.
        self._ids = np.full(len(rows) + 1, -1, np.int32)
        self._ids[self._rows] = np.arange(len(self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def _rows_of(self, keys: NDArray[np.uint32]) -> NDArray[np.int64]:
        """The row that serving reads for each key, or -1."""
        rows, checks = first_rows(keys, len(self._checks)), keys.astype(np.int8)
        rows ^= self._checks[rows] != checks
        return np.where(self._checks[rows] == checks, rows, -1)

    def find(self, ngrams: NDArray[np.uint32]) -> NDArray[np.int32]:
        """Each n-gram's id, or -1."""
        ids = np.empty(ngrams.shape, np.int32)
        for start in range(0, len(ngrams), _CHUNK):
            ids[start : start + _CHUNK] = self._ids[self._rows_of(ngrams[start : start + _CHUNK])]
        return ids

    def pack(self, mixing: NDArray[np.floating], changes: NDArray[np.floating]) -> dict[str, NDArray[Any]]:
        """The tensors of a table whose weights are the old ones times `mixing`, plus a row for each id."""
        weights = self._levels @ (self._scales[:, None] * mixing).astype(np.float32)
        weights[self._rows] += changes
        scales = (np.abs(weights).max(axis=0, initial=1e-6) / _LARGEST).astype(np.float32)
        if len(scales) == len(self._scales):
            # At its old scale, a weight that didn't change stays the same to the bit.
            scales = np.where(scales < 1.25 * self._scales, self._scales, scales)
        # Most changes are under half a step. Rounded at random, they still add up over a review.
        nudges = np.full(weights.shape, 0.5, np.float32)
        nudges[self._rows] = np.random.default_rng(0).random(changes.shape, np.float32)
        levels = np.floor(weights / scales + nudges).clip(-_LARGEST, _LARGEST).astype(np.int8)
        return {"rows": np.column_stack([self._checks, levels]), "scales": scales}
