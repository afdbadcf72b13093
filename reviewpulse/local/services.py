"""Kafka and Redis together, in one data folder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from reviewpulse.errors import UsageError
from reviewpulse.local.kafka import KafkaServer
from reviewpulse.local.ports import require_free
from reviewpulse.local.redis import RedisServer


class Services:
    def __init__(self, data_dir: Path, kafka_port: int, redis_port: int) -> None:
        if kafka_port == redis_port:
            raise UsageError(f"Kafka and Redis can't both listen on port {kafka_port}.")
        self.kafka = KafkaServer(data_dir / "kafka", kafka_port)
        self.redis = RedisServer(data_dir / "redis", redis_port)
        self._running = ExitStack()

    def require_running(self) -> None:
        self.kafka.require_running()
        self.redis.require_running()

    def __enter__(self) -> Self:
        # Before a first run's long download, not after it.
        require_free(self.kafka.port, self.kafka.name)
        with ExitStack() as starting:
            starting.enter_context(self.redis)
            starting.enter_context(self.kafka)
            self._running = starting.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
