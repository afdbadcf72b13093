"""GET /v1/status: the state of counting, and the period that has data."""

import time
from datetime import date

import msgspec
import numpy as np
from fastapi import APIRouter, Response

from dashboard.replies import documented, reply
from dashboard.shop import Shop
from reviewpulse.store.keys import SHOP
from reviewpulse.store.reader import Status
from reviewpulse.store.survey import ENOUGH_REVIEWS
from reviewpulse.store.tallies import Integers
from reviewpulse.windows import bucket_at, day_of

_CURRENT_DAYS = 7


class View(msgspec.Struct):
    window: str
    as_of: date | None


class Overview(Status):
    """`first_day` and `last_day` are those of the dated reviews. `opening` is the period to show first."""

    reviews: int
    undated: int
    models: dict[str, int]
    first_day: date | None
    last_day: date | None
    today: date
    opening: View
    enough_reviews: int


def _opening(volume: Integers, last: int, today: int, products: int) -> View:
    """The shortest period that ends with the data, and has half of it or enough to judge most products."""
    end = today if last > today - _CURRENT_DAYS else last
    wanted = max(1, min(volume.sum() / 2, 5 * ENOUGH_REVIEWS * products))
    as_of = day_of(end * 24) if 0 < end < today else None
    for days in (30, 90, 365):
        if volume[max(1, end - days + 1) : end + 1].sum() >= wanted:
            return View(f"{days}d", as_of)
    return View("all", as_of)


def status_routes(shop: Shop) -> APIRouter:
    routes = APIRouter()

    @routes.get("/status", **documented(Overview))
    def status() -> Response:
        """Consumer lag, dead letters, whether the counts are whole, and which days have reviews."""
        state, volume = shop.reader.status(), shop.history.volume(SHOP)
        dated, today = (np.flatnonzero(volume[1:]) + 1).tolist(), bucket_at(time.time()) // 24
        return reply(
            Overview(
                **msgspec.structs.asdict(state),
                reviews=int(volume.sum()),
                undated=int(volume[0]),
                models=shop.reader.models(),
                first_day=day_of(dated[0] * 24) if dated else None,
                last_day=day_of(dated[-1] * 24) if dated else None,
                today=day_of(today * 24),
                opening=_opening(volume, dated[-1] if dated else 0, today, state.products),
                enough_reviews=ENOUGH_REVIEWS,
            )
        )

    return routes
