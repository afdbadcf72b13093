"""What tasks send each other and the driver."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import RDD, AccumulatorParam, SparkContext

from batch.tables import Table


def shuffle(tables: "RDD[Table]", key: str, partitions: int) -> "RDD[Table]":
    """One table for each partition that gets rows; rows with equal numbers in the column `key` meet.

    Rows travel as Arrow blocks, which Spark moves without turning them into objects. Spark keeps a
    shuffle's files, so a second job on the result starts from them and not from the input.
    """
    blocks = tables.flatMap(partial(_scatter, key, partitions))
    return blocks.partitionBy(partitions, int).mapPartitions(_gather)


def _scatter(key: str, partitions: int, table: Table) -> Iterator[tuple[int, bytes]]:
    targets = (table[key].to_numpy() % partitions).astype(np.int64)
    ordered, start = table.take(np.argsort(targets, kind="stable")), 0
    for target, length in enumerate(np.bincount(targets).tolist()):
        if length:
            yield target, to_block(ordered.slice(start, length))
            start += length


def _gather(blocks: Iterable[tuple[int, bytes]]) -> Iterator[Table]:
    if tables := [from_block(block) for _, block in blocks]:
        yield pa.concat_tables(tables)


def to_block(table: Table) -> bytes:
    block = pa.BufferOutputStream()
    with pa.ipc.new_stream(block, table.schema) as writer:
        writer.write_table(table)
    content: bytes = block.getvalue().to_pybytes()
    return content


def from_block(block: bytes) -> Table:
    return pa.ipc.open_stream(block).read_all()


def last_rows(keys: NDArray[np.uint64], positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each distinct key, in ascending order, the row with the greatest position."""
    order = np.lexsort((positions, keys))
    return order[np.flatnonzero(np.diff(keys[order], append=~keys[order[-1:]]))]


class _Merge(AccumulatorParam[dict[Any, Any]]):
    def zero(self, value: dict[Any, Any]) -> dict[Any, Any]:
        return {}

    def addInPlace(self, value1: dict[Any, Any], value2: dict[Any, Any]) -> dict[Any, Any]:
        value1.update(value2)
        return value1


class Notes:
    """What tasks tell the driver. Each note has a key of its own, so a task that runs twice counts once."""

    def __init__(self, context: SparkContext) -> None:
        self._notes = context.accumulator(dict[Any, Any](), _Merge())

    def add(self, key: Any, note: Any) -> None:
        self._notes.add({key: note})

    def collect(self) -> list[Any]:
        return [note for _, note in sorted(self._notes.value.items())]

    def total(self) -> Counter[str]:
        """The sum of notes that are counts by name."""
        return sum(map(Counter, self.collect()), Counter())


def each_table(tables: "RDD[Table]", step: Callable[[int, Table], Table]) -> "RDD[Table]":
    """Apply `step` to each shuffled table and the number of its partition."""
    return tables.mapPartitionsWithIndex(lambda number, found: (step(number, table) for table in found))
