"""Helpers for tests that run a consumer against real Kafka and Redis."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache

from kafka import KafkaConsumer, TopicPartition

from consumers.service import Consumer
from models.loading import load_model
from models.serving import Served
from reviewpulse.errors import ServiceError
from reviewpulse.kafka import Producer, client_config, connect_admin, describe_topic, ensure_topic, explained
from reviewpulse.review import Review
from reviewpulse.store import connection
from tests.recount import assert_dashboard_view, assert_reports, score_rows

PATIENCE_SECONDS = 120
_SENTENCES = [
    "I love it.", "Works perfectly and looks great.", "Excellent value for the price.", "Shipping was fast.",
    "The battery died after a week.", "Terrible quality, it broke at once.", "Support never answered me.",
    "Far too small.", "I bought it in March.", "Das Gerät ist leider nach zwei Tagen kaputt gegangen.",
]  # fmt: skip


@cache
def shipped_model():
    return load_model("fast")


def some_text(chance):
    return " ".join(chance.choices(_SENTENCES, k=chance.randrange(4)))


def some_messages(count, seed=0, products=12, text=some_text):
    """New reviews of all ages, with edits, deletions and duplicates of earlier ones among them."""
    chance, now, messages = random.Random(seed), datetime.now(UTC), []
    for number in range(count):
        ids = {"product_id": f"p{seed}-{int(products ** chance.random())}", "review_id": f"r{number}"}
        kind = chance.random() if messages else 1
        if kind < 0.2:
            earlier = chance.choice(messages)
            ids = {name: earlier[name] for name in ids}
        if kind < 0.05:
            messages.append(earlier)
        elif kind < 0.1:
            messages.append(ids | {"deleted": True})
        else:
            moment = now - timedelta(hours=20_000 ** chance.random() - 10)
            timestamp = None if chance.random() < 0.02 else moment.isoformat()
            messages.append(
                ids | {"text": text(chance), "timestamp": timestamp, "rating": chance.randint(1, 5)}
            )
    return messages


def plain_producer(settings, **options):
    return Producer(**client_config(settings, Producer) | options)


def send(settings, messages, **options):
    """As another company's producer would: no key, so a review's records land in any partition."""
    ensure_topic(settings)
    with closing(plain_producer(settings, **options)) as producer:
        for future in [producer.send(settings.topic, as_bytes(message)) for message in messages]:
            future.get(PATIENCE_SECONDS)


def as_bytes(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


@contextmanager
def reading(settings, topic=None):
    """A plain client on every partition, and where those end."""
    config = client_config(settings, KafkaConsumer) | {"fetch_max_wait_ms": 50, "max_poll_records": 10_000}
    with KafkaConsumer(**config, auto_offset_reset="earliest", isolation_level="read_committed") as client:
        topic = topic or settings.topic
        client.assign([TopicPartition(topic, partition) for partition in client.partitions_for_topic(topic)])
        yield client, client.end_offsets(list(client.assignment()))


def records_in(settings, topic=None, after=None):
    records = []
    with reading(settings, topic) as (client, ends):
        for place in ends:
            if after and place.partition in after:
                client.seek(place, after[place.partition] + 1)
        while any(client.position(place) < end for place, end in ends.items()):
            records += [record for own in client.poll(200).values() for record in own]
    return records


def last_reviews(records):
    """The design's rule, for records that are either from `some_messages` or not JSON at all."""
    last = {}
    for record in sorted(records, key=lambda record: (record.timestamp, record.partition, record.offset)):
        try:
            message = json.loads(record.value)
        except ValueError:
            continue
        last[message["product_id"], message["review_id"]] = message
    return [
        Review(
            *ids, m["text"], timestamp=m["timestamp"] and _milliseconds(m["timestamp"]), rating=m["rating"]
        )
        for ids, m in last.items()
        if not m.get("deleted")
    ]


def _milliseconds(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


def eventually(condition, seconds=PATIENCE_SECONDS):
    """The first true result of `condition`. A failed assertion or a lost service counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = condition()
            assert result, f"{condition} never came true"
        except (AssertionError, ServiceError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
        else:
            return result


def wait_until_counted(settings, seconds=PATIENCE_SECONDS):
    def is_counted():
        with explained(settings), connect_admin(settings) as admin, reading(settings) as (_, ends):
            topic = describe_topic(admin, settings.topic)
        with connection.explained(settings.redis), closing(connection.connect(settings.redis)) as client:

            def is_idle():
                fields = [f"{topic.name}/{topic.id}/{place.partition}" for place in ends]
                offsets = [
                    int(offset or 0) for offset in client.hmget(f"{settings.prefix}:checkpoints", fields)
                ]
                assert offsets == list(ends.values())
                return not client.zcount(f"{settings.prefix}:due", "-inf", time.time())

            return eventually(is_idle, seconds)

    eventually(is_counted)


def assert_exact(settings, records=None, model=None):
    """Wait for the consumers, then compare all that Redis holds with a recount of the topic."""
    reviews = last_reviews(records_in(settings) if records is None else records)
    rows = score_rows(model or shipped_model(), reviews)
    assert rows
    wait_until_counted(settings)
    with closing(connection.connect(settings.redis)) as client:
        now = datetime.now(UTC)
        assert_reports(client, settings.prefix, rows, now, days=[(now - timedelta(days=9)).date()])
        assert_dashboard_view(client, settings.prefix, rows, now)


@contextmanager
def consuming(settings, served=None, **options):
    """A consumer in a thread of this process, which spares each test the start-up of a new one."""
    consumer = Consumer(settings, served or Served(shipped_model()), stop=threading.Event(), **options)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(consumer.run)
        try:
            yield consumer
        finally:
            consumer.stop.set()
        running.result()


def consume_until_idle(settings):
    consumer = Consumer(settings, Served(shipped_model()), until_idle=True)
    timer = threading.Timer(PATIENCE_SECONDS, consumer.stop.set)
    timer.start()
    try:
        consumer.run()
    finally:
        timer.cancel()
    assert not consumer.stop.is_set(), "it never became idle"
    return consumer.stats


def changed(settings, **values):
    return settings.model_copy(update=values)
