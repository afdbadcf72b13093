import json
from contextlib import ExitStack, closing

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from reviewpulse.kafka import connect_admin, describe_topic, ensure_topic
from reviewpulse.local import KafkaServer, free_port
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from tests.live import (
    as_bytes,
    assert_exact,
    changed,
    consume_until_idle,
    consuming,
    eventually,
    plain_producer,
    records_in,
    send,
    some_messages,
)  # fmt: skip


def status(settings):
    return Reader(connect(settings.redis), Keys(settings.prefix)).status()


def topic_configs(settings):
    with connect_admin(settings) as admin:
        described = admin.describe_configs([ConfigResource("topic", settings.topic)], config_filter="all")
    return {name: own["value"] for name, own in described["topic"][settings.topic].items()}


def delete_topic(settings):
    with connect_admin(settings) as admin:
        admin.delete_topics([settings.topic])
        eventually(lambda: describe_topic(admin, settings.topic) is None)


def test_our_topic_keeps_everything_and_an_existing_one_is_left_alone(stack):
    consume_until_idle(stack.settings)
    ensure_topic(changed(stack.settings, compact=True))
    wanted = {"retention.ms": "-1", "message.timestamp.type": "LogAppendTime", "cleanup.policy": "delete"}
    assert wanted.items() <= topic_configs(stack.settings).items()


def test_every_codec(stack):
    for seed, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        send(stack.settings, some_messages(100, seed), compression_type=codec, linger_ms=20)
    consume_until_idle(stack.settings)
    assert_exact(stack.settings)


def test_aborted_records_never_count_and_a_closing_marker_ends_the_wait(stack):
    settings = changed(stack.settings, partitions=2)
    ensure_topic(settings)
    with closing(plain_producer(settings, transactional_id=settings.topic)) as producer:
        producer.init_transactions()
        for seed, finish in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
            producer.begin_transaction()
            for message in some_messages(100, seed):
                producer.send(settings.topic, as_bytes(message))
            producer.flush()
            finish()
    eventually(lambda: len(records_in(settings)) == 200)
    with consuming(settings):
        assert_exact(settings)
    consume_until_idle(other := changed(settings, prefix=f"{settings.prefix}-again"))
    assert_exact(other)
    assert {p[:2] for p in Reader(connect(other.redis), Keys(other.prefix)).product_ids()} == {"p0", "p2"}


def test_a_topic_made_again_is_read_from_its_start_and_the_counts_stay(stack):
    settings = stack.settings
    with consuming(settings):
        send(settings, some_messages(200))
        assert_exact(settings, earlier := records_in(settings))
        delete_topic(settings)
        # More than before, so that the old offsets are valid in the new topic too; and edits of old reviews.
        send(settings, some_messages(600, text=lambda _: "It broke at once."))
        assert_exact(settings, earlier + records_in(settings))
        assert status(settings).incomplete_before is None

        # Now a rebuild needs the first topic, which is gone.
        client = connect(settings.redis)
        client.delete(*client.scan_iter(f"{settings.prefix}:*", 10_000))
        assert_exact(settings)
        assert status(settings).incomplete_before


def test_retention_past_the_checkpoint_goes_on_and_marks_the_counts(stack):
    settings = changed(stack.settings, partitions=1)
    send(settings, some_messages(100))
    consume_until_idle(settings)
    send(settings, some_messages(100, seed=1))
    records = records_in(settings)
    with connect_admin(settings) as admin:
        admin.delete_records({TopicPartition(settings.topic, 0): 100})
        consume_until_idle(changed(settings, windows=("all",)))
        assert status(settings).incomplete_before is None

        send(settings, some_messages(100, seed=2))
        admin.delete_records({TopicPartition(settings.topic, 0): 250})
    consume_until_idle(settings)
    kept = records_in(settings)
    assert_exact(settings, records + kept)
    assert status(settings).incomplete_before.timestamp() == pytest.approx(kept[0].timestamp / 1000, abs=1e-3)
    assert "The counts are incomplete" in stack.run("report").stdout
    assert json.loads(stack.run("report", "p0-1", "--json").stdout)["incomplete_before"]


def test_a_consumer_whose_client_stops_fetching_joins_again(stack, monkeypatch):
    """kafka-python can lose a rebalance, and then poll for ever without partitions."""
    for module in ("service", "stats"):
        monkeypatch.setattr(f"consumers.{module}.STUCK_SECONDS", 2)
    with monkeypatch.context() as broken:
        broken.setattr("consumers.feed.Feed._resume", lambda *_: None)
        send(stack.settings, some_messages(100))
        with consuming(stack.settings) as consumer:
            eventually(lambda: consumer.stats.recoveries)
            broken.undo()
            assert_exact(stack.settings)


def test_a_checkpoint_past_the_end_means_reading_the_partition_again(stack):
    """As after Kafka lost the end of its log, and new records took those offsets."""
    send(stack.settings, some_messages(100))
    consume_until_idle(stack.settings)
    send(stack.settings, some_messages(100, seed=1))
    client, checkpoints = connect(stack.settings.redis), f"{stack.settings.prefix}:checkpoints"
    client.hset(checkpoints, mapping=dict.fromkeys(client.hkeys(checkpoints), 1000))
    consume_until_idle(stack.settings)
    assert_exact(stack.settings)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    controllers = {node: free_port() for node in (1, 2, 3)}
    shared = {
        "controller.quorum.voters": ",".join(
            f"{node}@127.0.0.1:{port}" for node, port in controllers.items()
        ),
        "offsets.topic.replication.factor": 3,
        "broker.session.timeout.ms": 4000,
        "broker.heartbeat.interval.ms": 500,
        "log.cleaner.backoff.ms": 200,
    }
    with ExitStack() as running:
        nodes = {}
        for node, port in controllers.items():
            folder = tmp_path_factory.mktemp("node")
            nodes[node] = KafkaServer(folder, free_port(), shared | {"node.id": node}, controller_port=port)
            running.callback(nodes[node].start(wait=False).kill)
        for server in nodes.values():
            server.wait_until_ready()
        yield nodes


def on_cluster(settings, nodes):
    return changed(settings, kafka=",".join(server.address for server in nodes.values()))


def test_a_rebuild_from_a_compacted_topic(stack, cluster):
    settings = changed(on_cluster(stack.settings, cluster), compact=True, partitions=1)
    ensure_topic(settings)
    with connect_admin(settings) as admin:
        eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
        admin.alter_configs([ConfigResource("topic", settings.topic, eager)])

    def publish(messages):
        for message in messages:
            key = f"{message['product_id']}/{message['review_id']}".encode()
            producer.send(settings.topic, None if "deleted" in message else as_bytes(message), key)
        producer.flush()

    messages, numbers = some_messages(500), iter(range(10_000))
    with closing(plain_producer(settings)) as producer:
        publish(messages)
        # Only closed segments are cleaned, and only a later record closes one.
        closer = {"product_id": "other", "deleted": True}
        eventually(
            lambda: publish([closer | {"review_id": next(numbers)}]) or len(records_in(settings)) < 480
        )
    records = records_in(settings)
    assert any(record.value is None and not record.key.startswith(b"other") for record in records)
    consume_until_idle(settings)
    assert_exact(
        settings,
        [r._replace(offset=n, value=as_bytes(m)) for n, m in enumerate(messages) for r in records[:1]],
    )
    assert status(settings).incomplete_before is None


def test_losing_a_leader_of_three_brokers(stack, cluster):
    settings = on_cluster(stack.settings, cluster)
    with consuming(settings):
        send(settings, some_messages(500))
        with connect_admin(settings) as admin:
            [topic] = admin.describe_topics([settings.topic])
        assert {len(partition["replica_nodes"]) for partition in topic["partitions"]} == {3}
        with closing(plain_producer(settings)) as producer:
            sent = []
            for number, message in enumerate(some_messages(2000, seed=1)):
                sent.append(producer.send(settings.topic, as_bytes(message)))
                if number == 1000:
                    sent[-1].get(60)
                    cluster[topic["partitions"][0]["leader_id"]].kill()
            for future in sent:
                future.get(120)
        assert_exact(settings)
