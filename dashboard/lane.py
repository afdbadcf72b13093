"""Threads set aside for one kind of slow request, so that it can't hold up any other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException

_T = TypeVar("_T")
_MOST_REQUESTS = 64


class Lane:
    def __init__(self, threads: int) -> None:
        self._threads = CapacityLimiter(threads)
        self._requests = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held from before a body is read, which bounds the memory of those that wait."""
        if self._requests >= _MOST_REQUESTS:
            raise HTTPException(503, "Too many such requests are waiting. Try again.", {"Retry-After": "1"})
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    async def run(self, work: Callable[[], _T]) -> _T:
        return await to_thread.run_sync(work, limiter=self._threads)
