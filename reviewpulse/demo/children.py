"""The other commands, as child processes that can reach only the demo's own services."""

import os
import sys
from contextlib import ExitStack
from typing import Any

import typer

from reviewpulse.errors import ServiceError
from reviewpulse.local import Services, cache_dir
from reviewpulse.local.child import Child


class Commands:
    """Whatever this starts is stopped when `cleanup` closes."""

    def __init__(self, services: Services, model: str | None, cleanup: ExitStack) -> None:
        self._services = services
        self._cleanup = cleanup
        # Any setting of the user's could lead outside: brokers, Redis, their credentials, a webhook.
        self._env = {n: v for n, v in os.environ.items() if not n.upper().startswith("REVIEWPULSE_")} | {
            "REVIEWPULSE_CONFIG": os.devnull,
            "REVIEWPULSE_CACHE": str(cache_dir()),
            "REVIEWPULSE_KAFKA": services.kafka.address,
            "REVIEWPULSE_REDIS": services.redis.url,
            "REVIEWPULSE_MODEL": model or "",
        }

    def start(self, *arguments: str, **options: Any) -> Child:
        # Without -P, a folder named "models" where the user stands would be imported in place of ours.
        command = [sys.executable, "-P", "-m", "reviewpulse", *arguments]
        return self._cleanup.enter_context(Child(command, env=self._env, **options))

    def finish(self, child: Child, allowed: tuple[int, ...] = (0,)) -> int:
        """Wait for a command. If it fails it has said why, so the demo only passes its status on."""
        self._services.watch(until=lambda: child.process.poll() is not None)
        status = child.process.returncode
        if status < 0:
            raise ServiceError(f"One of the demo's commands was killed by signal {-status}.")
        if status not in allowed:
            raise typer.Exit(status)
        return status
