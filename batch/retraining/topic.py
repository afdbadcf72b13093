"""The topic as Spark reads it: which offsets there are, and the reviews in them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from kafka import IsolationLevel, KafkaConsumer, OffsetSpec, TopicPartition
from pyspark import RDD, SparkContext
from pyspark.sql import SparkSession

from batch.retraining.security import java_properties
from batch.spark.exchange import from_block, to_block
from batch.tables import Table, hash_columns, table_of
from reviewpulse.archive import ORIGIN, SCHEMA
from reviewpulse.errors import InvalidReviewError, StaleError, UnavailableError, UsageError
from reviewpulse.kafka import client_config, connect_admin, describe_topic, explained
from reviewpulse.review import FIELDS
from reviewpulse.settings import Settings
from reviewpulse.store.keys import partition_field
from reviewpulse.wire import Codec

_RECORDS_PER_TASK = 250_000
_BATCH_BYTES = 8 << 20
# Spark keeps times in microseconds, and fails on a record that a producer has dated in nanoseconds.
_FAR_MS = 2**63 // 1000
_RECORD = pa.schema(
    {
        "key": pa.binary(),
        "value": pa.binary(),
        "timestamp": pa.int64(),
        "partition": pa.int32(),
        "offset": pa.int64(),
    }
)
_REVIEW = pa.schema([SCHEMA.field(name) for name in FIELDS])

Spans = Mapping[int, range]


@dataclass(frozen=True)
class Extent:
    """The offsets that each partition holds. They stop before any open transaction.

    `far_dated` has the offset of a partition's first record whose time is too great for Spark, if it has one.
    """

    name: str
    id: str
    spans: Spans
    far_dated: Mapping[int, int]

    def field(self, partition: int) -> str:
        return partition_field(self.name, self.id, partition)


def look_at(settings: Settings) -> Extent:
    with explained(settings), connect_admin(settings) as admin:
        if not (topic := describe_topic(admin, settings.topic)):
            raise UsageError(f"Kafka at {settings.kafka} has no topic '{settings.topic}'.")
        topic.require("READ")
        if len(topic.led) < topic.partitions:
            raise UnavailableError(f"A partition of the topic '{topic.name}' has no leader just now.")
        places = [TopicPartition(topic.name, number) for number in sorted(topic.led)]
        starts, stops, far = (
            admin.list_partition_offsets(dict.fromkeys(places, which), IsolationLevel.READ_COMMITTED)
            for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST, _FAR_MS)
        )
        # Offsets carry no topic id.
        if not (again := describe_topic(admin, topic.name)) or again.id != topic.id:
            raise StaleError(f"The topic '{topic.name}' was deleted just now. Run this again.")
    spans = {place.partition: range(starts[place].offset, stops[place].offset) for place in places}
    far_dated = {place.partition: own.offset for place, own in far.items() if own.offset >= 0}
    return Extent(topic.name, topic.id, spans, far_dated)


def read_spans(
    context: SparkContext, settings: Settings, spans: Spans, far_dated: Mapping[int, int]
) -> "RDD[tuple[Table, int]]":
    """Tables of the archive's columns, each with the number of records that were not reviews."""
    odd = {p: span for p, span in spans.items() if far_dated.get(p, span.stop) < span.stop}
    sources = []
    if usual := {partition: span for partition, span in spans.items() if partition not in odd}:
        sources.append(_from_source(context, settings, usual))
    if odd:
        batches = context.parallelize(list(odd.items()), len(odd)).flatMap(lambda own: _poll(settings, *own))
        sources.append(batches.map(partial(_decode, settings.fields)))
    return context.union(sources)


def _from_source(context: SparkContext, settings: Settings, spans: Spans) -> "RDD[tuple[Table, int]]":
    spark = SparkSession(context)
    spark.conf.set("spark.sql.execution.arrow.maxBytesPerBatch", _BATCH_BYTES)
    options = {f"kafka.{name}": value for name, value in java_properties(settings).items()} | {
        "assign": json.dumps({settings.topic: list(spans)}),
        "startingOffsets": json.dumps({settings.topic: {p: span.start for p, span in spans.items()}}),
        "endingOffsets": json.dumps({settings.topic: {p: span.stop for p, span in spans.items()}}),
        "maxRecordsPerPartition": str(_RECORDS_PER_TASK),
        # Spark takes compaction for loss. What retention takes is found by looking at the topic again.
        "failOnDataLoss": "false",
    }
    records = spark.read.format("kafka").options(**options).load()
    columns = records.selectExpr("key", "value", "unix_millis(timestamp)", "partition", "offset")
    blocks = columns.mapInArrow(partial(_blocks, settings.fields), "block binary, refused long")
    return blocks.rdd.map(lambda row: (from_block(row.block), row.refused))


def _poll(settings: Settings, partition: int, span: range) -> Iterator[Any]:
    """The batches that Spark's source would give, for a partition that it can't read."""
    place, config = TopicPartition(settings.topic, partition), client_config(settings, KafkaConsumer)
    with (
        explained(settings),
        KafkaConsumer(**config, isolation_level="read_committed", auto_offset_reset="earliest") as client,
    ):
        client.assign([place])
        client.seek(place, position := span.start)
        while position < span.stop:
            records = [record for record in client.poll(1000).get(place, ()) if record.offset < span.stop]
            yield pa.record_batch([[getattr(r, name) for r in records] for name in _RECORD.names], _RECORD)
            # Unlike `poll`, this raises if the broker has gone.
            if not records and client.end_offsets([place])[place] < span.stop:
                raise StaleError(f"Partition {partition} lost its end while it was read. Run this again.")
            position = client.position(place)


def _blocks(fields: Mapping[str, str], batches: Iterable[Any]) -> Iterator[Any]:
    for table, refused in map(partial(_decode, fields), batches):
        yield pa.record_batch({"block": [to_block(table)], "refused": [refused]})


def _decode(fields: Mapping[str, str], batch: Any) -> tuple[Table, int]:
    decode, reviews, valid = Codec(fields).decode, [], []
    for row, record in enumerate(zip(*(column.to_pylist() for column in batch.columns[:3]), strict=True)):
        with suppress(InvalidReviewError):
            reviews.append(decode(*record))
            valid.append(row)
    table = table_of(reviews, _REVIEW)
    for name, column in zip(ORIGIN, batch.columns[2:], strict=True):
        table = table.append_column(name, column.take(pa.array(valid, pa.int64())))
    table = table.append_column("key", [hash_columns(table, "product_id", "review_id")])
    return table.cast(SCHEMA), len(batch) - len(table)
