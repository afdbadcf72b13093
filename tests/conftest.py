"""Fixtures for every test. Imports stay light, and a service starts only when a test asks for it."""

import os
import time
from contextlib import closing
from functools import cache

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import HealthCheck, settings

from tests.stack import Cli, Stack, developer_variables

KAFKA_IMAGE = "confluentinc/cp-kafka:7.9.0"
REDIS_IMAGE = "redis:8"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-docker", action="store_true", help="Use the local services even if Docker runs.")


def pytest_configure():
    for name in developer_variables():
        del os.environ[name]


def pytest_runtest_protocol(item, nextitem):
    """Windows move on the hour, which voids a comparison with a recount. Only then is a failure run again."""
    place = {"nodeid": item.nodeid, "location": item.location}
    item.ihook.pytest_runtest_logstart(**place)
    hour = time.time() // 3600
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if time.time() // 3600 != hour and any(report.failed for report in reports):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(**place)
    return True


@cache
def _use_docker(config):
    import docker

    if config.getoption("--no-docker"):
        return False
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@pytest.fixture(scope="session")
def kafka_address(pytestconfig, tmp_path_factory):
    if _use_docker(pytestconfig):
        from testcontainers.community.kafka import KafkaContainer

        kafka = KafkaContainer(KAFKA_IMAGE).with_kraft()
        kafka.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        kafka.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with kafka:
            yield kafka.get_bootstrap_server()
    else:
        from reviewpulse.local import KafkaServer, free_port

        server = KafkaServer(tmp_path_factory.mktemp("kafka"), free_port()).start()
        yield server.address
        server.kill()


@pytest.fixture(scope="session")
def redis_url(pytestconfig, tmp_path_factory):
    if _use_docker(pytestconfig):
        from testcontainers.community.redis import RedisContainer

        with RedisContainer(REDIS_IMAGE) as redis:
            yield f"redis://{redis.get_container_host_ip()}:{redis.get_exposed_port(redis.port)}"
    else:
        from reviewpulse.local import RedisServer, free_port

        with RedisServer(tmp_path_factory.mktemp("redis"), free_port()) as server:
            yield server.url


@pytest.fixture
def cli(tmp_path):
    """Runs commands that need no services: `cli("score", ...)`, the same as `cli.run(...)`."""
    with closing(Cli(tmp_path)) as commands:
        yield commands


@pytest.fixture
def stack(tmp_path, kafka_address, redis_url):
    with closing(Stack(tmp_path, kafka_address, redis_url)) as commands:
        yield commands
