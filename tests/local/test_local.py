import signal
import socket
import subprocess
import time

import pytest
import redis
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from reviewpulse.local import free_port
from tests.local.processes import descendants, listening_hosts, survivors


def local_command(kafka_port=None, redis_port=None):
    ports = ["--kafka-port", kafka_port or free_port(), "--redis-port", redis_port or free_port()]
    return "local", "--data-dir", "my dätä", *ports


def addresses(process):
    ready, _, kafka_address, _, redis_url = process.stdout.readline().split()
    assert ready == "ready:"
    return kafka_address, redis_url


def test_data_survives_on_other_ports_and_no_process_outlives_its_parent(cli):
    first = cli.start(*local_command())
    kafka_address, redis_url = addresses(first)
    started = descendants(first)
    assert listening_hosts(started) == {"127.0.0.1"}
    with KafkaProducer(bootstrap_servers=kafka_address) as producer:
        producer.send("kept", b"record").get(60)
    with redis.from_url(redis_url) as client:
        client.set("kept", "value")
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}

    rival = cli.run(*local_command(), check=False)
    assert rival.returncode == 1
    assert "Another Redis is using" in rival.stderr

    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 0
    assert survivors(started) == []

    second = cli.start(*local_command())
    kafka_address, redis_url = addresses(second)
    started = descendants(second)
    with KafkaConsumer(
        bootstrap_servers=kafka_address, auto_offset_reset="earliest", consumer_timeout_ms=60_000
    ) as consumer:
        consumer.assign([TopicPartition("kept", 0)])
        assert next(consumer).value == b"record"
    with redis.from_url(redis_url) as client:
        assert client.get("kept") == b"value"

    second.kill()
    assert survivors(started, seconds=60) == []


def test_sigterm_during_the_start_leaves_nothing(cli):
    process = cli.start(*local_command())
    while process.poll() is None and not (cli.folder / "my dätä/kafka/server.log").exists():
        time.sleep(0.02)
    started = descendants(process)
    process.terminate()
    process.wait(60)
    assert started
    assert survivors(started, seconds=60) == []


def test_when_one_server_dies_the_other_is_stopped(cli):
    process = cli.start(*local_command(), stderr=subprocess.PIPE)
    addresses(process)
    started = descendants(process)
    next(each for each in started if each.name() == "redis-server").kill()
    assert "Error: Redis stopped" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert survivors(started) == []


def test_a_failed_start_shows_the_reason_and_frees_the_other_port(cli):
    records = cli.folder / "my dätä/kafka/records"
    records.mkdir(parents=True)
    (records.parent / "server.lock").touch()
    (records / "meta.properties").write_text("version=damaged\n")
    redis_port = free_port()
    result = cli.run(*local_command(redis_port=redis_port), check=False)
    assert result.returncode == 1
    assert "Error: Kafka stopped" in result.stderr
    assert "meta.properties" in result.stderr
    socket.create_server(("127.0.0.1", redis_port)).close()


@pytest.mark.parametrize("server", ["Kafka", "Redis"])
def test_a_taken_port_is_named_before_anything_is_fetched(cli, server):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        command = local_command(**{f"{server.lower()}_port": port})
        result = cli.run(*command, check=False, env={"REVIEWPULSE_CACHE": "cache"})
    assert result.returncode == 1
    assert f"Error: {server} can't listen on port {port}" in result.stderr
    assert list(cli.folder.iterdir()) == []


def test_a_folder_of_other_files_is_left_alone(cli):
    theirs = cli.folder / "my dätä/redis/redis.conf"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    result = cli.run(*local_command(), check=False)
    assert "holds other files" in result.stderr
    assert theirs.read_text() == "theirs"


def test_a_failed_fetch_is_explained_and_not_taken_for_a_whole_one(cli):
    (cli.folder / "empty-channel").mkdir()
    env = {"REVIEWPULSE_CACHE": "cache", "REVIEWPULSE_CONDA_CHANNEL": (cli.folder / "empty-channel").as_uri()}
    for _ in range(2):
        result = cli.run(*local_command(), check=False, env=env)
        assert result.returncode == 1
        assert "Error: Can't fetch Redis" in result.stderr
        assert "Traceback" not in result.stderr
