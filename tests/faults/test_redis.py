from contextlib import ExitStack

import pytest

from reviewpulse.errors import ServiceError
from reviewpulse.local import RedisServer, free_port
from reviewpulse.store.connection import connect
from tests.live import assert_exact, changed, consume_until_idle, consuming, eventually, send, some_messages


@pytest.fixture
def start_redis(tmp_path):
    with ExitStack() as servers:

        def start(*arguments, **options):
            port = free_port()
            server = RedisServer(tmp_path / f"redis-{port}", port, [str(a) for a in arguments], **options)
            servers.callback(server.start().kill)
            return server

        yield start


def test_an_idle_consumer_notices_a_rollback_and_a_flush(stack, start_redis):
    server = start_redis("--appendonly", "no")
    settings, client = changed(stack.settings, redis=server.url), connect(server.url)
    with consuming(settings) as consumer:
        send(settings, some_messages(300))
        assert_exact(settings)
        client.save()
        send(settings, some_messages(300, seed=1))
        assert_exact(settings)
        server.kill()
        server.start()
        assert_exact(settings)
        client.flushall()
        assert_exact(settings)
        assert consumer.stats.recoveries >= 2


def test_a_full_redis_pauses_the_consumer_even_at_its_start(stack, start_redis):
    server = start_redis("--maxmemory", 1)
    settings = changed(stack.settings, redis=server.url)
    send(settings, some_messages(300))
    with consuming(settings) as consumer:
        eventually(lambda: "out of memory" in consumer.stats.failure)
        connect(server.url).config_set("maxmemory", 0)
        assert_exact(settings)
        eventually(lambda: not consumer.stats.failure)


def test_a_sentinel_failover_that_loses_writes(stack, start_redis):
    primary = start_redis("--repl-diskless-sync-delay", 0)
    replica = start_redis("--replicaof", "127.0.0.1", primary.port)
    eventually(lambda: connect(replica.url).info()["master_link_status"] == "up")
    sentinel = start_redis("--sentinel", ready="Sentinel ID is")
    watcher = connect(sentinel.url)
    watcher.execute_command("SENTINEL MONITOR", "shop", "127.0.0.1", primary.port, 1)
    watcher.execute_command("SENTINEL SET", "shop", "down-after-milliseconds", 2000, "failover-timeout", 3000)
    settings = changed(stack.settings, redis=f"redis+sentinel://127.0.0.1:{sentinel.port}/shop")
    with consuming(settings):
        send(settings, some_messages(300))
        assert_exact(settings)
        eventually(lambda: "+slave" in sentinel.log_path.read_text())

        # The replica can't log in again, so it misses what follows.
        old = connect(primary.url)
        connect(replica.url).config_set("masterauth", "wrong")
        old.client_kill_filter(_type="replica")
        send(settings, some_messages(300, seed=1))
        assert_exact(settings)
        checkpoints = f"{settings.prefix}:checkpoints"
        assert connect(replica.url).hgetall(checkpoints) != old.hgetall(checkpoints)
        primary.kill()
        assert_exact(settings)
        assert connect(replica.url).info()["role"] == "master"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--maxmemory-policy", "allkeys-lru"], "eviction policy allkeys-lru"),
        (["--cluster-enabled", "yes", "--cluster-port", "{port}"], "This is a Redis Cluster"),
        (["--user", "default", "on", "nopass", "~*", "+@all", "-append"], "may not run APPEND"),
    ],
)
def test_an_unsafe_redis_is_refused_at_the_start(stack, start_redis, arguments, words):
    server = start_redis(*(argument.format(port=free_port()) for argument in arguments))
    with pytest.raises(ServiceError, match=words):
        consume_until_idle(changed(stack.settings, redis=server.url))
    assert connect(server.url).dbsize() == 0
