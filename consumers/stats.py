"""What one consumer has done, and whether that is healthy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from consumers.counting import Counted
    from consumers.watcher import Look

LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600, math.inf)

STUCK_SECONDS = 30
_HUNG_SECONDS = 120
# At this many records a second, all that one fetch brings is counted well within STUCK_SECONDS.
_ENOUGH_PACE = 1000
_FLOOD_MEMORY_SECONDS = 120
_FLOOD_RECORDS = 50
_FLOOD_DEAD_SHARE = 0.2
# Many shops take stars without text, so only nearly all unscored is a fault, such as a wrong field mapping.
_FLOOD_UNSCORED_SHARE = 0.9


@dataclass
class Stats:
    """Times are epoch seconds. Tables are replaced, never changed, because other threads read them."""

    model: str
    alive_at: float
    written_at: float = 0.0
    looked_at: float = 0.0
    failure: str | None = "starting"
    model_refused: bool = False
    patience: float = STUCK_SECONDS
    records: int = 0
    dead_letters: int = 0
    unscored: int = 0
    rated: int = 0
    agreeing: int = 0
    recoveries: int = 0
    latency_counts: tuple[int, ...] = (0,) * len(LATENCY_BOUNDS)
    latency_seconds: float = 0.0
    checkpoints: dict[int, int] = field(default_factory=dict)
    lag: dict[int, int] = field(default_factory=dict)
    moved_at: dict[int, float] = field(default_factory=dict)
    # Records, dead letters and unscored reviews, fading with age.
    recent: tuple[float, ...] = (0.0, 0.0, 0.0)

    def allow_for(self, pace: int) -> None:
        """Under a slow model, a partition can wait long for its turn."""
        self.patience = STUCK_SECONDS * max(1, _ENOUGH_PACE / pace)

    def note_batch(self, records: Sequence[Any], counted: "Counted", now: float) -> None:
        new = (len(records), len(counted.refusals), counted.unscored)
        kept = math.exp(-max(0.0, now - self.written_at) / _FLOOD_MEMORY_SECONDS)
        self.recent = tuple(old * kept + count for old, count in zip(self.recent, new, strict=True))
        self.written_at, self.failure = now, None
        self.records += len(records)
        self.dead_letters += len(counted.refusals)
        self.unscored += counted.unscored
        self.rated += counted.rated
        self.agreeing += counted.agreeing
        if records:
            ages = np.maximum(0, now - np.array([record.timestamp for record in records]) / 1000)
            counts = np.bincount(np.searchsorted(LATENCY_BOUNDS, ages), minlength=len(LATENCY_BOUNDS))
            self.latency_counts = tuple((counts + self.latency_counts).tolist())
            self.latency_seconds += float(ages.sum())

    def note_progress(self, checkpoints: dict[int, int], ends: "Look", now: float) -> None:
        """For the whole group, so that a partition that nobody reads shows too."""
        self.lag = {p: max(0, end - checkpoints[p]) for p, end in ends.offsets.items()}
        self.moved_at = {
            p: now if self.lag.get(p) == 0 or offset != self.checkpoints.get(p) else self.moved_at[p]
            for p, offset in checkpoints.items()
        }
        self.checkpoints, self.looked_at = checkpoints, ends.seen_at

    def neglected(self, now: float) -> list[int]:
        """Partitions whose records nobody is counting."""
        lag = self.lag
        return [p for p, moved_at in self.moved_at.items() if lag.get(p) and now - moved_at > self.patience]

    def is_hung(self, now: float) -> bool:
        """Only this is cured by a restart: the consumer retries everything else itself."""
        return now - self.alive_at > _HUNG_SECONDS

    def problems(self, now: float) -> list[str]:
        """Empty when healthy. Health means progress: an idle partition is fine, a stuck one is not."""
        if self.failure:
            return [self.failure]
        problems = [
            f"Partition {partition} has been stuck for {now - moved_at:.0f} s."
            for partition, moved_at in self.moved_at.items()
            if now - moved_at > self.patience
        ]
        if now - self.written_at > STUCK_SECONDS:
            problems = [f"Nothing has reached Redis for {now - self.written_at:.0f} s."]
        elif self.looked_at and now - self.looked_at > STUCK_SECONDS:
            problems = [f"Kafka has not answered for {now - self.looked_at:.0f} s."]
        records, dead, unscored = self.recent
        if dead >= max(_FLOOD_RECORDS, _FLOOD_DEAD_SHARE * records):
            problems.append(f"{dead / records:.0%} of recent records are dead letters.")
        if unscored >= max(_FLOOD_RECORDS, _FLOOD_UNSCORED_SHARE * records):
            problems.append(f"{unscored / records:.0%} of recent records are unscored.")
        return problems
