import pytest
import redis

from reviewpulse.errors import ServiceError
from reviewpulse.local import RedisServer, free_port


def test_redis_keeps_its_data_through_a_crash(tmp_path):
    with RedisServer(tmp_path, free_port()) as server, redis.from_url(server.url) as client:
        client.set("kept", "value")
        crashed = server.pid
        server.kill()
        server.start()
        assert server.pid != crashed
        assert client.get("kept") == b"value"


def test_arguments_win_over_the_defaults(tmp_path):
    arguments = ["--maxmemory-policy", "volatile-lru", "--requirepass", "secret"]
    with (
        RedisServer(tmp_path, free_port(), arguments) as server,
        redis.from_url(server.url, password="secret") as client,
    ):
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "volatile-lru"}


def test_a_wrong_argument_is_shown_from_the_log(tmp_path):
    with pytest.raises(ServiceError, match="no-such-option"):
        RedisServer(tmp_path, free_port(), ["--no-such-option", "1"]).start()
