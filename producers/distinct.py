"""Counting distinct things in bounded memory."""

from array import array
from collections.abc import Hashable

import numpy as np


class DistinctCount:
    """Exact up to `capacity` things. Past that it keeps those whose hash ends in enough zeros, and scales."""

    def __init__(self, capacity: int = 1_000_000) -> None:
        self._capacity = capacity
        self._hashes = array("q")
        self._mask = 0

    @property
    def exact(self) -> bool:
        return not self._mask

    def add(self, thing: Hashable) -> None:
        if not (hashed := hash(thing)) & self._mask:
            self._hashes.append(hashed)
            if len(self._hashes) > 1.25 * self._capacity:
                self._thin()

    def count(self) -> int:
        self._thin()
        return len(self._hashes) * (self._mask + 1)

    def _thin(self) -> None:
        # np.unique would build a hash table several times the array's size.
        hashes = np.sort(self._hashes)
        hashes = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        if len(hashes) > self._capacity:
            self._mask = 2 * self._mask + 1
            hashes = hashes[hashes & self._mask == 0]
        self._hashes = array("q", hashes.tobytes())
