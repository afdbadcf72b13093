"""Answers that take a pass over every product: worked out one at a time, off the request, and kept."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from fastapi import HTTPException

_T = TypeVar("_T")

_FIRST_WAIT_SECONDS = 2.0
# A pass that is quicker than this is simply waited for, so a small shop never sees an old answer.
_QUICK_SECONDS = 0.05
# An answer is used for this many times as long as it took, which bounds the load on Redis.
_REST = 10


@dataclass(frozen=True)
class Kept(Generic[_T]):
    value: _T
    computed_at: datetime
    seconds: float

    @property
    def is_fresh(self) -> bool:
        age = time.time() - self.computed_at.timestamp()
        return self.seconds >= _QUICK_SECONDS and 0 <= age < _REST * self.seconds


@dataclass
class _Entry(Generic[_T]):
    work: Callable[[], _T]
    kept: Kept[_T] | None = None
    wanted: Future[Kept[_T]] | None = None


class Passes(Generic[_T]):
    """Keeps the `size` answers that were asked for last, and works on the latest request first."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, _Entry[_T]] = OrderedDict()
        self._changed = threading.Condition()
        threading.Thread(target=self._work, name="passes", daemon=True).start()

    def get(self, key: Hashable, work: Callable[[], _T]) -> Kept[_T]:
        """A recent answer. While the first is being worked out, the request ends with 202."""
        with self._changed:
            entry = self._entries.setdefault(key, _Entry(work))
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
            kept = entry.kept
            if kept and kept.is_fresh:
                return kept
            wanted = entry.wanted = entry.wanted or Future()
            self._changed.notify()
        patience = _FIRST_WAIT_SECONDS if kept is None or kept.seconds < 10 * _QUICK_SECONDS else 0
        if wait([wanted], patience).done:
            return wanted.result()
        if kept:
            return kept
        raise HTTPException(202, "This takes a pass over every product. Ask again.", {"Retry-After": "1"})

    def _next(self) -> tuple[_Entry[_T], Future[Kept[_T]]]:
        with self._changed:
            while True:
                waiting = [(own, own.wanted) for own in reversed(self._entries.values()) if own.wanted]
                if waiting:
                    # Someone is looking at an empty list until its first answer comes.
                    return min(
                        waiting, key=lambda pair: pair[0].kept.computed_at.timestamp() if pair[0].kept else 0
                    )
                self._changed.wait()

    def _work(self) -> None:
        while True:
            entry, wanted = self._next()
            began, clock = datetime.now(UTC), time.monotonic()
            try:
                entry.kept = Kept(entry.work(), began, time.monotonic() - clock)
            except Exception as error:
                entry.kept = entry.wanted = None
                wanted.set_exception(error)
            else:
                entry.wanted = None
                wanted.set_result(entry.kept)
