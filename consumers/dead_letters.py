"""The dead-letter topic: each record that was not a review, with its bytes, origin and reason."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition, errors

from reviewpulse.errors import UnavailableError
from reviewpulse.kafka import (
    NEVER_EXPIRES,
    Producer,
    TopicInfo,
    client_config,
    describe_topic,
    find_or_create_topic,
)
from reviewpulse.settings import Settings

_LARGEST_VALUE = 1_000_000
_BATCH_BYTES = 64_000
_LARGEST_KEY = 1000
_LONGEST_REASON = 300
_TIMEOUT_SECONDS = 20


class Refusal(NamedTuple):
    record: Any
    reason: str


class DeadLetter(NamedTuple):
    """`size` is that of the original value: None for a null one, and more than `value` has if it was cut."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    reason: str
    key: bytes | None
    value: bytes
    size: int | None

    @property
    def truncated(self) -> bool:
        return len(self.value) < (self.size or 0)


def ensure_dead_letter_topic(admin: Any, settings: Settings) -> None:
    # Compaction by origin keeps a replay from storing the same letters again.
    configs = NEVER_EXPIRES | {"cleanup.policy": "compact"}
    find_or_create_topic(admin, settings.dead_letter_topic, 1, configs).require("WRITE")


class DeadLetterSender:
    def __init__(self, settings: Settings, source: TopicInfo) -> None:
        self._settings = settings
        self._source = source
        self._producer: Any = None
        self._largest = _LARGEST_VALUE

    def send(self, refusals: Sequence[Refusal]) -> None:
        """Returns once Kafka has acknowledged them all."""
        while refusals:
            self._producer = self._producer or self._connect()
            sent = [(refusal, self._send(refusal)) for refusal in refusals]
            refusals = [refusal for refusal, future in sent if not _fitted(future)]
            if refusals:
                # We may lack the right to read the topic's limit, so find it by trying.
                self.close()
                self._largest //= 2
                if not self._largest:
                    raise UnavailableError("The dead-letter topic's max.message.bytes is too small.")

    def _connect(self) -> Any:
        config = client_config(self._settings, Producer) | {
            "max_request_size": 2 * _LARGEST_VALUE,
            "batch_size": min(self._largest, _BATCH_BYTES),
            "max_block_ms": 1000 * _TIMEOUT_SECONDS,
        }
        # An idempotent producer gives up for good on one record that is too large, and repeats do no harm.
        return Producer(**config, acks="all", enable_idempotence=False, allow_auto_create_topics=False)

    def _send(self, refusal: Refusal) -> Any:
        record, value = refusal.record, refusal.record.value
        facts = {
            "reason": refusal.reason[:_LONGEST_REASON],
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "timestamp": record.timestamp,
        }
        if value is not None:
            facts["size"] = len(value)
            if len(value) > self._largest:
                facts["truncated"] = "true"
        headers = [(name, str(fact).encode()) for name, fact in facts.items()]
        if record.key is not None:
            headers.append(("key", record.key[:_LARGEST_KEY]))
        origin = f"{record.topic}/{self._source.id}/{record.partition}/{record.offset}".encode()
        return self._producer.send(
            self._settings.dead_letter_topic,
            key=origin,
            value=(value or b"")[: self._largest],
            headers=headers,
        )

    def close(self) -> None:
        if self._producer:
            self._producer.close(timeout=0)
            self._producer = None


def _fitted(future: Any) -> bool:
    try:
        future.get(_TIMEOUT_SECONDS)
    except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
        return False
    return True


def read_dead_letters(admin: Any, settings: Settings) -> Iterator[DeadLetter]:
    """Every letter that the topic holds now, once per origin."""
    topic = describe_topic(admin, settings.dead_letter_topic)
    if topic is None:
        return
    topic.require("READ")
    partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
    config = client_config(settings, KafkaConsumer) | {"fetch_max_wait_ms": 50}
    with KafkaConsumer(**config, auto_offset_reset="earliest", allow_auto_create_topics=False) as consumer:
        consumer.assign(partitions)
        ends, seen = consumer.end_offsets(partitions), set()
        while any((consumer.position(p, 1000 * _TIMEOUT_SECONDS) or 0) < ends[p] for p in partitions):
            polled = consumer.poll(500)
            if not polled:
                # Raises if Kafka has gone, where polling would wait for ever.
                consumer.end_offsets(partitions)
            for record in (record for records in polled.values() for record in records):
                if record.key not in seen and (letter := _letter(record)):
                    seen.add(record.key)
                    yield letter


def _letter(record: Any) -> DeadLetter | None:
    """None for another program's record."""
    headers = dict(record.headers)
    try:
        return DeadLetter(
            headers["topic"].decode(),
            int(headers["partition"]),
            int(headers["offset"]),
            int(headers["timestamp"]),
            headers["reason"].decode(),
            headers.get("key"),
            record.value or b"",
            int(headers["size"]) if "size" in headers else None,
        )
    except (KeyError, ValueError):
        return None
