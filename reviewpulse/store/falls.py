"""Finding the day on which a rate fell. Alerts and the fastest-falling list share this one test.

Each day in turn is tried as the start of a fall. Its evidence is the log-likelihood ratio of "one rate before
that day and a lower one since" against "one rate throughout".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import msgspec
import numpy as np
from numpy.typing import NDArray

from reviewpulse.store.figures import Figures, Split, figures_in
from reviewpulse.store.labels import Label, is_of_kind
from reviewpulse.store.tallies import Cells, Integers
from reviewpulse.windows import LAST_BUCKET, day_of

Floats = NDArray[np.float64]

# Set by benchmarks/alerts.py, which says what it costs in false alarms and in delay.
CLEAR_EVIDENCE = 13.0
SOME_EVIDENCE = 4.0
RECENT_DAYS = 28
PAST_DAYS = 180
LEAST_PAST_REVIEWS = 10

# With enough reviews any drift is significant, but nobody acts on a point or two.
_LEAST_DROP = 0.05
_RECOVERY_EVIDENCE = 7.0
_LEAST_NEGATIVE_REVIEWS = 3
_LEAST_COMPLAINTS = 2


class Rate(msgspec.Struct):
    positive: int
    negative: int
    positive_rate: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, figures: Figures) -> "Rate":
        return cls(figures.positive, figures.negative, figures.positive_rate, figures.interval)


class Fall(msgspec.Struct):
    """`aspect` is the one whose complaints per review rose most; `clear` says that chance is ruled out."""

    since: date
    before: Rate
    after: Rate
    aspect: str | None
    complaints_before: int
    complaints_after: int
    evidence: float
    clear: bool


@dataclass(frozen=True)
class Days:
    """Scored reviews, with a row for each owner and day that has any, in that order. Day 0 is undated."""

    owner: Integers
    day: Integers
    positive: Integers
    negative: Integers

    @classmethod
    def of(cls, cells: Cells, labels: Sequence[Label]) -> "Days":
        tones = {"negative": 0, "positive": 1}
        tone = np.array([tones.get(s, -1) if kind == "reviews" else -1 for kind, _, s in labels], np.int64)
        scored = Cells(cells.owner, cells.bucket, tone[cells.label], cells.count)
        scored = scored.where(scored.label >= 0)
        sums = scored.merged(scored.bucket // 24)
        starts = np.flatnonzero(np.diff(_place(sums.owner, sums.bucket), prepend=-1))
        positive, negative = (np.add.reduceat(sums.count * (sums.label == t), starts) for t in (1, 0))
        return cls(sums.owner[starts], sums.bucket[starts], positive, negative)

    def where(self, chosen: NDArray[np.bool_]) -> "Days":
        return Days(self.owner[chosen], self.day[chosen], self.positive[chosen], self.negative[chosen])

    def scored(self, owners: int) -> Integers:
        return np.bincount(self.owner, self.positive + self.negative, owners).astype(np.int64)


def _place(owner: Integers, day: Integers) -> Integers:
    return owner * LAST_BUCKET + day


def _last_of_each(owner: Integers, *keys: NDArray[np.number]) -> Integers:
    """For each owner that occurs, the row with the greatest keys, of which the last counts most."""
    order = np.lexsort((*keys, owner))
    return order[np.flatnonzero(np.diff(owner[order], append=-1))]


class Comparable:
    """Dated counts up to `last_day`, from only those days that one model scored alone.

    A stricter model would look like a fall. Each owner's model is that of its newest reviews, unless `models`
    gives a label id for it; -1 stands for none.
    """

    def __init__(
        self,
        cells: Cells,
        owners: int,
        labels: Sequence[Label],
        last_day: int,
        models: Integers | None = None,
    ) -> None:
        cells = cells.where((cells.bucket >= 24) & (cells.bucket // 24 <= last_day))
        by_model = cells.where(is_of_kind(cells, labels, "model"))
        by_model = by_model.merged(by_model.bucket // 24)
        newest = _last_of_each(by_model.owner, by_model.count, by_model.bucket)
        self.models = np.full(owners, -1)
        self.models[by_model.owner[newest]] = by_model.label[newest]
        if models is not None:
            self.models = np.where(models < 0, self.models, models)
        others = by_model.where(by_model.label != self.models[by_model.owner])
        if len(others.owner):
            mixed = _place(others.owner, others.bucket)
            cells = cells.where(~np.isin(_place(cells.owner, cells.bucket // 24), mixed))
        self.days = Days.of(cells, labels)
        self._cells = cells
        self._labels = labels

    def describe(self, owner: int, first_split: int, since: int, evidence: float) -> Fall:
        """A fall that `steepest` found, in full."""
        start, stop = np.searchsorted(self._cells.owner, [owner, owner + 1])
        own = self._cells.where(np.arange(start, stop))
        own = Cells(np.zeros_like(own.owner), own.bucket, own.label, own.count)
        spans = [((first_split - PAST_DAYS) * 24, since * 24 - 1), (since * 24, LAST_BUCKET)]
        [before], [after] = figures_in(own, 1, spans, self._labels)

        def complaints(figures: Figures, aspect: str | None) -> int:
            return figures.aspects.get(aspect or "", Split()).negative

        def rise(aspect: str) -> float:
            then, now = (complaints(f, aspect) / (f.positive + f.negative) for f in (before, after))
            return now - then

        blamed = sorted(name for name, own in after.aspects.items() if own.negative >= _LEAST_COMPLAINTS)
        aspect = max((name for name in blamed if rise(name) > 0), key=rise, default=None)
        return Fall(
            day_of(since * 24),
            Rate.of(before),
            Rate.of(after),
            aspect,
            complaints(before, aspect),
            complaints(after, aspect),
            round(evidence, 2),
            evidence >= CLEAR_EVIDENCE,
        )


def first_recent_day(today: int) -> int:
    return today - RECENT_DAYS + 1


def steepest(days: Days, owners: int, first_split: int, last_day: int) -> tuple[Floats, Integers]:
    """Each owner's evidence for a fall that began on `first_split` or later and still lasts, and its day.

    The past that it is held against starts PAST_DAYS before `first_split`. No fall has evidence 0.
    """
    days = days.where((days.day >= first_split - PAST_DAYS) & (days.day <= last_day))
    edges = np.searchsorted(days.owner, np.arange(owners + 1))
    running = np.zeros((2, len(days.day) + 1))
    np.cumsum([days.positive, days.negative], axis=1, out=running[:, 1:])
    rows = np.flatnonzero(days.day >= first_split)
    owner = days.owner[rows]
    before = running[:, rows] - running[:, edges[owner]]
    after = running[:, edges[owner + 1]] - running[:, rows]

    lower = (before.sum(axis=0) >= LEAST_PAST_REVIEWS) & (_rate(before) - _rate(after) >= _LEAST_DROP)
    tried = np.flatnonzero(lower & (after[1] >= _LEAST_NEGATIVE_REVIEWS))
    weights = _evidence(before[:, tried], after[:, tried])
    strong = np.flatnonzero(weights >= SOME_EVIDENCE)
    winners = strong[_last_of_each(owner[tried[strong]], weights[strong])]
    best = tried[winners]
    evidence, since, split = np.zeros(owners), np.zeros(owners, np.int64), np.full(owners, len(rows))
    evidence[owner[best]], since[owner[best]], split[owner[best]] = (
        weights[winners],
        days.day[rows[best]],
        best,
    )

    # A fall is over if, from some later day on, the rate is clearly up again and near its old level.
    later = np.flatnonzero(np.arange(len(rows)) > split[owner])
    start, tail = split[owner[later]], after[:, later]
    back = _rate(tail) > _rate(before[:, start]) - _LEAST_DROP
    evidence[owner[later[back & (_evidence(after[:, start] - tail, tail) >= _RECOVERY_EVIDENCE)]]] = 0
    return evidence, since


def _rate(counts: Floats) -> Floats:
    rate: Floats = counts[0] / np.maximum(counts.sum(axis=0), 1)
    return rate


def _evidence(first: Floats, second: Floats) -> Floats:
    """For two rates against one. Each argument is a row of positives above a row of negatives."""

    def fit(counts: Floats) -> Floats:
        shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=0), 1)
        likelihood: Floats = (counts * np.log(shares)).sum(axis=0)
        return likelihood

    return fit(first) + fit(second) - fit(first + second)
