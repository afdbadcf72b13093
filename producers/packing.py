"""Reviews as records that are ready to send."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reviewpulse.review import Review
from reviewpulse.wire import Codec

# A key and value, and their partition.
Record = tuple[tuple[bytes, bytes], int]

# A batch's header and a record's own fields take at most 93.
_FRAMING_BYTES = 100
_SEED = np.uint32(0x9747B28C)
_MULTIPLIER = np.uint32(0x5BD1E995)


class Destination(NamedTuple):
    partitions: int
    largest_record: int


def pack(codec: Codec, reviews: Sequence[Review], to: Destination) -> tuple[list[Record], dict[int, str]]:
    """The records, and the reason for each review that is too large to be one, by its place."""
    pairs, refused, room = [], {}, to.largest_record - _FRAMING_BYTES
    for place, (key, value) in enumerate(map(codec.encode, reviews)):
        if len(key) + len(value) > room:
            refused[place] = f"the record's {len(value):,} bytes are more than the topic takes"
        else:
            pairs.append((key, value))
    return list(zip(pairs, partitions_of([key for key, _ in pairs], to.partitions), strict=True)), refused


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    """Where Kafka's default partitioner puts each key. kafka-python's own murmur2 is many times slower."""
    sizes = np.fromiter(map(len, keys), np.uint32, len(keys))
    whole = sizes >> 2
    # Padded with zeros, the word after a key's whole ones is its tail.
    width = int(whole.max(initial=0)) + 1
    words = np.array(keys, f"S{4 * width}").view("<u4").reshape(len(keys), width)
    mixed = words * _MULTIPLIER
    mixed = (mixed ^ mixed >> 24) * _MULTIPLIER
    hashes = sizes ^ _SEED
    for place in range(width - 1):
        hashes = np.where(whole > place, hashes * _MULTIPLIER ^ mixed[:, place], hashes)
    tails = words[np.arange(len(keys)), whole]
    hashes = np.where(sizes & 3, (hashes ^ tails) * _MULTIPLIER, hashes)
    hashes = (hashes ^ hashes >> 13) * _MULTIPLIER
    chosen: list[int] = (((hashes ^ hashes >> 15) & 0x7FFFFFFF) % partitions).tolist()
    return chosen
