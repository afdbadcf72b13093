"""Batches from Kafka. The group decides who reads a partition; the checkpoint in Redis decides from where."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from consumers.watcher import TopicWatcher
from reviewpulse.errors import StaleError
from reviewpulse.kafka import client_config
from reviewpulse.settings import Settings
from reviewpulse.store.writer import Writer

log = logging.getLogger(__name__)

_BATCH_RECORDS = 4096
_BATCH_BYTES = 4 << 20
_FEWEST_POLLED, _MOST_POLLED = 16, 1024
_WAIT_MS = 250
_COMMIT_SECONDS = 1
_CLOSE_MS = 3000
_METADATA_MS = 10_000

_DEFAULTS = {
    "fetch_max_bytes": 8 << 20,
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1000,
    "metadata_max_age_ms": 5000,
    "metrics_enabled": False,
    "partition_assignment_strategy": (CooperativeStickyAssignor,),
}


@dataclass(frozen=True)
class Batch:
    """`spans` has the start and stop offset of every partition that we read, moved or not."""

    records: list[Any]
    spans: dict[int, tuple[int, int]]
    backlog: bool


class Batcher:
    """Gathers a client's polls into batches of a bounded size."""

    def __init__(self, poll: Callable[[int, int], Mapping[Any, list[Any]]]) -> None:
        self._poll = poll
        self._poll_records = _FEWEST_POLLED

    def take(self, wait_ms: int, most: int = _BATCH_RECORDS) -> tuple[list[Any], dict[int, int]]:
        """What has arrived, and the next offset of each partition that it came from."""
        records: list[Any] = []
        reached, size = {}, 0
        while (room := min(most, _BATCH_RECORDS) - len(records)) > 0 and size < _BATCH_BYTES:
            polled = self._poll(0 if records else wait_ms, min(room, self._poll_records))
            if not polled:
                break
            for place, own in polled.items():
                records += own
                size += sum(record.serialized_value_size + record.serialized_key_size for record in own)
                reached[place.partition] = own[-1].offset + 1
        if records:
            # Each poll costs a trip to the client's thread, but huge records can compress to almost nothing.
            fitting = _BATCH_BYTES * len(records) // max(size, 1) // 4
            self._poll_records = min(max(fitting, _FEWEST_POLLED), _MOST_POLLED)
        return records, reached


class _HoldNewPartitions(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's IO thread, where nothing may block. `Feed` does the rest."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        for place in assigned:
            self._consumer.pause(place)
            self._consumer.seek(place, 0)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        """Nothing to finish: two consumers may safely count the same records."""


class Feed:
    def __init__(self, settings: Settings, watcher: TopicWatcher, writer: Writer) -> None:
        self._watcher = watcher
        self._writer = writer
        self._positions: dict[int, int] = {}
        self._committed: Mapping[int, int] = {}
        self._next_commit = 0.0
        self._batcher = Batcher(self._poll)
        self._consumer = KafkaConsumer(
            **_DEFAULTS | client_config(settings, KafkaConsumer),
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
        )
        self._consumer.subscribe([settings.topic], listener=_HoldNewPartitions(self._consumer))
        # kafka-python can lose for good a rejoin that new metadata sets off, so have it before joining.
        self._consumer.bootstrap(_METADATA_MS, refresh=True)

    def take(self, most: int) -> Batch:
        """Whatever has arrived, up to `most` records, after a short wait for the first record."""
        ends = self._watcher.ends().offsets
        self._follow_assignment(ends)
        starts = dict(self._positions)
        records, reached = self._batcher.take(_WAIT_MS if starts else _WAIT_MS // 5, most)
        if early := reached.keys() - starts.keys():
            raise StaleError(f"Partition {min(early)} arrived before its checkpoint was read.")
        self._positions |= reached
        for partition, start in starts.items():
            if self._positions[partition] == start < ends.get(partition, 0):
                self._pass_markers(partition)
        spans = {partition: (start, self._positions[partition]) for partition, start in starts.items()}
        waiting = sum(max(0, ends.get(partition, 0) - stop) for partition, stop in self._positions.items())
        return Batch(records, spans, bool(records) and len(records) + waiting >= _BATCH_RECORDS)

    def _poll(self, wait_ms: int, most: int) -> Mapping[Any, list[Any]]:
        try:
            polled: Mapping[Any, list[Any]] = self._consumer.poll(wait_ms, most)
        except errors.OffsetOutOfRangeError:
            raise StaleError("A partition no longer holds the offset that was to be read next.") from None
        except errors.LogTruncationError:
            # The offsets that were cut off will be reused, and we can't tell from where.
            beginnings = self._watcher.look(OffsetSpec.EARLIEST).offsets
            for partition in self._positions.keys() & beginnings.keys():
                self._writer.rewind(self._watcher.field(partition), beginnings[partition])
            raise StaleError("Kafka lost the end of a partition, so it is read again.") from None
        return polled

    def _pass_markers(self, partition: int) -> None:
        """Transaction markers and aborted records move the client on without giving us a record."""
        place = self._place(partition)
        try:
            position = self._consumer.position(place, timeout_ms=0)
        except (errors.IllegalStateError, KeyError):
            return  # Revoked a moment ago.
        if position is not None and place not in self._consumer.paused():
            self._positions[partition] = max(self._positions[partition], position)

    def _follow_assignment(self, ends: Mapping[int, int]) -> None:
        held = {place.partition for place in self._consumer.paused()}
        reading = {place.partition for place in self._consumer.assignment()} - held
        self._positions = {p: offset for p, offset in self._positions.items() if p in reading}
        if not held & ends.keys():
            return
        # In this order, a checkpoint past the end can only mean that Kafka lost records.
        checkpoints = self._writer.checkpoints()
        ends = self._watcher.look(OffsetSpec.LATEST).offsets
        beginnings = self._watcher.look(OffsetSpec.EARLIEST).offsets
        for partition in held & ends.keys() & beginnings.keys():
            field, beginning = self._watcher.field(partition), beginnings[partition]
            offset = checkpoints.get(field, 0)
            if offset > ends[partition]:
                self._writer.rewind(field, offset := beginning)
            elif offset < beginning and self._writer.skip_lost(field, beginning, self._first_time(partition)):
                log.error(
                    "Kafka no longer holds records that were not counted.", extra={"partition": partition}
                )
            self._resume(partition, max(offset, beginning))
        log.info("Reading.", extra={"offsets": dict(sorted(self._positions.items()))})

    def _resume(self, partition: int, offset: int) -> None:
        try:
            self._consumer.seek(self._place(partition), offset)
            self._consumer.resume(self._place(partition))
        except (ValueError, KeyError):
            return  # Revoked a moment ago.
        self._positions[partition] = offset

    def _first_time(self, partition: int) -> float:
        [found] = self._consumer.offsets_for_times({self._place(partition): 0}).values()
        return min(time.time(), found.timestamp / 1000) if found else time.time()

    def _place(self, partition: int) -> Any:
        return TopicPartition(self._watcher.topic.name, partition)

    def commit(self, counted: Mapping[int, int], *, wait: bool = False) -> None:
        """Tell Kafka what Redis has confirmed. Only lag tools read it, so a failure costs nothing."""
        own = {partition: offset for partition, offset in counted.items() if partition in self._positions}
        offsets = {
            self._place(partition): OffsetAndMetadata(offset, "", -1) for partition, offset in own.items()
        }
        if wait and own:
            try:
                self._consumer.commit(offsets, timeout_ms=_CLOSE_MS)
            except errors.KafkaError as error:
                log.warning(
                    "Could not commit offsets; lag tools may be behind.", extra={"reason": str(error)}
                )
        elif own and own != self._committed and time.monotonic() >= self._next_commit:
            self._committed, self._next_commit = own, time.monotonic() + _COMMIT_SECONDS
            self._consumer.commit_async(offsets, self._after_commit)

    def _after_commit(self, _: Any, response: Any) -> None:
        if isinstance(response, Exception):
            self._committed = {}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=_CLOSE_MS)
