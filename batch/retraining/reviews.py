"""The archive's newest labelled reviews, through `prepare`, as a table to train on and one to test on."""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import SparkContext

from batch.shards import Prepared
from batch.spark.exchange import Notes
from batch.spark.prepare import Plan, Source, make_shards
from batch.spark.reading import PARTITION_BYTES
from batch.tables import REVIEWS, TEST_SHARE, Table, is_labelled
from reviewpulse.archive import Archive, File, Manifest

# Training's memory goes by the length of the text, so a shop with long reviews gets fewer of them.
BYTES_PER_REVIEW = 800
# By review: a shop may have five products, and its later reviews are of the same ones.
SPLIT_BY = ("product_id", "review_id")
_TIE_BITS = 19


@dataclass(frozen=True)
class Labelled:
    """The tables have the columns of REVIEWS. `rows` says what `prepare` did with each archived one."""

    train: Table
    test: Table
    rows: dict[str, int]


def newest(manifest: Manifest, most: int) -> list[tuple[File, int]]:
    """Files, and how many of each one's labelled reviews to take."""
    chosen, room = [], float(most)
    for file in reversed(manifest.files):
        weight = max(1, file.size / max(1, file.rows - file.deleted) / BYTES_PER_REVIEW)
        if taken := min(file.labelled, int(room / weight)):
            chosen.append((file, taken))
            room -= taken * weight
        if taken < file.labelled:
            break
    return chosen


def prepare_newest(
    context: SparkContext, archive: Archive, manifest: Manifest, most: int, out: str
) -> Labelled:
    chosen, notes = newest(manifest, most), Notes(context)
    tables = context.parallelize(chosen, len(chosen)).map(partial(_read, archive, notes))
    partitions = ceil(sum(taken for _, taken in chosen) * BYTES_PER_REVIEW / PARTITION_BYTES)
    source = Source(["archive"], tables, partitions, lambda: (sum(notes.collect()), 0))
    # The n-gram models need no vocabulary, and a review with three stars can still teach its category.
    plan = Plan(TEST_SHARE, max_words=1, min_count=1, keep_three_stars=True, split_by=SPLIT_BY)
    made = make_shards(context, source, out, plan)
    prepared, columns = Prepared(out), [name for name in REVIEWS.names if name != "deleted"]

    def table(files: list[str]) -> Table:
        whole = pa.concat_tables(
            [REVIEWS.empty_table().select(columns), *(prepared.read(f, columns) for f in files)]
        )
        return whole.append_column("deleted", [np.zeros(len(whole), np.bool_)])

    return Labelled(table([s.file for s in made.train]), table([s.file for s in made.test]), made.rows)


def _read(archive: Archive, notes: Notes, chosen: tuple[File, int]) -> Table:
    file, taken = chosen
    table = archive.table(file.name, [*REVIEWS.names, "record_time", "key"])
    table = table.filter(is_labelled(table))
    times = pc.cast(table["record_time"], pa.int64()).to_numpy()
    # `prepare` keeps the copy of a text with the greatest position. Were that the newest, a text that was
    # trained on could come back as a held-out review.
    positions = -(times << _TIE_BITS | (table["key"].to_numpy() % (1 << _TIE_BITS)).astype(np.int64))
    table = table.select(REVIEWS.names).cast(REVIEWS).append_column("position", [positions])
    notes.add(file.name, taken)
    return table.take(np.argsort(positions, kind="stable")[:taken])
