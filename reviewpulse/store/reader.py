"""Reading Redis. Figures come from the counts, so they are exact even when no consumer is running."""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any, Literal

import msgspec

from reviewpulse.store.figures import Figures, figures_in
from reviewpulse.store.keys import SHOP, Keys, check_layout
from reviewpulse.store.labels import LabelTable
from reviewpulse.store.quotes import Quote, newest_quotes
from reviewpulse.store.tallies import Cells, unpack
from reviewpulse.windows import LAST_BUCKET, Window, bucket_at

Order = Literal["best", "worst"]

_CHUNK = 1000
# A rescore that was killed can't say so.
_RESCORE_SILENT_SECONDS = 120


class Product(msgspec.Struct, gc=False):
    product_id: str
    name: str | None
    figures: Figures


class Status(msgspec.Struct):
    """`incomplete_before` is set when Kafka no longer held some records from before that time."""

    products: int
    lag: int
    dead_letters: int
    consumed_at: datetime | None
    incomplete_before: datetime | None
    windows: list[str]
    rescoring: bool


class Reader:
    """A span is a first and last bucket, from a `Window`. SHOP may stand for a product."""

    def __init__(self, client: Any, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self._labels = LabelTable()

    def status(self) -> Status:
        keys, pipeline = self._keys, self._client.pipeline(transaction=False)
        pipeline.hgetall(keys.meta).hgetall(keys.checkpoints).hgetall(keys.ends).zcard(keys.products)
        meta, checkpoints, ends, products = pipeline.execute()
        check_layout(meta.get(b"layout"))
        return Status(
            products,
            sum(max(0, int(end) - int(checkpoints.get(field, 0))) for field, end in ends.items()),
            int(meta.get(b"dead_letters", 0)),
            _time(meta.get(b"consumed_at")),
            _time(meta.get(b"incomplete_before")),
            meta[b"windows"].decode().split(",") if b"windows" in meta else [],
            is_rescoring(meta.get(b"rescoring_at"), time.time()),
        )

    def knows(self, product_id: str) -> bool:
        return self._client.zscore(self._keys.products, product_id) is not None

    def names(self, product_ids: Sequence[str]) -> list[str | None]:
        stored = self._client.hmget(self._keys.names, product_ids) if product_ids else []
        return [name and name.decode() for name in stored]

    def figures(self, product_ids: Sequence[str], spans: Iterable[tuple[int, int]]) -> list[list[Figures]]:
        """For each span, each product's figures."""
        cells, labels = self._cells(product_ids)
        return figures_in(cells, len(product_ids), spans, labels.labels)

    def models(self) -> dict[str, int]:
        """All reviews, by the version of the model that scored them."""
        return self.figures([SHOP], [(0, LAST_BUCKET)])[0][0].models

    def _cells(self, product_ids: Sequence[str]) -> tuple[Cells, LabelTable]:
        counts = [self._keys.of(product, "counts") for product in product_ids]
        label_text, *strings = self._client.mget(self._keys.labels, *counts)
        labels = self._labels = self._labels.updated(label_text)
        return unpack([string or b"" for string in strings]).cells, labels

    def quotes(self, product_id: str) -> list[Quote]:
        pipeline = self._client.pipeline().get(self._keys.labels)
        label_text, stored = pipeline.lrange(self._keys.of(product_id, "quotes"), 0, -1).execute()
        labels = self._labels = self._labels.updated(label_text)
        return newest_quotes(stored, labels.labels)

    def ranking(
        self, window: Window, now: float, *, as_of: date | None = None, order: Order = "best", limit: int = 0
    ) -> list[Product]:
        """The first `limit` (0: all) of the products with a review in the window."""
        span = window.span_as_of(as_of) if as_of else window.span(bucket_at(now))
        shortlist = None if as_of else self._shortlist(window, now, order, limit)
        rows = self._with_reviews(self.product_ids() if shortlist is None else shortlist, span)
        if order == "best":
            ranked = heapq.nlargest(limit or 1 << 62, rows, key=lambda row: (row[1].bounds[0], row[0]))
        else:
            ranked = heapq.nsmallest(limit or 1 << 62, rows, key=lambda row: (row[1].bounds[1], row[0]))
        names = self.names([product for product, _ in ranked])
        return [
            Product(product, name, figures) for (product, figures), name in zip(ranked, names, strict=True)
        ]

    def _shortlist(self, window: Window, now: float, order: Order, limit: int) -> set[str] | None:
        """A stored ranking is right but for the products that are due, so its head and those are enough."""
        due, ranking = self._keys.due, self._keys.ranking(order, window.name)
        # A little past now, for reviews that arrive meanwhile and for clocks that differ.
        horizon = now + 60
        allowance = 2 * self._client.zcount(due, "-inf", horizon) + 10
        pipeline = (
            self._client.pipeline().hget(self._keys.meta, "windows").zrangebyscore(due, "-inf", horizon)
        )
        pipeline.zrange(ranking, 0, limit + allowance if limit else -1, desc=order == "best")
        windows, stale, head = pipeline.execute()
        if window.name.encode() not in (windows or b"").split(b",") or len(stale) > allowance:
            return None
        return {product.decode() for product in stale + head} - {SHOP}

    def product_ids(self) -> Iterator[str]:
        """Every product, in byte order."""
        after = b"-"
        while page := self._client.zrangebylex(self._keys.products, after, "+", start=0, num=10 * _CHUNK):
            yield from map(bytes.decode, page)
            after = b"(" + page[-1]

    def _with_reviews(
        self, product_ids: Iterable[str], span: tuple[int, int]
    ) -> Iterator[tuple[str, Figures]]:
        remaining = iter(product_ids)
        while chunk := list(islice(remaining, _CHUNK)):
            yield from (
                row for row in zip(chunk, self.figures(chunk, [span])[0], strict=True) if row[1].reviews
            )


def is_rescoring(rescoring_at: bytes | None, now: float) -> bool:
    return rescoring_at is not None and abs(now - float(rescoring_at)) < _RESCORE_SILENT_SECONDS


def _time(seconds: bytes | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(float(seconds), UTC)
