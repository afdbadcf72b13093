"""Shows how a topic would be understood, and checks every right that `consume` needs. Writes nothing."""

import time
from datetime import UTC, datetime
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from models.loading import load_model
from models.scores import SENTIMENTS, Model
from reviewpulse import kafka
from reviewpulse.errors import InvalidReviewError, ServiceError, UsageError
from reviewpulse.settings import Settings
from reviewpulse.store import connection
from reviewpulse.store.keys import Keys
from reviewpulse.store.writer import Writer
from reviewpulse.terminal import printable
from reviewpulse.wire import Codec

_SHOWN = 5
_WAIT_SECONDS = 5


def dry_run(settings: Settings) -> None:
    with connection.explained(settings.redis):
        Writer(connection.connect(settings.redis), Keys(settings.prefix)).check()
    print(f"Redis: ready for the keys {settings.prefix}:*")
    with kafka.explained(settings), kafka.connect_admin(settings) as admin:
        topic = _check_topic(admin, settings.topic, "READ")
        _check_topic(admin, settings.dead_letter_topic, "WRITE")
        kafka.require_group(admin, settings.group)
        print(f"Kafka: may join the group '{settings.group}'")
        records = _first_records(settings, topic) if topic else []
    if not records:
        print("\nThe topic has no records yet.")
        return
    codec, model = Codec(settings.fields), load_model(settings.model)
    if not sum(_show(record, codec, model) for record in records):
        raise UsageError(
            "None of these records is a review. Say where their fields are, as in --field text=body."
        )


def _check_topic(admin: Any, name: str, right: str) -> kafka.TopicInfo | None:
    if topic := kafka.describe_topic(admin, name):
        topic.require(right)
        print(f"Kafka: may {right.lower()} the topic '{name}'")
        return topic
    try:
        admin.create_topics([name], validate_only=True)
    except errors.AuthorizationError:
        raise ServiceError(kafka.NO_RIGHT_TO_CREATE.format(name)) from None
    print(f"Kafka: would create the topic '{name}'")
    return None


def _first_records(settings: Settings, topic: kafka.TopicInfo) -> list[Any]:
    places = [TopicPartition(topic.name, partition) for partition in topic.led]
    config = kafka.client_config(settings, KafkaConsumer) | {"fetch_max_wait_ms": 50, "max_poll_records": 1}
    records: list[Any] = []
    with KafkaConsumer(
        **config,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        allow_auto_create_topics=False,
    ) as consumer:
        consumer.assign(places)
        ends, deadline = consumer.end_offsets(places), time.monotonic() + _WAIT_SECONDS
        while len(records) < _SHOWN and time.monotonic() < deadline:
            records += [record for own in consumer.poll(200).values() for record in own]
            if all((consumer.position(place, 1000) or 0) >= ends[place] for place in places):
                break
    return records


def _show(record: Any, codec: Codec, model: Model) -> bool:
    """True if the record is a review."""
    print(f"\nPartition {record.partition}, offset {record.offset}")
    try:
        review = codec.decode(record.key, record.value, record.timestamp)
    except InvalidReviewError as error:
        _print_fields({"dead letter": error, "value": (record.value or b"").decode(errors="replace")})
        return False
    fields: dict[str, object] = {"product_id": review.product_id, "review_id": review.review_id}
    if review.deleted:
        _print_fields(fields | {"deleted": "true"})
        return True
    moment = "undated" if review.timestamp is None else datetime.fromtimestamp(review.timestamp / 1000, UTC)
    fields |= {"timestamp": moment, "title": review.title, "text": review.text, "rating": review.rating}
    fields |= {"category": review.category, "product_name": review.product_name}
    _print_fields(fields | {"counts as": SENTIMENTS[model.score([review]).sentiment[0]]})
    return True


def _print_fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        print(f"  {name:<13} {printable(str(value), 200) if value else '(none)'}")
