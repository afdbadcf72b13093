"""Reviews to Kafka: each written once, in order, and done only when the broker has acknowledged it."""

import struct
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError, MessageSizeTooLargeError

from reviewpulse.errors import InvalidReviewError, ServiceError
from reviewpulse.kafka import Producer, client_config, connect_admin, ensure_topic, explained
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
            config = _TUNING | sizes | client_config(settings, Producer) | _GUARANTEES
            self.producer = Producer(**config)

    def publish(self, reviews: Sequence[Review]) -> None:
        """Send `reviews`, and return once all are acknowledged.

        InvalidReviewError means that one was too large and the others went through.
        """
        delivery = Delivery(self)
        refused = delivery.send(reviews)
        delivery.wait()
        for place, reason in refused.items():
            raise InvalidReviewError(f"review {place + 1}: {reason}")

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
        self._unacknowledged: deque[tuple[list[Any], int]] = deque()
        self._bytes = 0
        with explained(publisher.settings):
            self._partitions = len(publisher.producer.partitions_for(publisher.settings.topic))

    def send(self, reviews: Sequence[Review]) -> dict[int, str]:
        """Start sending `reviews`. Gives the reason for each that is too large, by its place among them."""
        settings, send = self._publisher.settings, self._publisher.producer.send
        records = list(map(self._publisher.codec.encode, reviews))
        partitions = [partition_of(key, self._partitions) for key, _ in records]
        futures, refused = [], {}
        with explained(settings):
            for place, (key, value) in enumerate(records):
                try:
                    futures.append(send(settings.topic, value, key, partition=partitions[place]))
                except MessageSizeTooLargeError:
                    refused[place] = f"the record's {len(value):,} bytes are more than the topic takes"
                except ValueError:
                    raise ServiceError(f"The topic '{settings.topic}' was deleted meanwhile.") from None
        size = sum(len(value) + _BOOKKEEPING_BYTES for _, value in records)
        self._unacknowledged.append((futures, size))
        self._bytes += size
        self._settle(_MAX_UNACKNOWLEDGED_BYTES)
        return refused

    def wait(self) -> None:
        """Return once every review sent so far is acknowledged."""
        self._settle(0)

    def _settle(self, bytes_left: int) -> None:
        """Check the answers that have come, and wait for more until only `bytes_left` have none."""
        queue = self._unacknowledged
        with explained(self._publisher.settings):
            while queue and (self._bytes > bytes_left or all(future.is_done for future in queue[0][0])):
                futures, size = queue[0]
                for future in futures:
                    if not future.succeeded():
                        future.get()
                queue.popleft()
                self._bytes -= size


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
