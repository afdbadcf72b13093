"""File locks, which the system releases when their holders die."""

import fcntl
from pathlib import Path
from typing import BinaryIO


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
