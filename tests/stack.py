"""Runs reviewpulse's commands as a user would: as processes, apart from the developer's own settings."""

import os
import subprocess
import sys
import uuid
from functools import cached_property

COMMAND_SECONDS = 300
# These say where the local services come from; they aren't settings.
_KEPT = {"REVIEWPULSE_CACHE", "REVIEWPULSE_CONDA_CHANNEL", "REVIEWPULSE_MAVEN_REPOSITORY"}


def developer_variables():
    return [name for name in os.environ if name.upper().startswith("REVIEWPULSE_") and name not in _KEPT]


class Cli:
    """Commands run in `folder`, so no reviewpulse.toml applies unless the test writes one there."""

    def __init__(self, folder):
        self.folder = folder
        hidden = developer_variables()
        self.env = {name: value for name, value in os.environ.items() if name not in hidden}
        self._started = []

    def run(self, *args, check=True, input=None, env=None):
        """Run a command to its end. `env` adds variables. With `check`, a failure shows its output."""
        process = self.start(*args, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        stdout, stderr = process.communicate(input, timeout=COMMAND_SECONDS)
        assert not (check and process.returncode), f"{args} exited {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    __call__ = run

    def start(self, *args, env=None, **options):
        """Start a command, to be ended at teardown. `options` go to Popen.

        Its stdout is a pipe. Its stderr is the test's, where a long log can't fill a pipe and block it.
        """
        from reviewpulse.local.child import Child

        child = Child(
            [sys.executable, "-m", "reviewpulse", *map(str, args)],
            env=self.env | {name: str(value) for name, value in (env or {}).items()},
            **{"cwd": self.folder, "stdout": subprocess.PIPE, "encoding": "utf-8", **options},
        )
        self._started.append(child)
        return child.process

    def close(self):
        for child in self._started:
            with child.process:
                child.kill()


class Stack(Cli):
    """Commands against real Kafka and Redis, with a topic and a key prefix that no other test has."""

    def __init__(self, folder, kafka_address, redis_url):
        super().__init__(folder)
        name = f"test-{uuid.uuid4().hex[:12]}"
        self._values = {"kafka": kafka_address, "redis": redis_url, "topic": name, "prefix": name}
        self.env |= {f"REVIEWPULSE_{setting.upper()}": value for setting, value in self._values.items()}

    @cached_property
    def settings(self):
        from reviewpulse.settings import Settings

        return Settings(**self._values)
