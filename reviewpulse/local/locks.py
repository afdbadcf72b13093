"""File locks, which the system releases when their holders die."""

import sys
from pathlib import Path
from typing import BinaryIO

from reviewpulse.errors import UsageError

if sys.platform == "win32":
    raise UsageError("The local Kafka and Redis run on Linux and macOS. On Windows, use WSL.")

import fcntl


def lock(path: Path, wait: bool = False) -> BinaryIO | None:
    """The open file, locked until every process that has it closes it; None if another holds the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file
