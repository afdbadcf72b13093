"""The topic as Spark reads it: which offsets there are, and the reviews in them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from kafka import IsolationLevel, OffsetSpec, TopicPartition
from pyspark import RDD, SparkContext
from pyspark.sql import SparkSession

from batch.retraining.security import java_properties
from batch.spark.exchange import from_block, to_block
from batch.tables import Table, hash_columns, table_of
from reviewpulse.archive import ORIGIN, SCHEMA
from reviewpulse.errors import InvalidReviewError, StaleError, UnavailableError, UsageError
from reviewpulse.kafka import connect_admin, describe_topic, explained
from reviewpulse.review import FIELDS
from reviewpulse.settings import Settings
from reviewpulse.store.keys import partition_field
from reviewpulse.wire import Codec

_RECORDS_PER_TASK = 250_000
_BATCH_BYTES = 8 << 20
_REVIEW = pa.schema([SCHEMA.field(name) for name in FIELDS])

Spans = Mapping[int, range]


@dataclass(frozen=True)
class Extent:
    """The offsets that each partition holds. They stop before any open transaction."""

    name: str
    id: str
    spans: Spans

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
        starts, stops = (
            admin.list_partition_offsets(dict.fromkeys(places, which), IsolationLevel.READ_COMMITTED)
            for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        # Offsets carry no topic id.
        if not (again := describe_topic(admin, topic.name)) or again.id != topic.id:
            raise StaleError(f"The topic '{topic.name}' was deleted just now. Run this again.")
    spans = {place.partition: range(starts[place].offset, stops[place].offset) for place in places}
    return Extent(topic.name, topic.id, spans)


def read_spans(context: SparkContext, settings: Settings, spans: Spans) -> "RDD[tuple[Table, int]]":
    """Tables of the archive's columns, each with the number of records that were not reviews."""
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
    blocks = columns.mapInArrow(partial(_decode, settings.fields), "block binary, refused long")
    return blocks.rdd.map(lambda row: (from_block(row.block), row.refused))


def _decode(fields: Mapping[str, str], batches: Iterable[Any]) -> Iterator[Any]:
    decode = Codec(fields).decode
    for batch in batches:
        reviews, valid = [], []
        for row, record in enumerate(zip(*(column.to_pylist() for column in batch.columns[:3]), strict=True)):
            try:
                reviews.append(decode(*record))
            except InvalidReviewError:
                continue
            valid.append(row)
        table = table_of(reviews, _REVIEW)
        for name, column in zip(ORIGIN, batch.columns[2:], strict=True):
            table = table.append_column(name, column.take(pa.array(valid, pa.int64())))
        table = table.append_column("key", [hash_columns(table, "product_id", "review_id")]).cast(SCHEMA)
        yield pa.record_batch({"block": [to_block(table)], "refused": [len(batch) - len(table)]})
