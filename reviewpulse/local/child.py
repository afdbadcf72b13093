"""Child processes that never outlive us, even when we are killed."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

_GRACE_SECONDS = 20

# Only we hold the other end of the guard's stdin, so the kernel closes it however we die. The guard then
# ends its process group, which holds the child and all that it started. Unlike prctl, this is plain POSIX.
_GUARD = f"""
trap '' HUP INT TERM
read child; read _
kill -TERM 0
waited=0
while [ $waited -lt {_GRACE_SECONDS * 10} ] && kill -0 "$child"; do sleep 0.1; waited=$((waited + 1)); done
kill -KILL 0
"""


class Child:
    """A running command, in a process group of its own, which Ctrl-C doesn't reach. `options` go to Popen."""

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            bufsize=0,
            process_group=0,
        )
        assert self._guard.stdin
        try:
            options.setdefault("stdin", subprocess.DEVNULL)
            self.process = subprocess.Popen(command, process_group=self._guard.pid, **options)
            self._guard.stdin.write(b"%d\n" % self.process.pid)
        except BaseException:
            self._end_group()
            raise

    def stop(self) -> None:
        """Ask the command to finish, and kill it if it takes too long or we are interrupted again."""
        try:
            self.process.terminate()
            # A frozen process can't act on the request.
            self.process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        self._end_group()
        self.process.wait()

    def _end_group(self) -> None:
        # Until the guard is reaped, no other group can be given its id.
        if self._guard.returncode is None:
            # macOS refuses to signal a group whose members have all ended.
            with suppress(PermissionError, ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
