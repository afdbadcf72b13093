"""`publish` and the publisher, against real Kafka."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import KafkaConsumer, TopicPartition
from kafka.partitioner.default import murmur2

from producers.distinct import DistinctCount
from producers.packing import partitions_of
from producers.publisher import Delivery, Publisher
from reviewpulse.errors import InvalidReviewError, ServiceError
from reviewpulse.kafka import connect_admin, describe_topic, ensure_topic, find_or_create_topic
from reviewpulse.local import free_port
from reviewpulse.review import Review
from tests.live import eventually

MESSAGE = '{"product_id": "p", "review_id": "r", "text": "Good"}'


def records(settings, at_least=0):
    """Everything in the topic, once it has `at_least` records."""
    partitions = [TopicPartition(settings.topic, n) for n in range(ensure_topic(settings).partitions)]
    config = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000, "fetch_max_wait_ms": 20}
    with closing(KafkaConsumer(bootstrap_servers=settings.kafka, **config)) as consumer:
        consumer.assign(partitions)
        return [next(consumer) for _ in range(max(at_least, sum(consumer.end_offsets(partitions).values())))]


def test_an_export_goes_through_but_for_its_bad_rows(stack):
    (stack.folder / "export.csv").write_text(
        "Product ID,Review ID,Review Content,Review Status,Email,Date\n"
        "a/b,1,Lovely,Published,ann@example.com,2025-03-14\n"
        "a/b,1,Broke after all,Published,ann@example.com,\n"
        ",2,No product,Published,bo@example.com,\n"
        "c,3,Buy pills,Rejected,cy@example.com,\n"
    )
    result = stack.run("publish", "export.csv", check=False)

    assert (result.returncode, result.stdout) == (3, "")
    assert "export.csv, line 4: product_id is missing" in result.stderr
    assert f"Read 4 rows and published 3 to '{stack.settings.topic}': 2 distinct reviews" in result.stderr
    assert "Sent 1 deletion " in result.stderr
    assert "example.com" not in result.stderr
    assert [(r.key, json.loads(r.value)) for r in sorted(records(stack.settings), key=lambda r: r.key)] == [
        (b"a%2Fb/1", {"product_id": "a/b", "review_id": "1", "text": "Lovely", "timestamp": 1741910400000}),
        (b"a%2Fb/1", {"product_id": "a/b", "review_id": "1", "text": "Broke after all", "timestamp": None}),
        (b"c/3", {"product_id": "c", "review_id": "3", "deleted": True}),
    ]


def test_flags_and_stdin(stack):
    flags = ["--column", "text=Meinung", "--product", "mug", "--date-order", "dmy", "--field", "text=a.b"]
    stack.run("publish", "-", *flags, input="Meinung;Date\nLovely;01/02/2025\n")
    [record] = records(stack.settings)
    message = json.loads(record.value)
    assert (message["product_id"], message["a"], message["timestamp"]) == (
        "mug",
        {"b": "Lovely"},
        1738368000000,
    )


@pytest.fixture
def piped(stack):
    """A running `publish -` that has passed one message on, and the process that it sends from."""
    ensure_topic(stack.settings)
    options = {"delivery_timeout_ms": 10_000, "request_timeout_ms": 9000, "max_block_ms": 10_000}
    impatient = {"REVIEWPULSE_KAFKA_OPTIONS": json.dumps(options)}
    publish = stack.start("publish", "-", stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=impatient)
    print(MESSAGE, file=publish.stdin, flush=True)
    assert records(stack.settings, at_least=1)[0].key == b"p/r"
    [sender] = psutil.Process(publish.pid).children()
    return publish, sender


def test_messages_on_a_pipe_are_sent_as_they_come(piped):
    publish, _ = piped
    publish.communicate(timeout=60)
    assert publish.returncode == 0


def test_a_killed_sender_is_a_failure(piped):
    publish, sender = piped
    sender.kill()
    _, errors = publish.communicate(MESSAGE, timeout=60)
    assert publish.returncode == 1
    assert errors.endswith("Error: The process that sends to Kafka died. Publish the files again.\n")


def test_the_sender_ends_with_its_parent(piped):
    publish, _ = piped
    publish.kill()
    # The sender shares these pipes, so they close only when it has ended too.
    assert "Traceback" not in publish.communicate(timeout=60)[1]


def test_a_topic_deleted_meanwhile_is_a_failure_and_stays_deleted(stack, piped):
    publish, _ = piped
    with connect_admin(stack.settings) as admin:
        admin.delete_topics([stack.settings.topic])
        eventually(lambda: not describe_topic(admin, stack.settings.topic))
    _, errors = publish.communicate(f"{MESSAGE}\n" * 3000, timeout=120)
    assert publish.returncode == 1
    assert "Kafka at" in errors or "was deleted" in errors
    assert "Traceback" not in errors
    with connect_admin(stack.settings) as admin:
        assert not describe_topic(admin, stack.settings.topic)


def test_a_record_too_large_for_the_topic_is_a_bad_row(stack):
    with connect_admin(stack.settings) as admin:
        find_or_create_topic(admin, stack.settings.topic, 1, {"max.message.bytes": "5000"})
    rows = "".join(f"p,{n},{'word ' * (2000 if n == 100 else 100)}\n" for n in range(200))
    result = stack.run("publish", "-", input="product_id,review_id,text\n" + rows, check=False)
    assert result.returncode == 3
    assert "stdin, line 102: the record's" in result.stderr
    assert [r.key.decode() for r in records(stack.settings)] == [f"p/{n}" for n in range(200) if n != 100]


def test_every_size_near_the_limit_is_sent_or_refused_alone(stack):
    with connect_admin(stack.settings) as admin:
        find_or_create_topic(admin, stack.settings.topic, 1, {"max.message.bytes": "5000"})
    with Publisher(stack.settings) as publisher, pytest.raises(InvalidReviewError, match="review 44: "):
        publisher.publish([Review("p", "r", "a" * size) for size in range(4794, 5000)])
    assert len(records(stack.settings)) == 43


def test_nothing_usable_is_a_failure_and_the_report_is_capped(stack):
    result = stack.run("publish", "-", input="product,text\n" + ",Good\n" * 500, check=False)
    assert result.returncode == 1
    assert "450 more rows: product_id is missing" in result.stderr
    assert result.stderr.endswith("Error: No reviews were found: 500 rows refused.\n")


def test_no_broker_is_a_sentence(cli):
    address = f"127.0.0.1:{free_port()}"
    impatient = {"REVIEWPULSE_KAFKA_OPTIONS__BOOTSTRAP_TIMEOUT_MS": 300}
    result = cli(
        "publish", "-", "--kafka", address, input="product,text\np,Good\n", env=impatient, check=False
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: Can't reach Kafka at {address}")


def test_threads_share_a_publisher_and_each_review_keeps_its_order(stack):
    def edits(product):
        return [Review(product, f"r{n % 50}", str(n)) for n in range(2000)]

    with Publisher(stack.settings) as publisher, ThreadPoolExecutor(3) as pool:
        list(pool.map(publisher.publish, map(edits, "abc")))
    versions = {}
    for record in records(stack.settings):
        assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % stack.settings.partitions
        versions.setdefault(record.key, []).append(int(json.loads(record.value)["text"]))
    assert versions == {f"{p}/r{n}".encode(): list(range(n, 2000, 50)) for p in "abc" for n in range(50)}


def test_a_broker_that_stops_acknowledging_holds_the_sender_back_and_fails_it(stack):
    options = {"delivery_timeout_ms": 2000, "request_timeout_ms": 1000, "max_block_ms": 10_000}
    settings = stack.settings.model_copy(update={"kafka_options": options})
    with Publisher(settings) as publisher:
        publisher.publish([Review("p", "first")])
        delivery = Delivery(publisher)
        with connect_admin(stack.settings) as admin:
            admin.delete_topics([settings.topic])
        with pytest.raises(ServiceError):
            for sent in range(100_000):
                delivery.send([Review("p", str(sent), "word " * 20_000)])
        assert sent < 1000


@given(st.lists(st.binary(max_size=40)), st.integers(1, 1000))
def test_keys_go_where_kafka_would_put_them(keys, partitions):
    assert partitions_of(keys, partitions) == [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]


@pytest.mark.parametrize("things", [0, 2000, 50_000])
def test_the_distinct_count_is_exact_up_to_its_capacity_and_close_beyond(things):
    distinct = DistinctCount(capacity=2000)
    for n in range(2 * things):
        distinct.add((n % things, 0))
    assert distinct.count() == pytest.approx(things, rel=0 if things <= 2000 else 0.1)
    assert distinct.exact == (things <= 2000)
