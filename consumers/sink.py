"""Scores batches in threads and writes them, in order, in another, so that both overlap with reading."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Full, Queue

from consumers.counting import Counted, Counter
from consumers.dead_letters import DeadLetterSender
from consumers.feed import Batch
from consumers.stats import Stats
from consumers.watcher import Look, TopicWatcher
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.writer import Step, Writer

# Half of scoring needs no GIL, so one batch runs compiled code while another is decoded.
_SCORERS = 2
_IDLE_SECONDS = 0.5
_LEASE_WAIT_SECONDS = 0.01
# During a backlog the same products change again and again, so deriving their rates gets only this share.
_BACKLOG_SHARE = 0.05
# But busy products' tallies pile up meanwhile, and summing them takes memory.
_LONGEST_REFRESH_PAUSE = 2.0

_Work = tuple[Batch, Counter, Future[Counted]]


class Sink:
    """After a failure nothing more is written, and the next call raises it."""

    def __init__(
        self,
        writer: Writer,
        refresher: Refresher,
        dead_letters: DeadLetterSender,
        watcher: TopicWatcher,
        stats: Stats,
        clock: Callable[[], float],
    ) -> None:
        self._scorer = ThreadPoolExecutor(_SCORERS, "scorer")
        self._writer = writer
        self._refresher = refresher
        self._dead_letters = dead_letters
        self._watcher = watcher
        self._stats = stats
        self._clock = clock
        self._queue: Queue[_Work | None] = Queue(_SCORERS)
        self._noted: Look | None = None
        self._next_refresh = 0.0
        self.confirmed: dict[int, int] = {}
        thread = ThreadPoolExecutor(1, "sink")
        self._running = thread.submit(self._run)
        thread.shutdown(wait=False)

    def put(self, batch: Batch, counter: Counter) -> None:
        self._hand_over((batch, counter, self._scorer.submit(counter.count, batch.records)))

    def close(self) -> None:
        """Finish what was put."""
        with self._scorer:
            self._hand_over(None)
            self._running.result()

    def _hand_over(self, work: _Work | None) -> None:
        while not self._running.done():
            with suppress(Full):
                return self._queue.put(work, timeout=0.1)
        return self._running.result()

    def _run(self) -> None:
        wait, written = 0.0, 0
        while True:
            try:
                work = self._queue.get(timeout=wait)
            except Empty:
                wait = self._refresh()
                continue
            if work is None:
                self._refresh()
                return
            batch, counter, counting = work
            self._write(batch, counter, counting.result())
            wait, written = _IDLE_SECONDS, written + 1
            # Batches that came during the last round share the next. A round each would keep the queue full.
            caught_up = self._queue.empty() or written > _SCORERS + 1
            if time.monotonic() >= self._next_refresh if batch.backlog else caught_up:
                again, written = self._refresh(), 0
                wait = wait if batch.backlog else again

    def _write(self, batch: Batch, counter: Counter, counted: Counted) -> None:
        # 1. Dead letters first: once the checkpoint has passed a record, nobody reads it again.
        self._dead_letters.send(counted.refusals)
        refused: dict[int, list[int]] = {partition: [] for partition in batch.spans}
        for record, _ in counted.refusals:
            refused[record.partition].append(record.offset)

        # 2. Ledger, counts and checkpoints, in one atomic step.
        steps = {self._watcher.field(p): Step(*span, refused[p]) for p, span in batch.spans.items()}
        self._writer.apply(counted.changes, steps, counter.labels, self._clock())
        self.confirmed = {partition: stop for partition, (_, stop) in batch.spans.items()}

        # 3. What only informs people.
        ends = self._watcher.ends()
        if ends is not self._noted and ends.offsets:
            self._writer.note_ends({self._watcher.field(p): end for p, end in ends.offsets.items()})
            self._noted = ends
        self._stats.model = counter.model.version
        self._stats.note_batch(batch.records, counted, time.time())

    def _refresh(self) -> float:
        """One round of deriving rates. Returns how long to wait for a batch before the next."""
        started = time.monotonic()
        done = self._refresher.refresh(self._clock())
        pause = (time.monotonic() - started) / _BACKLOG_SHARE
        self._next_refresh = started + min(pause, _LONGEST_REFRESH_PAUSE)
        if not self._refresher.is_due(self._clock()):
            return _IDLE_SECONDS
        return 0.0 if done else _LEASE_WAIT_SECONDS
