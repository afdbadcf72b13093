"""`prepare`: review files to shards of distinct, labelled reviews with their count vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD, Broadcast, SparkContext

from batch.shards import MANIFEST, VOCABULARY, Shard, ShardManifest
from batch.spark.exchange import Notes, each_table, last_rows, shuffle
from batch.spark.reading import Reading, partitions_for
from batch.storage import Input, check_shared, clear_output
from batch.tables import (
    NO_LABEL,
    REVIEWS,
    Table,
    byte_lengths,
    hash_columns,
    is_empty,
    is_held_out,
    is_labelled,
    ratings_of,
    sentiments_of,
    tokens_of,
)
from batch.words import add_counts, commonest, count_words
from models.manifest import FORMAT
from models.parts.lexicon import Lexicon
from reviewpulse.errors import UsageError
from reviewpulse.files import ReadOptions
from reviewpulse.storage import filesystem, open_file

JOB = "prepare"
DROPPED = ("replaced", "deleted", "no_text", "three_stars", "no_label", "duplicate")
# Many people write "Great product!". Two reviews this long are the same only if one is a copy.
_COPY_BYTES = 60
_MOST_PARTITIONS_IN_A_SHARD = 10
_SHARDS_PER_WORD_PARTITION = 8
_KEPT_COLUMNS = [name for name in REVIEWS.names if name != "deleted"]


class NothingToLearnError(UsageError):
    """The reviews were read, but none has both words and a label."""


@dataclass(frozen=True)
class Plan:
    """What is None follows the size of the data."""

    test_share: float
    max_words: int
    min_count: int | None = None
    shards: int | None = None
    keep_three_stars: bool = False
    pairs: bool = False
    split_by: tuple[str, ...] = ("product_id",)


@dataclass(frozen=True)
class Source:
    """`tables` have the columns of REVIEWS and a `position`, and fit in memory in so many `partitions`.

    `report` is called once they have been read, and returns the numbers of rows accepted and rejected.
    """

    names: list[str]
    tables: "RDD[Table]"
    partitions: int
    report: Callable[[], tuple[int, int]]


def min_count_for(reviews: int) -> int:
    """The published 1,000 at 150 million reviews, and 7 at 300,000."""
    return max(2, round(1000 * float((reviews / 150e6) ** 0.8)))


def prepare(
    context: SparkContext, inputs: Sequence[Input], options: ReadOptions, out: str, plan: Plan
) -> ShardManifest:
    """`out` must have passed `check_output`. Its manifest is written last, and says that it is whole."""
    partitions = partitions_for(inputs)
    if plan.shards and plan.shards < (fewest := partitions // _MOST_PARTITIONS_IN_A_SHARD):
        raise UsageError(f"A shard must fit in memory, so this much data needs --shards {fewest} or more.")
    clear_output(out, JOB, [MANIFEST, VOCABULARY, "train/part-*", "test/part-*", "rejected/part-*"])
    reading = Reading(context, inputs, options, f"{out}/rejected")
    names = [PurePosixPath(file.path).name for file in inputs]
    return make_shards(context, Source(names, reading.tables, partitions, reading.report), out, plan)


def make_shards(context: SparkContext, source: Source, out: str, plan: Plan) -> ShardManifest:
    notes, shards = Notes(context), plan.shards or source.partitions
    # Two shuffles: the versions of a review meet in the first, and the copies of a text in the second.
    versions = shuffle(source.tables.map(_with_identity), "key", source.partitions)
    copies = shuffle(each_table(versions, partial(_current, plan, notes)), "key", shards)
    reviews = each_table(copies, partial(_distinct, plan, notes))
    counts = reviews.map(lambda table: count_words(tokens_of(_split(table, "train")), pairs=plan.pairs))
    totals = shuffle(counts, "hash", shards if plan.pairs else shards // _SHARDS_PER_WORD_PARTITION + 1).map(
        add_counts
    )
    totals.count()

    accepted, rejected = source.report()
    tally = notes.total()
    rows = {"read": accepted + rejected, "rejected": rejected}
    rows |= {name: tally[name] for name in (*DROPPED, "train", "test")}
    if not tally["train"]:
        found = ", ".join(f"{name.replace('_', ' ')} {number:,}" for name, number in rows.items() if number)
        raise NothingToLearnError(
            f"No review with text and a rating or category is left to train on: {found}."
        )
    min_count = plan.min_count or min_count_for(tally["train"])
    vocabulary = _vocabulary(totals, min_count, plan.max_words)
    _write(vocabulary, f"{out}/{VOCABULARY}")

    lexicon = context.broadcast(Lexicon(vocabulary["hash"].to_numpy(), pairs=plan.pairs))
    written = [
        shard for pair in each_table(reviews, partial(_save, out, lexicon)).collect() for shard in pair
    ]
    train, test = ([shard for shard in written if shard.file.startswith(name)] for name in ("train", "test"))
    manifest = ShardManifest(
        FORMAT, source.names, rows, plan.test_share, min_count, len(vocabulary), plan.pairs, train, test
    )
    check_shared(out, [shard.file for shard in written])
    with filesystem(out) as files:
        files.pipe_file(f"{out}/{MANIFEST}", msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return manifest


def _with_identity(table: Table) -> Table:
    """Without an id of its own, a review is known by all that it has."""
    keys = hash_columns(table, "product_id", "review_id")
    # An id without a product may be no more than a number within its file.
    unnamed = is_empty(table, "review_id") | is_empty(table, "product_id")
    if unnamed.any():
        keys[unnamed] = hash_columns(table.filter(unnamed), *REVIEWS.names)
    return table.append_column("key", [keys])


def _current(plan: Plan, notes: Notes, partition: int, table: Table) -> Table:
    """The last version of each review, if training can use it, keyed by its content."""
    latest = np.zeros(len(table), np.bool_)
    latest[last_rows(table["key"].to_numpy(), table["position"].to_numpy())] = True
    ratings, lengths = ratings_of(table), byte_lengths(table, "title") + byte_lengths(table, "text")
    faults = {
        "replaced": ~latest,
        "deleted": table["deleted"].to_numpy(),
        "no_text": lengths == 0,
        "three_stars": (ratings == 3) & (not plan.keep_three_stars),
        "no_label": ~is_labelled(table),
    }
    kept, dropped = np.ones(len(table), np.bool_), {}
    for name, faulty in faults.items():
        dropped[name] = int(np.sum(kept & faulty))
        kept &= ~faulty
    notes.add(("current", partition), dropped)
    keys = np.where(lengths < _COPY_BYTES, table["key"].to_numpy(), hash_columns(table, "title", "text"))
    return table.drop_columns("key").append_column("key", [keys]).filter(kept)


def _distinct(plan: Plan, notes: Notes, partition: int, table: Table) -> Table:
    """One review for each text. Sorted by hash, they are in random order, and the same in every run."""
    distinct = table.take(last_rows(table["key"].to_numpy(), table["position"].to_numpy()))
    held_out = is_held_out(distinct, plan.test_share, plan.split_by)
    test = int(held_out.sum())
    counts = {"duplicate": len(table) - len(distinct), "train": len(distinct) - test, "test": test}
    notes.add(("distinct", partition), counts)
    return distinct.select(_KEPT_COLUMNS).append_column("held_out", [held_out])


def _split(table: Table, split: str) -> Table:
    return table.select(_KEPT_COLUMNS).filter(table["held_out"].to_numpy() == (split == "test"))


def _vocabulary(totals: "RDD[Table]", min_count: int, most: int) -> Table:
    common = totals.map(
        lambda table: commonest(table.filter(table["count"].to_numpy() >= min_count), most)
    ).collect()
    if not sum(map(len, common)):
        raise NothingToLearnError(
            f"No word is seen {min_count:,} times in the training split. Lower --min-count."
        )
    return commonest(pa.concat_tables(common), most).select(["word", "count", "hash"])


def _save(out: str, lexicon: "Broadcast[Lexicon]", partition: int, table: Table) -> list[Shard]:
    shards = []
    for split in "train", "test":
        if not len(reviews := _split(table, split)):
            continue
        tokens, labels = tokens_of(reviews), sentiments_of(reviews)
        bags = lexicon.value.bags(tokens.hashes, tokens.review_offsets)
        reviews = reviews.append_column("positive", pa.array(labels == 1, mask=labels == NO_LABEL))
        for name, values in ("words", bags.words), ("counts", bags.counts):
            reviews = reviews.append_column(
                name, pa.ListArray.from_arrays(bags.offsets.astype(np.int32), values)
            )
        file = f"{split}/part-{partition:05}.parquet"
        _write(reviews, f"{out}/{file}")
        shards.append(Shard(file, len(reviews), int(np.sum(labels == 0)), int(np.sum(labels == 1))))
    return shards


def _write(table: Table, path: str) -> None:
    with open_file(path, "wb") as file:
        # Statistics and dictionaries of free text take longer than the rest, and help no reader.
        pq.write_table(
            table,
            file,
            row_group_size=20_000,
            use_dictionary=["product_id", "rating", "category", "counts.list.element"],
            write_statistics=False,
        )
