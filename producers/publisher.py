"""Reviews to Kafka: each written once, in order, and done only when the broker has acknowledged it."""

import struct
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

from kafka import KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError, KafkaError, KafkaTimeoutError, MessageSizeTooLargeError

from reviewpulse.errors import InvalidReviewError, ServiceError
from reviewpulse.kafka import client_config, connect_admin, ensure_topic, explained
from reviewpulse.review import Review
from reviewpulse.settings import Settings
from reviewpulse.wire import Codec

_TUNING = {"linger_ms": 10, "compression_type": "lz4", "metrics_enabled": False}
_GUARANTEES = {"enable_idempotence": True, "acks": "all", "allow_auto_create_topics": False}
_BATCH_BYTES = 256 * 1024
_DEFAULT_RECORD_BYTES = 1024 * 1024
# kafka-python buffers without limit, so a stalled broker has to hold the sender back here.
_MAX_UNACKNOWLEDGED_BYTES = 16 * 1024 * 1024
_BOOKKEEPING_BYTES = 1000


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """Only `close` flushes. If that raised, it would leave the client open and fail again at exit."""
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


class Publisher:
    """A connection to the topic, which is created if need be. Threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.codec = Codec(settings.fields)
        ensure_topic(settings).require("WRITE")
        with explained(settings):
            # With the topic's own limit, a record that is too large is refused here, alone and at once.
            largest = _largest_record(settings)
            sizes = {"max_request_size": largest, "batch_size": min(_BATCH_BYTES, largest // 2)}
            config = _TUNING | sizes | client_config(settings, KafkaProducer) | _GUARANTEES
            self.producer = _Producer(**config)

    def publish(self, reviews: Iterable[Review]) -> None:
        """Send `reviews` and wait for them, as a Delivery does."""
        delivery = Delivery(self)
        for review in reviews:
            delivery.send(review)
        delivery.wait()

    def close(self) -> None:
        """Disconnect. Records that nobody waited for may be dropped."""
        self.producer.close(timeout=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Delivery:
    """The reviews that one caller sends. Either method raises ServiceError if one was not acknowledged."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._unacknowledged: deque[tuple[Any, int]] = deque()
        self._bytes = 0
        with explained(publisher.settings):
            self._partitions = len(publisher.producer.partitions_for(publisher.settings.topic))

    def send(self, review: Review) -> None:
        """Start sending `review`. InvalidReviewError means that it is too large, and others may follow."""
        publisher = self._publisher
        key, value = publisher.codec.encode(review)
        try:
            future = publisher.producer.send(
                publisher.settings.topic, value, key, partition=partition_of(key, self._partitions)
            )
        except MessageSizeTooLargeError:
            raise InvalidReviewError(f"the record's {len(value):,} bytes are more than Kafka takes") from None
        except ValueError:
            raise ServiceError(
                f"The topic '{publisher.settings.topic}' was deleted during publishing."
            ) from None
        except KafkaError:
            with explained(publisher.settings):
                raise
        size = len(key) + len(value) + _BOOKKEEPING_BYTES
        self._unacknowledged.append((future, size))
        self._bytes += size
        if self._bytes > _MAX_UNACKNOWLEDGED_BYTES or self._unacknowledged[0][0].is_done:
            self._settle(_MAX_UNACKNOWLEDGED_BYTES)

    def wait(self) -> None:
        """Return once every review sent so far is acknowledged."""
        self._settle(0)

    def _settle(self, bytes_left: int) -> None:
        """Check the answers that have come, and wait for more until only `bytes_left` have none."""
        queue = self._unacknowledged
        with explained(self._publisher.settings):
            while queue and (self._bytes > bytes_left or queue[0][0].is_done):
                if not queue[0][0].succeeded():
                    queue[0][0].get()
                self._bytes -= queue.popleft()[1]


def _largest_record(settings: Settings) -> int:
    limit = "max.message.bytes"
    with connect_admin(settings) as admin, suppress(AuthorizationError, KeyError):
        described = admin.describe_configs(
            [ConfigResource("topic", settings.topic, [limit])], config_filter="all"
        )
        return int(described["topic"][settings.topic][limit]["value"])
    return _DEFAULT_RECORD_BYTES


def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's default partitioner puts `key`. This murmur2 reads words, so it beats the client's."""
    words = len(key) >> 2
    mixed = 0x9747B28C ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * 0x5BD1E995 & 0xFFFFFFFF
        mixed = (mixed * 0x5BD1E995 ^ (word ^ word >> 24) * 0x5BD1E995) & 0xFFFFFFFF
    if tail := key[words * 4 :]:
        mixed = (mixed ^ int.from_bytes(tail, "little")) * 0x5BD1E995 & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 13) * 0x5BD1E995 & 0xFFFFFFFF
    return int((mixed ^ mixed >> 15) & 0x7FFFFFFF) % partitions
