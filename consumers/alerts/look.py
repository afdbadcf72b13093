"""One look at some products: opens, updates and ends their alerts, and tells new reviews from loaded ones."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from consumers.alerts.episodes import clear_episodes, episode_id, evidence_on
from reviewpulse.store.alerts import Alert, Case, Mark, Origin
from reviewpulse.store.falls import LEAST_PAST_REVIEWS, Comparable, Fall, first_recent_day
from reviewpulse.store.history import Piece
from reviewpulse.store.labels import Label
from reviewpulse.store.tallies import Integers
from reviewpulse.windows import bucket_at

# A consumer learns of a new backlog up to two seconds late, and half a file can look like a fall.
SETTLE_SECONDS = 3.0
# Moderation and weekly exports hold reviews up for this long. Older ones are a backfill.
_LATE_DAYS = 7
_STRAGGLERS = 5
_OPEN_LOOK_SECONDS = 3600


class _Reading:
    """The evidence under one model for each product."""

    def __init__(self, piece: Piece, today: int, models: Integers | None = None) -> None:
        self.counts = Comparable(piece.cells, len(piece.ids), piece.labels, today, models)
        self.evidence, self._since = evidence_on(self.counts.days, len(piece.ids), today)
        self._first_split = first_recent_day(today)
        self._labels = piece.labels

    def fall(self, owner: int) -> Fall:
        since, evidence = int(self._since[owner]), float(self.evidence[owner])
        return self.counts.describe(owner, self._first_split, since, evidence)

    def model(self, owner: int) -> str:
        return self._labels[int(self.counts.models[owner])].name


class Look:
    def __init__(self, piece: Piece, cases: Sequence[Case], now: float) -> None:
        self._cases = cases
        self._now = now
        self._moment = datetime.fromtimestamp(int(now), UTC)
        today, owners = bucket_at(now) // 24, len(cases)
        self._newest = self._original = _Reading(piece, today)

        # An open alert goes on under the model that raised it, until the reviews are scored again.
        ids = {label: index for index, label in enumerate(piece.labels)}
        raised_by = np.array([ids.get(Label("model", c.alert.model), -1) if c.alert else -1 for c in cases])
        if ((raised_by >= 0) & (raised_by != self._newest.counts.models)).any():
            self._original = _Reading(piece, today, raised_by)

        days = self._newest.counts.days
        self._clear, self._began = clear_episodes(days, self._newest.evidence * (raised_by < 0), today)
        self._cut = today - _LATE_DAYS
        marked_cuts = np.array([case.mark.cut if case.mark else 0 for case in cases])
        self._scored = days.scored(owners).tolist()
        self._older = days.where(days.day < self._cut).scored(owners).tolist()
        self._older_than_mark = days.where(days.day < marked_cuts[days.owner]).scored(owners).tolist()
        self._last_day = np.zeros(owners, np.int64)
        np.maximum.at(self._last_day, days.owner, days.day)

    def decide(self) -> None:
        """Change the cases."""
        for owner, case in enumerate(self._cases):
            mark, origin = self._arrivals(owner, case.mark)
            if case.alert:
                self._follow(owner, case, case.alert)
            elif self._clear[owner] and origin:
                if not self._has_settled(owner, case, mark):
                    continue
                self._open(owner, case, mark, origin)
            # A product with too few reviews to fall needs no memory.
            case.mark = mark if self._scored[owner] >= LEAST_PAST_REVIEWS or case.alert else None
            case.again = self._now + _OPEN_LOOK_SECONDS if case.alert else None

    def _arrivals(self, owner: int, old: Mark | None) -> tuple[Mark, Origin | None]:
        """The product's new mark, and what has reached it since the old one: None for next to nothing."""
        scored, older = self._scored[owner], self._older[owner]
        mark = Mark(int(self._newest.counts.models[owner]), self._cut, older, scored - older)
        if old is None:
            return mark, "history"
        mark.loaded_at, mark.last_alert = old.loaded_at, old.last_alert
        late = self._older_than_mark[owner] - old.older
        fresh = scored - self._older_than_mark[owner] - old.newer
        if old.model != mark.model or abs(late) > max(fresh, _STRAGGLERS):
            mark.loaded_at = self._now
        # The newest rows of a file that is sorted by date come right after the old ones.
        seen_at = old.settling[0] if old.settling else self._now
        if seen_at - mark.loaded_at < SETTLE_SECONDS:
            return mark, "history"
        return mark, "live" if fresh > 0 else None

    def _has_settled(self, owner: int, case: Case, mark: Mark) -> bool:
        """Whether the fall has stood for a moment. Until it has, the case keeps its old mark."""
        last_day = int(self._last_day[owner])
        case.mark = waiting = case.mark or replace(mark, model=-1)
        if not waiting.settling or waiting.settling[1] != last_day:
            if waiting.settling and waiting.settling[0] - waiting.loaded_at < SETTLE_SECONDS:
                waiting.loaded_at = self._now
            waiting.settling = self._now, last_day
        case.again = waiting.settling[0] + SETTLE_SECONDS
        return self._now >= case.again

    def _open(self, owner: int, case: Case, mark: Mark, origin: Origin) -> None:
        name, reading = episode_id(case.product_id, int(self._began[owner])), self._newest
        product, model = case.product_id or None, reading.model(owner)
        case.alert = Alert(name, product, case.name, origin, model, self._moment, None, reading.fall(owner))
        case.notify = origin == "live" and name != mark.last_alert
        mark.last_alert = name

    def _follow(self, owner: int, case: Case, alert: Alert) -> None:
        for reading in (self._newest, self._original):
            if reading.evidence[owner]:
                case.alert = replace(
                    alert, name=case.name, model=reading.model(owner), fall=reading.fall(owner)
                )
                return
        case.alert, case.ended = None, replace(alert, ended_at=self._moment)
