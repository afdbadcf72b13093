"""An endless stream of balanced batches from prepared shards, with two shards in memory."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batch.shards import Prepared, Shard
from batch.tables import Table
from models.parts.lexicon import Bags

VECTORS = ["words", "counts"]


def balanced_batches(data: Prepared, size: int, reserved: float = 0) -> Iterator[Table]:
    """The first half of each batch is negative, and the second positive. The rarer side repeats sooner.

    The share `reserved` at the start of each shard is never drawn.
    """
    sides = [_side(data, positive, size // 2, reserved) for positive in (False, True)]
    return map(pa.concat_tables, zip(*sides, strict=True))


def _side(data: Prepared, positive: bool, size: int, reserved: float) -> Iterator[Table]:
    random = np.random.default_rng(int(positive))
    shards = [shard for shard in data.manifest.train if (shard.positive if positive else shard.negative)]
    waiting: list[Table] = []
    while True:
        for number in random.permutation(len(shards)):
            rows = labelled_vectors(data, shards[number])
            rows = rows.slice(int(reserved * len(rows)))
            rows = rows.take(random.permutation(np.flatnonzero(rows["positive"].to_numpy() == positive)))
            rows = pa.concat_tables([*waiting, rows])
            whole = len(rows) // size * size
            for start in range(0, whole, size):
                yield rows.slice(start, size)
            # A copy, since a slice would keep the whole shard alive.
            waiting = [rows.take(np.arange(whole, len(rows)))]


def labelled_vectors(data: Prepared, shard: Shard) -> Table:
    rows = data.read(shard.file, [*VECTORS, "positive"])
    return rows.filter(pc.is_valid(rows["positive"]))


def bags_of(rows: Table) -> Bags:
    words, counts = (np.array(pc.list_flatten(rows[name]), np.int32) for name in VECTORS)
    lengths = pc.list_value_length(rows["words"]).to_numpy()
    return Bags(words, counts, np.append(0, np.cumsum(lengths, dtype=np.int64)))
