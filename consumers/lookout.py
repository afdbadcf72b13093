"""What needs the whole group's progress, not just ours: lag, alerts, and knowing when all is done."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from kafka import OffsetSpec

from consumers.alerts import AlertWatch
from consumers.stats import Stats
from consumers.watcher import TopicWatcher
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.roll import Roll
from reviewpulse.store.writer import Writer

_PERIOD_SECONDS = 1.0
_EAGER_SECONDS = 0.05


class Lookout:
    """Works in a thread of its own. With `until_idle`, it ends once nothing is left to do."""

    def __init__(
        self,
        writer: Writer,
        refresher: Refresher,
        watcher: TopicWatcher,
        alerts: AlertWatch,
        roll: Roll,
        stats: Stats,
        clock: Callable[[], float],
        until_idle: bool,
    ) -> None:
        self._writer = writer
        self._refresher = refresher
        self._watcher = watcher
        self._alerts = alerts
        self._roll = roll
        self._stats = stats
        self._clock = clock
        self._until_idle = until_idle
        self._closed = threading.Event()
        self._thread = ThreadPoolExecutor(1, "lookout")
        self._running = self._thread.submit(self._run)

    def has_ended(self) -> bool:
        """Raises what went wrong in the thread, if anything did."""
        if ended := self._running.done():
            self._running.result()
        return ended

    def _run(self) -> None:
        caught_up_at, more_alerts = None, False
        while not self._closed.wait(_EAGER_SECONDS if self._until_idle or more_alerts else _PERIOD_SECONDS):
            self._roll.attend(self._stats.model)
            caught_up = self._is_caught_up()
            # Under steady traffic something is always due, so wait only for what was due on catching up.
            caught_up_at = (caught_up_at or self._clock()) if caught_up else None
            derived = caught_up_at is not None and not self._refresher.is_due(caught_up_at)
            more_alerts = self._alerts.check(derived)
            if self._until_idle and derived and not more_alerts and not self._is_past_an_end():
                return

    def _is_caught_up(self) -> bool:
        ends, stored = self._watcher.ends(), self._writer.checkpoints()
        checkpoints = {p: stored.get(self._watcher.field(p), 0) for p in range(ends.partitions)}
        self._stats.note_progress(checkpoints, ends, time.time())
        return len(ends.offsets) == ends.partitions and not any(self._stats.lag.values())

    def _is_past_an_end(self) -> bool:
        """Then Kafka has lost records, and that partition has yet to be read again."""
        ends = self._watcher.look(OffsetSpec.LATEST).offsets
        return any(offset > ends.get(p, offset) for p, offset in self._stats.checkpoints.items())

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown()
