"""Routes for one product or the shop: rates, history, aspects and alerts."""

from datetime import date
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Response

from dashboard.replies import documented, reply
from dashboard.shop import Asked, Limit, Offset, ProductId, Shop, When
from reviewpulse.store.alerts import Alert
from reviewpulse.store.falls import Rate
from reviewpulse.store.figures import Figures, Split, wilson_interval
from reviewpulse.store.history import Period
from reviewpulse.store.keys import SHOP
from reviewpulse.store.quotes import Quote
from reviewpulse.windows import LONGEST_DAYS, UNDATED, day_of


class Row(Figures, kw_only=True):
    """A product's figures. The shop has no id. `aspects` counts sentences, `topics` reviews."""

    product_id: str | None
    name: str | None


class Rates(Row, kw_only=True):
    """`previous` is the window of the same length before this one."""

    window: str
    as_of: date
    previous: Rate | None


class History(msgspec.Struct):
    product_id: str | None
    window: str
    as_of: date
    periods: list[Period]


class Aspect(Rate):
    """Counts sentences: praise is positive, and complaints are negative."""

    aspect: str
    quotes: list[Quote]


class Aspects(msgspec.Struct):
    product_id: str | None
    window: str
    as_of: date
    aspects: list[Aspect]


class Topic(Rate):
    topic: str


class Topics(msgspec.Struct):
    product_id: str | None
    window: str
    as_of: date
    topics: list[Topic]


class Alerts(msgspec.Struct):
    total: int
    alerts: list[Alert]


def _rate(own: Split) -> tuple[int, int, float, tuple[float, float]]:
    good, bad = own.positive, own.negative
    return good, bad, good / (good + bad), wilson_interval(good, bad)


def quotes_within(shop: Shop, product_id: str, when: When) -> list[Quote]:
    first, last = day_of(when.span[0]), day_of(when.span[1])
    has_undated = when.span[0] == UNDATED
    return [q for q in shop.reader.quotes(product_id) if (first <= q.day <= last if q.day else has_undated)]


def figure_routes(shop: Shop) -> APIRouter:
    routes = APIRouter()

    @routes.get("/rates", **documented(Rates))
    def rates(when: Asked, product: ProductId = SHOP) -> Response:
        """A product's figures, or the shop's."""
        shop.require(product)
        (first, last), length = when.span, when.window.length
        earlier = (max(2 * first - last - 1, 24), first - 1)
        [figures], [before] = shop.reader.figures([product], [when.span, earlier])
        # The hours of an older day are summed, so a window of hours has no exact predecessor.
        previous = Rate.of(before) if length and when.window.step == 24 else None
        [name], fields = shop.reader.names([product]), msgspec.structs.asdict(figures)
        fields |= {"product_id": product or None, "name": name}
        return reply(Rates(**fields, window=when.window.name, as_of=when.day, previous=previous))

    @routes.get("/products/{product_id:path}", **documented(Rates))
    def product(product_id: str, when: Asked) -> Response:
        """The same as /v1/rates?product=ID."""
        return rates(when, product_id)

    @routes.get("/history", **documented(History))
    def history(
        when: Asked,
        product: ProductId = SHOP,
        days: Annotated[int, Query(ge=1, le=LONGEST_DAYS, description="Days in each period.")] = 1,
    ) -> Response:
        """Counts and rates for each day, or run of days, that has reviews. Undated reviews are left out."""
        shop.require(product)
        span = (when.span[0], min(when.span[1], when.last_day * 24 + 23))
        periods = shop.history.periods(product, span, days)
        return reply(History(product or None, when.window.name, when.day, periods))

    @routes.get("/aspects", **documented(Aspects))
    def aspects(when: Asked, product: ProductId = SHOP) -> Response:
        """Praise and complaints, most complaints first. A product's come with a few recent sentences."""
        shop.require(product)
        [[figures]], quotes = shop.reader.figures([product], [when.span]), quotes_within(shop, product, when)
        found = [
            Aspect(*_rate(own), name, [quote for quote in quotes if quote.aspect == name])
            for name, own in figures.aspects.items()
        ]
        found.sort(key=lambda aspect: (-aspect.negative, -aspect.positive, aspect.aspect))
        return reply(Aspects(product or None, when.window.name, when.day, found))

    @routes.get("/topics", **documented(Topics))
    def topics(when: Asked, product: ProductId = SHOP) -> Response:
        """Reviews by the topic that the model gave them, the commonest first."""
        shop.require(product)
        [[figures]] = shop.reader.figures([product], [when.span])
        found = [Topic(*_rate(own), name) for name, own in figures.topics.items()]
        found.sort(key=lambda topic: (-topic.positive - topic.negative, topic.topic))
        return reply(Topics(product or None, when.window.name, when.day, found))

    @routes.get("/alerts", **documented(Alerts))
    def alerts(
        state: Literal["open", "ended"] = "open",
        product: Annotated[str | None, Query(description="Only this product's.")] = None,
        offset: Offset = 0,
        limit: Limit = 50,
    ) -> Response:
        """Products whose recent rate is clearly below their past: the shop first, then the newest."""
        if state == "ended":
            found = [own for own in shop.alerts.ended_alerts() if product in (None, own.product_id or SHOP)]
        elif product is not None:
            found = shop.alerts.open_for([product])
        else:
            return reply(Alerts(shop.alerts.open_count(), shop.alerts.open_alerts(offset, limit)))
        return reply(Alerts(len(found), found[offset : offset + limit]))

    return routes
