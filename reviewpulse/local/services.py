"""Kafka and Redis together, in one data folder, for a command that runs until it is stopped."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from reviewpulse.errors import UsageError
from reviewpulse.local.kafka import KafkaServer
from reviewpulse.local.ports import require_free
from reviewpulse.local.redis import RedisServer


def treat_stop_signals_as_ctrl_c() -> None:
    """Make `kill` and a closed terminal unwind the stack too, so that servers shut down cleanly."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)


class Services:
    """A context manager that has both servers ready on entry, and neither running on exit."""

    def __init__(self, data_dir: Path, kafka_port: int, redis_port: int) -> None:
        if kafka_port == redis_port:
            raise UsageError(f"Kafka and Redis can't both listen on port {kafka_port}.")
        if data_dir.exists() and not data_dir.is_dir():
            raise UsageError(f"{data_dir} is a file, and the data needs a folder.")
        self.kafka = KafkaServer(data_dir / "kafka", kafka_port)
        self.redis = RedisServer(data_dir / "redis", redis_port)
        self._servers = self.redis, self.kafka
        self._running = ExitStack()

    def watch(self, until: Callable[[], bool] = lambda: False) -> None:
        """Wait for a condition, and raise if a server dies meanwhile."""
        while not until():
            for server in self._servers:
                server.require_running()
            time.sleep(0.05)

    def __enter__(self) -> Self:
        # Checked for both before a first run's long download, not after it.
        for server in self._servers:
            require_free(server.port, server.name)
            if not server.has_run and any(server.data_dir.glob("*")):
                raise UsageError(f"{server.data_dir} holds other files. Choose another data folder.")
        with ExitStack() as starting:
            for server in self._servers:
                starting.enter_context(server)
            self._running = starting.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
