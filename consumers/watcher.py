"""Keeps an eye on the topic as a whole: its id, and where each partition begins and ends."""

import logging
import threading
import time
from dataclasses import dataclass
from typing import Any

from kafka import IsolationLevel, OffsetSpec, TopicPartition, errors

from reviewpulse.errors import ReviewPulseError, StaleError
from reviewpulse.kafka import TopicInfo, describe_topic
from reviewpulse.store.keys import partition_field

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 2
_TIMEOUT_MS = 5000


@dataclass(frozen=True)
class Look:
    """An offset for each of the partitions that had a leader."""

    offsets: dict[int, int]
    partitions: int
    seen_at: float


class TopicWatcher:
    """Looks from a thread of its own, so that one partition without a leader doesn't hold up the rest."""

    def __init__(self, admin: Any, topic: TopicInfo) -> None:
        self._admin = admin
        self.topic = topic
        self._stale: StaleError | None = None
        self._closed = threading.Event()
        self._ends = self.look(OffsetSpec.LATEST)
        threading.Thread(target=self._watch, name="topic-watcher", daemon=True).start()

    def field(self, partition: int) -> str:
        return partition_field(self.topic.name, self.topic.id, partition)

    def ends(self) -> Look:
        """Where the partitions ended a moment ago. Raises StaleError once the topic is deleted or grows."""
        if self._stale:
            raise self._stale
        return self._ends

    def look(self, which: Any) -> Look:
        """The earliest or latest offset of each partition, now."""
        before = self._describe()
        specs = {TopicPartition(before.name, number): which for number in before.led}
        found = self._admin.list_partition_offsets(specs, IsolationLevel.READ_COMMITTED, _TIMEOUT_MS)
        # Offsets carry no topic id, so make sure that they were this topic's.
        self._describe()
        offsets = {place.partition: own.offset for place, own in found.items()}
        return Look(offsets, before.partitions, time.time())

    def _describe(self) -> TopicInfo:
        current = describe_topic(self._admin, self.topic.name)
        if current is None or current.id != self.topic.id:
            raise StaleError(f"The topic '{self.topic.name}' was deleted; a new one is read from its start.")
        if current.partitions > self.topic.partitions:
            raise StaleError(f"The topic '{self.topic.name}' has new partitions.")
        return current

    def _watch(self) -> None:
        while not self._closed.wait(_PERIOD_SECONDS):
            try:
                self._ends = self.look(OffsetSpec.LATEST)
            except StaleError as error:
                self._stale = error
                return
            except (errors.KafkaError, ReviewPulseError, RuntimeError) as error:
                if not self._closed.is_set():
                    log.warning("Can't see where the topic ends.", extra={"reason": str(error)})

    def close(self) -> None:
        self._closed.set()
