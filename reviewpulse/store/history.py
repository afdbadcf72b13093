"""Counts by day: one product's history, and every product's in bounded pieces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from reviewpulse.store.connection import Script
from reviewpulse.store.figures import figures_in
from reviewpulse.store.keys import Keys
from reviewpulse.store.labels import Label, LabelTable, is_of_kind
from reviewpulse.store.tallies import Cells, Integers, unpack
from reviewpulse.windows import day_of

_PIECE_PRODUCTS = 1000
_PIECE_BYTES = 1 << 20


class Period(msgspec.Struct, gc=False):
    first_day: date
    last_day: date
    positive: int
    negative: int
    unscored: int
    positive_rate: float | None
    interval: tuple[float, float] | None
    mean_stars: float | None


@dataclass(frozen=True)
class Piece:
    """Some products' counts. A cell's owner is an index into `ids`."""

    ids: Sequence[str]
    cells: Cells
    labels: Sequence[Label]

    def reviews(self) -> Cells:
        """Only the cells that count reviews, scored or not."""
        return self.cells.where(is_of_kind(self.cells, self.labels, "reviews"))


class History:
    def __init__(self, client: Any, keys: Keys) -> None:
        self._counts = Script(client, keys, "counts", flags="no-writes")
        self._labels = LabelTable()

    def piece(self, product_ids: Sequence[str]) -> Piece:
        """The first of these products, and as many more as fit."""
        label_text, strings = self._counts(_PIECE_BYTES, *product_ids[:_PIECE_PRODUCTS])
        labels = self._labels = self._labels.updated(label_text)
        return Piece(product_ids[: len(strings)], unpack(strings).cells, labels.labels)

    def pieces(self, product_ids: Iterable[str]) -> Iterator[Piece]:
        remaining = iter(product_ids)
        waiting: list[str] = []
        while waiting := waiting + list(islice(remaining, _PIECE_PRODUCTS - len(waiting))):
            piece = self.piece(waiting)
            waiting = waiting[len(piece.ids) :]
            yield piece

    def volume(self, product_id: str) -> Integers:
        """Reviews on each day, by the day's number: its first bucket over 24."""
        cells = self.piece([product_id]).reviews()
        return np.bincount(cells.bucket // 24, cells.count, 1).astype(np.int64)

    def periods(self, product_id: str, span: tuple[int, int], days: int) -> list[Period]:
        """Runs of `days` days, counted back from the span's end: those that have reviews, oldest first."""
        piece, first, last = self.piece([product_id]), max(span[0], 24), span[1] // 24
        cells = piece.cells
        shown = is_of_kind(cells, piece.labels, "reviews", "stars")
        cells = cells.where(shown & (cells.bucket >= first) & (cells.bucket <= span[1]))
        ends, owner = np.unique(last - (last - cells.bucket // 24) // days * days, return_inverse=True)
        by_period = Cells(owner, cells.bucket, cells.label, cells.count)
        [figures] = figures_in(by_period, len(ends), [span], piece.labels)
        return [
            Period(
                day_of(max((end - days + 1) * 24, first)),
                day_of(end * 24),
                own.positive,
                own.negative,
                own.unscored,
                own.positive_rate,
                own.interval,
                own.mean_stars,
            )
            for end, own in zip(ends.tolist(), figures, strict=True)
            if own.reviews
        ]
