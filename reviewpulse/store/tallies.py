"""Tallies: counts packed so that adding them up is a string append.

A tally is little-endian 32-bit words. The first is `1, sign, bucket`; each of the rest is `0, label (15
bits), count (16 bits)`. A product's counts are a run of tallies, and mean their sum, in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from reviewpulse.windows import LAST_BUCKET

Integers = NDArray[np.int64]

MAX_LABELS = 1 << 15
_MAX_COUNT = (1 << 16) - 1
_HEADER = 1 << 31
_NEGATIVE = 1 << 30
_BUCKET_BITS = LAST_BUCKET.bit_length()


@dataclass(frozen=True)
class Cells:
    """Columns of counts. `owner` numbers the strings that they came from or go to, and never falls."""

    owner: Integers
    bucket: Integers
    label: Integers
    count: Integers

    def where(self, chosen: NDArray[np.bool_] | Integers) -> "Cells":
        return Cells(self.owner[chosen], self.bucket[chosen], self.label[chosen], self.count[chosen])

    def merged(self, bucket: Integers) -> "Cells":
        """The sums by owner, label and the given buckets, in order and without zeros."""
        key = (self.owner << _BUCKET_BITS | bucket) * MAX_LABELS + self.label
        keys, group = np.unique(key, return_inverse=True)
        sums = np.bincount(group, self.count, len(keys)).astype(np.int64)
        place, label = np.divmod(keys, MAX_LABELS)
        return Cells(place >> _BUCKET_BITS, place & LAST_BUCKET, label, sums).where(sums != 0)


@dataclass(frozen=True)
class Tallies:
    """Unpacked strings: each tally's owner and bucket, and the cells of them all."""

    owner: Integers
    bucket: Integers
    cells: Cells


def unpack(strings: Sequence[bytes]) -> Tallies:
    words = np.frombuffer(b"".join(strings), "<u4")
    is_header = words >= _HEADER
    starts = np.flatnonzero(is_header)
    sizes = np.diff(starts, append=len(words)) - 1
    headers = words[starts].astype(np.int64)
    string_ends = np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings))) // 4
    body = words[~is_header].astype(np.int64)
    owner, bucket = np.searchsorted(string_ends, starts, side="right"), headers & LAST_BUCKET
    count = (body & _MAX_COUNT) * np.repeat(np.where(headers & _NEGATIVE, -1, 1), sizes)
    return Tallies(owner, bucket, Cells(np.repeat(owner, sizes), np.repeat(bucket, sizes), body >> 16, count))


def pack(cells: Cells, owners: int) -> list[bytes]:
    """One string for each of `owners`."""
    # A count too large for one word is spread over several; a zero gets none.
    size = np.abs(cells.count)
    pieces = -(-size // _MAX_COUNT)
    cells = cells.where(np.repeat(np.arange(len(pieces)), pieces))
    counts = np.full(len(cells.count), _MAX_COUNT)
    counts[np.cumsum(pieces)[size > 0] - 1] = (size[size > 0] - 1) % _MAX_COUNT + 1

    run = (cells.owner << _BUCKET_BITS | cells.bucket) << 1 | (cells.count < 0)
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    headers = _HEADER | (cells.count[starts] < 0) * _NEGATIVE | cells.bucket[starts]
    packed = np.insert(cells.label << 16 | counts, starts, headers).astype("<u4").tobytes()
    first_cell = np.searchsorted(cells.owner, np.arange(owners + 1))
    edges = 4 * (first_cell + np.searchsorted(starts, first_cell))
    return [packed[start:end] for start, end in pairwise(edges.tolist())]
