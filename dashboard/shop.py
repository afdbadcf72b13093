"""What the routes read from, and the period that a request asks about."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query

from dashboard.passes import Kept, Passes
from dashboard.search import SearchIndex
from reviewpulse.store.alerts import AlertStore
from reviewpulse.store.history import History
from reviewpulse.store.keys import SHOP, Keys
from reviewpulse.store.reader import Order, Product, Reader
from reviewpulse.store.survey import Survey, survey
from reviewpulse.windows import LAST_BUCKET, Window, bucket_at, day_of, last_bucket_of

# With more products than this waiting for the refresher, correcting a stored ranking is no longer quick.
_MOST_DUE = 100
# Up to this many products, a pass over them all is quick enough to take the place of a ranking that trails.
_SMALL_SHOP = 20_000
_SILENT_SECONDS = 60


@dataclass(frozen=True)
class When:
    """A window, ending with `as_of` or else now. `last_day` numbers its last day."""

    window: Window
    as_of: date | None
    now: float
    span: tuple[int, int]
    last_day: int

    @property
    def day(self) -> date:
        return day_of(self.last_day * 24)


async def _when(
    window: Annotated[str, Query(max_length=8, description="Hours (24h), days (7d) or all.")] = "all",
    as_of: Annotated[date | None, Query(description="End the window with this UTC day.")] = None,
) -> When:
    parsed, now = Window.parse(window), time.time()
    if as_of and last_bucket_of(as_of) > LAST_BUCKET:
        raise HTTPException(422, "The as-of day is too far ahead.")
    span = parsed.span_as_of(as_of) if as_of else parsed.span(bucket_at(now))
    return When(parsed, as_of, now, span, (span[1] if as_of else bucket_at(now)) // 24)


Asked = Annotated[When, Depends(_when)]
ProductId = Annotated[str, Query(max_length=512, description="A product's id. Without one, the shop.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class Shop:
    def __init__(self, client: Any, keys: Keys) -> None:
        self.reader = Reader(client, keys)
        self.history = History(client, keys)
        self.alerts = AlertStore(client, keys)
        self._client = client
        self._keys = keys
        self._surveys: Passes[Survey] = Passes(16)
        self._index: Passes[SearchIndex] = Passes(1)

    def require(self, product_id: str) -> None:
        if product_id != SHOP and not self.reader.knows(product_id):
            raise HTTPException(404, "No product has this id.")

    def product_page(self, offset: int, limit: int) -> list[str]:
        return [own.decode() for own in self._client.zrange(self._keys.products, offset, offset + limit - 1)]

    def products(self, ids: Sequence[str], when: When) -> list[Product]:
        return list(map(Product, ids, self.reader.names(ids), self.reader.figures(ids, [when.span])[0]))

    def ranked(self, when: When, order: Order, start: int, end: int) -> tuple[list[Product], datetime]:
        """A slice of a ranking, and when its order was worked out."""
        keys, now = self._keys, datetime.fromtimestamp(when.now, UTC)
        pipeline = self._client.pipeline().hmget(keys.meta, "windows", "consumed_at")
        pipeline.zcount(keys.due, "-inf", when.now + 60).zcard(keys.products)
        pipeline.zrange(keys.ranking(order, when.window.name), start, end - 1, desc=order == "best")
        (windows, consumed_at), due, products, stored = pipeline.execute()
        if not when.as_of and when.window.name.encode() in (windows or b"").split(b","):
            if 0 < due <= _MOST_DUE:
                return self.reader.ranking(when.window, when.now, order=order, limit=end)[start:], now
            if not due or (products > _SMALL_SHOP and when.now - float(consumed_at or 0) < _SILENT_SECONDS):
                return self.products([own.decode() for own in stored], when), now
        kept = self.survey(when)
        head = kept.value.best if order == "best" else kept.value.worst
        return self.products([product for _, product in head[start:end]], when), kept.computed_at

    def survey(self, when: When) -> Kept[Survey]:
        return self._surveys.get(
            (when.span, when.last_day),
            lambda: survey(self.history.pieces(self.reader.product_ids()), when.span, when.last_day),
        )

    def search_index(self) -> SearchIndex:
        return self._index.get(None, lambda: SearchIndex(self.reader)).value
