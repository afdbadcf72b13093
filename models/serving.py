"""The model that a long-running command scores with, which follows a registry."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from models.loading import is_registry, load_model, warmed_up
from models.scores import Model
from reviewpulse.errors import UsageError

if TYPE_CHECKING:
    from models.registry import Pointer, Registry

log = logging.getLogger(__name__)

_LOCAL_SECONDS = 0.5
# Each look at S3 is a billed request.
_REMOTE_SECONDS = 5.0
_RETRY_SECONDS = 30.0


class Served:
    """Read `model` once for each batch: another thread may replace it.

    `problem` says why it is not the registry's current one.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.problem: str | None = None

    def note_problem(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.error(f"{problem} The model {self.model.version} goes on.")
        self.problem = problem


@contextmanager
def serving(spec: str) -> Iterator[Served]:
    """A registry's next model is loaded in a thread, so scoring never waits for it."""
    if not is_registry(spec):
        yield Served(warmed_up(load_model(spec)))
        return
    from models.registry import Registry

    follower = _Follower(Registry(spec))
    threading.Thread(target=follower.follow, name="registry", daemon=True).start()
    try:
        yield follower.served
    finally:
        follower.closed.set()


class _Follower:
    def __init__(self, registry: "Registry") -> None:
        self._registry = registry
        self._seen = registry.pointer(warn=True)
        self._retry_at = 0.0
        self.closed = threading.Event()
        self.served = self._start()

    def _start(self) -> Served:
        """A bundle that running commands refused must not keep a restarted one from starting."""
        refusals = []
        for version in (self._seen.version, *self._seen.earlier):
            try:
                served = Served(self._registry.load(version))
            except UsageError as error:
                refusals.append(error)
                continue
            if refusals:
                served.note_problem(str(refusals[0]))
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            return served
        raise refusals[0]

    def follow(self) -> None:
        period = _REMOTE_SECONDS if self._registry.is_remote else _LOCAL_SECONDS
        while not self.closed.wait(period):
            try:
                self._take(self._registry.pointer())
            # Whatever is wrong with a registry or a bundle, the model that works must stay.
            except Exception as error:
                self.served.note_problem(str(error))

    def _take(self, pointer: "Pointer") -> None:
        if self._seen.number and not pointer.number:
            raise UsageError(f"The registry {self._registry.location} is gone.")
        if pointer.version != self.served.model.version:
            if pointer == self._seen and time.monotonic() < self._retry_at:
                return
            self._seen, self._retry_at = pointer, time.monotonic() + _RETRY_SECONDS
            self.served.model = self._registry.load(pointer.version)
            log.info(f"The model {pointer.version} takes over.")
        self._seen = pointer
        self.served.note_problem(None)
