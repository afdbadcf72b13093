"""Merging new records into the archive's files, on the executors.

A file that holds none of the new records' reviews is left alone. One that does is written again without
them, and they meet the new records in a shuffle, where the last of each review goes into a new file.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, count
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyspark import RDD, Broadcast, StorageLevel

from batch.spark.exchange import Notes, each_table, shuffle
from batch.spark.reading import PARTITION_BYTES
from batch.storage import check_shared
from batch.tables import Table, is_labelled
from reviewpulse.archive import ORIGIN, SCHEMA, Archive, File
from reviewpulse.storage import write_whole

# A smaller file joins the new records whole, so that nightly runs don't leave a file each.
SMALL_BYTES = PARTITION_BYTES // 8
_IDS = ("key", "product_id", "review_id")
_FILES_PER_TASK = 8


@dataclass(frozen=True)
class Merged:
    """`files` are all that the archive now has. `counts` are of `records`, `labelled` and `refused`."""

    files: list[File]
    counts: Counter[str]


def merge(arrived: "RDD[tuple[Table, int]]", archive: Archive, old: list[File], folder: str) -> Merged:
    """New files go into `folder`, within the archive. Nothing is removed."""
    context = arrived.context
    arrived.persist(StorageLevel.DISK_ONLY)
    try:
        surveys = arrived.map(lambda pair: _survey(*pair)).collect()
        counts = sum((own for _, own in surveys), Counter[str]())
        if not counts["records"]:
            return Merged(old, counts)
        keys = context.broadcast(np.unique(np.concatenate([own for own, _ in surveys])))
        changes = Notes(context)
        # A record that is read again wins over its old row, since the field mapping may have changed.
        tables = arrived.map(lambda pair: _last(_ranked(pair[0], 1)))
        small = [file.size < SMALL_BYTES for file in old]
        if old:
            files = context.parallelize(list(zip(count(), old, small)), ceil(len(old) / _FILES_PER_TASK))
            tables = tables.union(
                files.flatMap(lambda file: _take_out(archive, folder, keys, changes, *file))
            )
        size = counts["size"] + sum(file.size for file in compress(old, small))
        met = shuffle(tables, "key", ceil(size / PARTITION_BYTES))
        new = each_table(met, partial(_write_last, archive, folder)).collect()
        keys.destroy()
    finally:
        arrived.unpersist()
    replaced: dict[str, File | None] = dict(changes.collect())
    check_shared(archive.location, [file.name for file in [*replaced.values(), *new] if file])
    return Merged([kept for file in old if (kept := replaced.get(file.name, file))] + new, counts)


def _survey(table: Table, refused: int) -> tuple[NDArray[np.uint64], Counter[str]]:
    labelled = int(is_labelled(table).sum())
    counts = Counter(records=len(table), labelled=labelled, refused=refused, size=table.nbytes)
    return table["key"].to_numpy(), counts


def _take_out(
    archive: Archive,
    folder: str,
    keys: "Broadcast[NDArray[np.uint64]]",
    changes: Notes,
    number: int,
    file: File,
    whole: bool,
) -> Iterator[Table]:
    """The rows of an old file that must be merged. What is left of the file is noted in `changes`."""
    if whole:
        leaving = np.ones(file.rows, np.bool_)
    else:
        own = archive.table(file.name, ["key"])["key"].to_numpy()
        leaving = keys.value.take(np.searchsorted(keys.value, own), mode="clip") == own
    if leaving.any():
        table = archive.table(file.name)
        name = f"{folder}/kept-{number:06}.parquet"
        left = None if leaving.all() else _write(archive, name, table.filter(~leaving))
        changes.add(number, (file.name, left))
        yield _ranked(table.filter(leaving), 0)


def _ranked(table: Table, rank: int) -> Table:
    return table.append_column("rank", [np.full(len(table), rank, np.int8)])


def _last(table: Table) -> Table:
    """Each review's last row. Ids are compared in full, so two reviews with one key stay two."""
    if len(table) < 2:
        return table
    order = pc.sort_indices(table, [(name, "ascending") for name in (*_IDS, *ORIGIN, "rank")])
    ids = table.select(_IDS).take(order)
    differs = np.any([pc.not_equal(ids[name][:-1], ids[name][1:]).to_numpy() for name in _IDS], axis=0)
    return table.take(order.filter(np.append(differs, True)))


def _write_last(archive: Archive, folder: str, partition: int, table: Table) -> File:
    return _write(archive, f"{folder}/new-{partition:06}.parquet", _last(table).select(SCHEMA.names))


def _write(archive: Archive, name: str, table: Table) -> File:
    content = pa.BufferOutputStream()
    pq.write_table(
        table,
        content,
        row_group_size=20_000,
        compression="zstd",
        use_dictionary=["product_id", "rating", "category", "product_name", "partition"],
        write_statistics=False,
        write_page_checksum=True,
    )
    write_whole(f"{archive.location}/{name}", content.getvalue().to_pybytes())
    deleted, labelled = int(table["deleted"].to_numpy().sum()), int(is_labelled(table).sum())
    return File(name, len(table), deleted, labelled, table.nbytes)
