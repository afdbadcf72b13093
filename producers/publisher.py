"""Reviews to Kafka: each written once, in order, and done only when the broker has acknowledged it."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError, KafkaTimeoutError

from producers.packing import Destination, Record, pack
from reviewpulse.errors import InvalidReviewError, ServiceError
from reviewpulse.kafka import Producer, client_config, connect_admin, ensure_topic, explained
from reviewpulse.review import Review
from reviewpulse.settings import Settings
from reviewpulse.wire import Codec

_TUNING = {"compression_type": "lz4", "metrics_enabled": False}
_GUARANTEES = {"enable_idempotence": True, "acks": "all"}
_BATCH_BYTES = 256 * 1024
_DEFAULT_RECORD_BYTES = 1024 * 1024
# kafka-python buffers without limit, so a stalled broker has to hold the sender back here.
_MAX_UNACKNOWLEDGED_BYTES = 16 * 1024 * 1024
_BOOKKEEPING_BYTES = 1000


class Publisher:
    """A connection to the topic, which is created if need be. Threads may share one.

    A record waits up to `linger_ms` for others to share its request.
    """

    def __init__(self, settings: Settings, linger_ms: int = 10) -> None:
        self.settings = settings
        self.codec = Codec(settings.fields)
        ensure_topic(settings).require("WRITE")
        with explained(settings):
            # With the topic's own limit, a record that is too large is refused by us, alone and at once.
            largest = _largest_record(settings)
            sizes = {"max_request_size": largest, "batch_size": min(_BATCH_BYTES, largest // 2)}
            tuning = _TUNING | sizes | {"linger_ms": linger_ms}
            config = tuning | client_config(settings, Producer) | _GUARANTEES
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
    """The reviews that one caller sends. Any method raises ServiceError if one was not acknowledged."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._unacknowledged: deque[tuple[list[Any], int]] = deque()
        self._bytes = 0
        with explained(publisher.settings):
            partitions = len(publisher.producer.partitions_for(publisher.settings.topic))
        self.destination = Destination(partitions, publisher.producer.config["max_request_size"])

    def send(self, reviews: Sequence[Review]) -> dict[int, str]:
        """Start sending `reviews`. Gives the reason for each that is too large, by its place among them."""
        records, refused = pack(self._publisher.codec, reviews, self.destination)
        self.send_packed(records)
        return refused

    def send_packed(self, records: Sequence[Record]) -> None:
        """Start sending `records`, which were packed for `destination`."""
        settings, send = self._publisher.settings, self._publisher.producer.send
        with explained(settings):
            try:
                futures = [send(settings.topic, value, key, partition=at) for (key, value), at in records]
            except (ValueError, KafkaTimeoutError):  # The partition is unknown, or the whole topic.
                raise ServiceError(f"The topic '{settings.topic}' was deleted meanwhile.") from None
        size = sum(len(value) + _BOOKKEEPING_BYTES for (_, value), _ in records)
        self._unacknowledged.append((futures, size))
        self._bytes += size
        self._settle(_MAX_UNACKNOWLEDGED_BYTES)

    def wait(self) -> None:
        """Return once every record sent so far is acknowledged."""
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
