"""What the local Kafka and Redis have in common: a data folder, a log and a life cycle."""

import re
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Self

from reviewpulse.errors import ServiceError
from reviewpulse.local.child import Child
from reviewpulse.local.locks import lock
from reviewpulse.local.ports import require_free

_START_SECONDS = 300
_LOG_LINES_SHOWN = 12
# Not the user's own: JAVA_TOOL_OPTIONS can open a debug port, and in an ASCII locale Java can't open "café/".
_ENVIRONMENT = {"LC_ALL": "C.UTF-8"}


class Server(ABC):
    """A server on loopback. It can be stopped or killed, and started again on the same data.

    It is ready once its log matches the pattern `ready`. That holds whatever TLS or password it demands,
    and some other program that answers on the port can't be mistaken for it.
    """

    name: str

    def __init__(self, data_dir: Path | str, port: int, ready: str) -> None:
        self.data_dir = Path(data_dir).absolute()
        self.log_path = self.data_dir / "server.log"
        self.port = port
        self._lock_path = self.data_dir / "server.lock"
        self._ready = re.compile(ready)
        self._child: Child | None = None

    @abstractmethod
    def _commands(self) -> list[Sequence[str | Path]]:
        """Any commands that prepare the data folder, then the server's own. They run in that folder."""

    @property
    def has_run(self) -> bool:
        """Whether a server has ever been started in this data folder."""
        return self._lock_path.exists()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def _process(self) -> "subprocess.Popen[bytes]":
        if self._child is None:
            raise ServiceError(f"{self.name} has not been started.")
        return self._child.process

    def start(self, wait: bool = True) -> Self:
        """Start the server. A cluster's nodes need each other: start all without waiting, then wait."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = lock(self._lock_path)
        if not held:
            raise ServiceError(
                f"Another {self.name} is using {self.data_dir}. Stop it, or choose another data folder."
            )
        with held:
            self.kill()
            require_free(self.port, self.name)
            *preparations, command = self._commands()
            with self.log_path.open("wb") as log:
                for preparation in preparations:
                    with self._spawn(preparation, log, held) as child:
                        if child.process.wait():
                            raise self._failure("could not prepare its data folder")
                self._child = self._spawn(command, log, held)
        if wait:
            self.wait_until_ready()
        return self

    def _spawn(self, command: Sequence[str | Path], log: BinaryIO, held: BinaryIO) -> Child:
        # The child inherits the lock, so the folder is taken for exactly as long as something writes to it.
        return Child(
            command, cwd=self.data_dir, env=_ENVIRONMENT, stdout=log, stderr=log, pass_fds=[held.fileno()]
        )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not self._ready.search(self._log()):
                self.require_running()
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {_START_SECONDS} seconds")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise

    def require_running(self) -> None:
        if (status := self._process.poll()) is not None:
            raise self._failure(f"stopped with status {status}")

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """End at once, as in a crash."""
        if self._child:
            self._child.kill()

    def _log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def _failure(self, what: str) -> ServiceError:
        # The frames of a Java stack trace would crowd out its message.
        lines = [f"\n  {line}" for line in self._log().splitlines() if line and not line.startswith("\t")]
        return ServiceError(
            f"{self.name} {what}. The end of {self.log_path}:{''.join(lines[-_LOG_LINES_SHOWN:])}"
        )

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
