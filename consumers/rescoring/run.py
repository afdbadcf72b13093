"""A rescore from start to end: which model, which sources, and what is left afterwards."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import compress, islice
from pathlib import Path
from typing import Any, Literal

import msgspec
from redis import RedisError

from consumers.counting import Counted, Counter, labels_of
from consumers.rescoring.sources import Chunk, archive_chunks, check_archive, topic_chunks
from models.loading import is_registry, load_model
from models.registry import Registry
from models.scores import Model
from reviewpulse import kafka
from reviewpulse.errors import StaleError, UsageError
from reviewpulse.settings import Settings
from reviewpulse.store import connection
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.rescoring import Leftover, Rescoring, SupersededError, leftovers
from reviewpulse.store.roll import Roll
from reviewpulse.store.writer import Writer
from reviewpulse.wire import Codec

log = logging.getLogger(__name__)

_BATCHES_UNDER_WAY = 2
_REFRESH_SECONDS = 2.0
_LOOK_SECONDS = 5.0
_PAUSE_SECONDS = 0.5
_LEASE_WAIT_SECONDS = 0.01
_EXAMPLES = 20


class Result(msgspec.Struct):
    """`remaining` reviews still have another model. `missing_text` is null unless that must be the reason."""

    outcome: Literal["complete", "incomplete", "superseded"] = "complete"
    model: str = ""
    read: int = 0
    rescored: int = 0
    remaining: int = 0
    missing_text: int | None = 0
    missing_examples: list[Leftover] = []
    other_consumers: list[str] = []
    seconds: float = 0.0


def rescore(settings: Settings, archive: str | None, wait_seconds: float, missing: Path | None) -> Result:
    """`wait_seconds` is how long consumers get to switch. `missing` gets a line for each missing text."""
    started = time.monotonic()
    if archive:
        check_archive(archive, settings.topic)
    if missing:
        missing.write_bytes(b"")
    with (
        kafka.explained(settings),
        connection.explained(settings.redis),
        closing(connection.connect(settings.redis)) as client,
    ):
        result = _Rescore(settings, client, archive, wait_seconds).run()
        if result.missing_text:
            found = leftovers(client, Keys(settings.prefix), result.model)
            result.missing_examples = list(islice(found, _EXAMPLES))
            if missing:
                with missing.open("wb") as file:
                    for part in (result.missing_examples, found):
                        file.writelines(msgspec.json.encode(review) + b"\n" for review in part)
    result.seconds = round(time.monotonic() - started, 1)
    return result


class _Rescore:
    def __init__(self, settings: Settings, client: Any, archive: str | None, wait_seconds: float) -> None:
        self._settings = settings
        self._client = client
        self._archive = archive
        self._wait_seconds = wait_seconds
        self._keys = keys = Keys(settings.prefix)
        self._reader, self._writer = Reader(client, keys), Writer(client, keys)
        self._refresher, self._roll = Refresher(client, keys), Roll(client, keys)
        self._registry = Registry(settings.model) if is_registry(settings.model) else None
        self._result = Result()
        self._next_refresh = self._next_look = 0.0

    def run(self) -> Result:
        self._writer.check()
        result = self._result
        while True:
            try:
                self._attempt(load_model(self._settings.model))
                break
            except StaleError as error:
                log.warning(str(error))
            except SupersededError:
                result.outcome, result.remaining = "superseded", self._remaining()
                break
        if result.outcome == "superseded" or result.other_consumers:
            result.missing_text = None
        else:
            result.missing_text = result.remaining
        if result.outcome == "complete" and (result.remaining or result.other_consumers):
            result.outcome = "incomplete"
        return result

    def _attempt(self, model: Model) -> None:
        result = self._result
        result.model = model.version
        self._check_intent()
        status = self._reader.status()
        if not status.windows:
            log.warning("No consumer has counted anything under this prefix.")
            return
        labels = self._writer.add_labels(labels_of(model))
        job = self._settings.fields, status.incomplete_before
        store = Rescoring(self._client, self._keys, labels, model.version, job)
        counter = Counter(Codec(self._settings.fields), model, labels)
        # The archive has what Kafka lost before a consumer could count it.
        restoring = bool(self._archive and status.incomplete_before)
        deadline = None
        while True:
            # Asked first: with none now, all that another model scored is before the checkpoints.
            result.other_consumers = sorted(self._roll.models() - {model.version})
            try:
                self._pass(store, counter, restoring)
            finally:
                with suppress(RedisError):
                    store.finish()
            result.remaining = self._remaining()
            # An empty batch shows that the figure is from a Redis that still has all our writes.
            store.apply([], {}, time.time())
            self._check_current()
            if not result.other_consumers:
                break
            if deadline is None:
                deadline = time.monotonic() + self._wait_seconds
                log.info("Waiting for consumers to switch.", extra={"models": result.other_consumers})
            if time.monotonic() >= deadline:
                break
            time.sleep(_PAUSE_SECONDS)
        # No consumer may be running to derive the rates.
        ended = time.time()
        while self._refresher.is_due(ended):
            if not self._refresher.refresh(time.time()):
                time.sleep(_LEASE_WAIT_SECONDS)

    def _check_intent(self) -> None:
        """A forgotten setting must not rewrite all of history."""
        if not (seen := self._roll.last_seen()):
            return
        model, fields = seen
        if fields != self._settings.fields:
            mapping = " ".join(f"--field {name}={path}" for name, path in fields.items()) or "no --field"
            raise UsageError(f"The consumers ran with {mapping}. Rescore with the same.")
        named = (
            self._registry.pointer().number if self._registry else "model" in self._settings.model_fields_set
        )
        if not named and model != self._result.model:
            raise UsageError(
                f"The consumers scored with {model}, and this would bring every review to the default model. "
                "Give their registry to --model, or --model fast if you mean that."
            )

    def _check_current(self) -> None:
        if self._registry and self._registry.pointer().version != self._result.model:
            raise StaleError("The registry has another current model, so the rescore turns to that.")

    def _remaining(self) -> int:
        return sum(count for model, count in self._reader.models().items() if model != self._result.model)

    def _pass(self, store: Rescoring, counter: Counter, restoring: bool) -> None:
        """The topic comes first: it has the newest reviews, and often all of them."""
        if self._remaining():
            chunks = topic_chunks(self._settings, self._writer.checkpoints(), dict(store.progress))
            self._work(chunks, store, counter, False)
        if self._archive and (restoring or self._remaining()):
            self._work(archive_chunks(self._archive, dict(store.progress)), store, counter, restoring)

    def _work(self, chunks: Iterable[Chunk], store: Rescoring, counter: Counter, restoring: bool) -> None:
        """Reading, scoring and writing overlap. Batches are written in order, and none after a failure."""
        writes: deque[Future[None]] = deque()

        def write(counting: Future[Counted], progress: dict[str, int], before: Future[None] | None) -> None:
            if before:
                before.result()
            changes = counting.result().changes
            store.apply(changes, progress, time.time())
            self._result.rescored += len(changes)
            # Busy products' tallies pile up until they are summed.
            if time.monotonic() >= self._next_refresh:
                self._refresher.refresh(time.time())
                self._next_refresh = time.monotonic() + _REFRESH_SECONDS

        with ThreadPoolExecutor(1, "scorer") as scorer, ThreadPoolExecutor(1, "writer") as writer:
            for reviews, progress in chunks:
                picked = compress(reviews, store.pick(reviews, restoring))
                counting = scorer.submit(counter.count_decoded, picked)
                writes.append(writer.submit(write, counting, progress, writes[-1] if writes else None))
                self._result.read += len(reviews)
                if len(writes) > _BATCHES_UNDER_WAY:
                    writes.popleft().result()
                self._look_up()
            for pending in writes:
                pending.result()

    def _look_up(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            log.info("Rescoring.", extra={"read": self._result.read, "remaining": self._remaining()})
            self._check_current()
