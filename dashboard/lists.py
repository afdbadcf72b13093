"""Routes for lists of products: all of them, searches and rankings."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import chain, islice
from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response

from dashboard.figures import Row, quotes_within
from dashboard.replies import documented, reply
from dashboard.shop import Asked, Limit, Offset, Shop, When
from reviewpulse.store.falls import Fall
from reviewpulse.store.quotes import Quote
from reviewpulse.store.reader import Order, Product
from reviewpulse.store.survey import LONGEST_LIST

_MOST_MATCHES = 10_000


class Products(msgspec.Struct):
    """`next_offset` is null on the last page. The order dates from `computed_at`; the figures are current."""

    window: str
    as_of: date
    computed_at: datetime
    next_offset: int | None
    products: list[Row]


class Falling(msgspec.Struct):
    """`quote` is a recent complaint about the aspect that moved most."""

    product_id: str
    name: str | None
    fall: Fall
    quote: Quote | None


class Falls(msgspec.Struct):
    """Of the `reviewed` products with a review in the window, `judged` have at least 10 scored ones."""

    window: str
    as_of: date
    computed_at: datetime
    next_offset: int | None
    reviewed: int
    judged: int
    products: list[Falling]


def _page(
    found: Sequence[Product], when: When, offset: int, limit: int, made: datetime | None = None
) -> Response:
    rows = [
        Row(**msgspec.structs.asdict(own.figures), product_id=own.product_id, name=own.name) for own in found
    ]
    made, following = made or datetime.fromtimestamp(when.now, UTC), _next_offset(found, offset, limit)
    return reply(Products(when.window.name, when.day, made, following, rows[:limit]))


def _next_offset(found: Sequence[object], offset: int, limit: int) -> int | None:
    """`found` was asked to hold one more than the page."""
    return offset + limit if len(found) > limit else None


def _end_of_page(offset: int, limit: int, longest: int) -> int:
    """One past the page's end, to tell whether another follows."""
    if offset >= longest:
        raise HTTPException(422, f"This list ends after {longest:,}. /v1/export.csv has every product.")
    return min(offset + limit + 1, longest)


def list_routes(shop: Shop) -> APIRouter:
    routes = APIRouter()

    @routes.get("/products", **documented(Products, slow=True))
    def products(
        when: Asked,
        q: Annotated[str, Query(max_length=512, description="Words that the id or name must contain.")] = "",
        offset: Offset = 0,
        limit: Limit = 50,
    ) -> Response:
        """Every product, or those that match, in the order of their ids. An exact id comes first."""
        if not q.strip():
            return _page(shop.products(shop.product_page(offset, limit + 1), when), when, offset, limit)
        end = _end_of_page(offset, limit, _MOST_MATCHES)
        matches = chain([q] * shop.reader.knows(q), (own for own in shop.search_index().find(q) if own != q))
        return _page(shop.products(list(islice(matches, offset, end)), when), when, offset, limit)

    @routes.get("/rankings/falling", **documented(Falls, slow=True))
    def falling(when: Asked, offset: Offset = 0, limit: Limit = 20) -> Response:
        """Products whose rate fell during the window and has stayed down, strongest evidence first."""
        end, kept = _end_of_page(offset, limit, LONGEST_LIST), shop.survey(when)
        found = kept.value.falling[offset:end]
        shown = [
            Falling(product, name, fall, complaint(product, fall, when))
            for (product, fall), name in zip(found, shop.reader.names([own for own, _ in found]), strict=True)
        ]
        following, counts = _next_offset(found, offset, limit), (kept.value.reviewed, kept.value.judged)
        return reply(Falls(when.window.name, when.day, kept.computed_at, following, *counts, shown[:limit]))

    def complaint(product_id: str, fall: Fall, when: When) -> Quote | None:
        for quote in quotes_within(shop, product_id, when):
            if (quote.aspect, quote.sentiment) == (fall.aspect, "negative") and (
                quote.day or date.min
            ) >= fall.since:
                return quote
        return None

    @routes.get("/rankings/{order}", **documented(Products, slow=True))
    def ranking(order: Order, when: Asked, offset: Offset = 0, limit: Limit = 20) -> Response:
        """The best by the low end of their interval, or the worst by the high end."""
        found, computed_at = shop.ranked(when, order, offset, _end_of_page(offset, limit, LONGEST_LIST))
        return _page(found, when, offset, limit, computed_at)

    return routes
