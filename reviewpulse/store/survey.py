"""One pass over every product, for the lists that Redis doesn't keep ready."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from reviewpulse.store.falls import Comparable, Days, Fall, first_recent_day, steepest
from reviewpulse.store.figures import wilson_interval
from reviewpulse.store.history import Piece
from reviewpulse.store.tallies import Cells

LONGEST_LIST = 1000
# Below this many scored reviews, the interval can be over 50 points wide.
ENOUGH_REVIEWS = 10


@dataclass
class Survey:
    """The head of each list, in the order of the stored rankings. `judged` have ENOUGH_REVIEWS."""

    reviewed: int = 0
    judged: int = 0
    best: list[tuple[float, str]] = field(default_factory=list)
    worst: list[tuple[float, str]] = field(default_factory=list)
    falling: list[tuple[str, Fall]] = field(default_factory=list)


def survey(pieces: Iterable[Piece], span: tuple[int, int], last_day: int) -> Survey:
    """Memory stays at one piece and the three lists, however many products there are."""
    found = Survey()
    # A window of a day or a week would see only the tail of a fall, and disagree with its alert.
    first_split = min(span[0] // 24, first_recent_day(last_day))
    bounds = cache(lambda good, bad: wilson_interval(good, bad) if good + bad else (0.0, 1.0))
    for piece in pieces:
        owners, reviews = len(piece.ids), piece.reviews()
        inside = reviews.where((reviews.bucket >= span[0]) & (reviews.bucket <= span[1]))
        present = np.flatnonzero(np.bincount(inside.owner, inside.count, owners))
        totals = Days.of(inside, piece.labels)
        good, bad = (
            np.bincount(totals.owner, counts, owners).astype(np.int64)[present]
            for counts in (totals.positive, totals.negative)
        )
        found.reviewed += len(present)
        found.judged += int((good + bad >= ENOUGH_REVIEWS).sum())
        ids = [piece.ids[owner] for owner in present.tolist()]
        ends = list(map(bounds, good.tolist(), bad.tolist()))
        found.best += [(low, product) for (low, _), product in zip(ends, ids, strict=True)]
        found.worst += [(high, product) for (_, high), product in zip(ends, ids, strict=True)]
        found.best.sort(reverse=True)
        found.worst.sort()
        del found.best[LONGEST_LIST:], found.worst[LONGEST_LIST:]

        complained_of = np.isin(piece.cells.owner, present[bad > 0])
        _add_falls(found, piece, piece.cells.where(complained_of), first_split, last_day)
    return found


def _add_falls(found: Survey, piece: Piece, cells: Cells, first_day: int, last_day: int) -> None:
    comparable = Comparable(cells, len(piece.ids), piece.labels, last_day)
    evidence, since = steepest(comparable.days, len(piece.ids), first_day, last_day)
    least = found.falling[-1][1].evidence if len(found.falling) == LONGEST_LIST else 0
    new = [
        (piece.ids[owner], comparable.describe(owner, first_day, int(since[owner]), float(evidence[owner])))
        for owner in np.flatnonzero(evidence > least).tolist()
    ]
    if new:
        found.falling = heapq.nlargest(LONGEST_LIST, found.falling + new, key=lambda row: row[1].evidence)
