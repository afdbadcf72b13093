"""From cells to the figures that people read."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import sqrt

import msgspec
import numpy as np

from reviewpulse.store.labels import Label
from reviewpulse.store.tallies import Cells

_Z = 1.959963984540054


class Split(msgspec.Struct, gc=False):
    positive: int = 0
    negative: int = 0


class Sentences(Split):
    neutral: int = 0


class Figures(msgspec.Struct, gc=False):
    """One product, or the shop, over one span of time. `aspects` counts sentences, `topics` reviews."""

    positive: int = 0
    negative: int = 0
    unscored: int = 0
    positive_rate: float | None = None
    interval: tuple[float, float] | None = None
    mean_stars: float | None = None
    sentences: Sentences = msgspec.field(default_factory=Sentences)
    topics: dict[str, Split] = {}
    aspects: dict[str, Split] = {}
    models: dict[str, int] = {}

    @property
    def reviews(self) -> int:
        return self.positive + self.negative + self.unscored

    @property
    def bounds(self) -> tuple[float, float]:
        """What rankings sort by. With no scored review the rate could be anything."""
        return self.interval or (0.0, 1.0)


NOTHING = Figures()


def wilson_interval(positive: int, negative: int) -> tuple[float, float]:
    total = positive + negative
    centre = positive + _Z * _Z / 2
    spread = _Z * sqrt(positive * negative / total + _Z * _Z / 4)
    scale = total + _Z * _Z
    return (centre - spread) / scale if positive else 0.0, (centre + spread) / scale if negative else 1.0


def figures_in(
    cells: Cells, owners: int, spans: Iterable[tuple[int, int]], labels: Sequence[Label]
) -> list[list[Figures]]:
    """For each span of buckets, each owner's figures. Equal ones may be shared; empty ones are NOTHING."""
    used = np.bincount(cells.label) > 0
    meanings = [labels[label] for label in np.flatnonzero(used).tolist()]
    place = cells.owner * len(meanings) + (np.cumsum(used) - 1)[cells.label]
    results, result, before = [], [NOTHING] * owners, np.zeros(len(place), np.bool_)
    for first, last in spans:
        inside = (cells.bucket >= first) & (cells.bucket <= last)
        # Most products have few reviews, so most of their windows are empty or repeat the one before.
        differs = np.zeros(owners, np.bool_)
        differs[cells.owner[inside != before]] = True
        result, before = result.copy(), inside
        results.append(result)
        if not differs.any():
            continue
        chosen = inside & differs[cells.owner]
        sums = np.bincount(place[chosen], cells.count[chosen])
        found = np.flatnonzero(sums)
        owner, meaning = np.divmod(found, len(meanings))
        counts = list(zip(meaning.tolist(), sums[found].astype(np.int64).tolist(), strict=True))
        which = np.flatnonzero(differs)
        edges = pairwise([*np.searchsorted(owner, which).tolist(), len(counts)])
        for index, (start, end) in zip(which.tolist(), edges, strict=True):
            result[index] = _figures(counts[start:end], meanings) if start < end else NOTHING
    return results


def _figures(counts: Iterable[tuple[int, int]], meanings: Sequence[Label]) -> Figures:
    figures = Figures()
    rated, stars = 0, 0.0
    for index, count in counts:
        kind, name, sentiment = meanings[index]
        if kind == "aspect":
            setattr(figures.aspects.setdefault(name, Split()), sentiment, count)
        elif kind == "sentences":
            setattr(figures.sentences, sentiment, count)
        elif kind == "reviews":
            setattr(figures, sentiment, getattr(figures, sentiment) + count)
            if name:
                setattr(figures.topics.setdefault(name, Split()), sentiment, count)
        elif kind == "stars":
            rated += count
            stars += count * float(name)
        else:
            figures.models[name] = count
    if scored := figures.positive + figures.negative:
        figures.positive_rate = figures.positive / scored
        figures.interval = wilson_interval(figures.positive, figures.negative)
    if rated:
        figures.mean_stars = stars / rated
    return figures
