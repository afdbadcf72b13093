"""Every product's figures as CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from dashboard.shop import Asked, Shop, When
from reviewpulse.store.figures import Figures, Split, figures_in
from reviewpulse.store.keys import SHOP

_COLUMNS = (
    "positive",
    "negative",
    "unscored",
    "positive_rate",
    "interval_low",
    "interval_high",
    "mean_stars",
)
# Where lists are separated by semicolons, a spreadsheet starts a new cell at one, even inside quotes.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\x00-\x1f\"]*[-=+@＝＋－＠])")


def _text(value: str) -> str:
    return _FORMULA_START.sub(r"\1'", value)


def _line(product_id: str, name: str | None, own: Figures, aspects: Sequence[str]) -> list[object]:
    measures = (own.positive_rate, *(own.interval or (None, None)), own.mean_stars)
    splits = (own.aspects.get(aspect) or Split() for aspect in aspects)
    return [
        *(_text(product_id), _text(name or ""), own.positive, own.negative, own.unscored),
        *(None if measure is None else round(measure, 4) for measure in measures),
        *chain.from_iterable((split.positive, split.negative) for split in splits),
    ]


def _encoded(lines: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()


def _chunks(shop: Shop, when: When, aspects: Sequence[str]) -> Iterator[bytes]:
    aspect_columns = (_text(f"{aspect}_{kind}") for aspect in aspects for kind in ("praise", "complaints"))
    # Without the byte order mark, Excel reads UTF-8 as the system's old code page.
    yield "\ufeff".encode() + _encoded([["product_id", "name", *_COLUMNS, *aspect_columns]])
    for piece in shop.history.pieces(shop.reader.product_ids()):
        [figures] = figures_in(piece.cells, len(piece.ids), [when.span], piece.labels)
        found = zip(piece.ids, shop.reader.names(piece.ids), figures, strict=True)
        yield _encoded(_line(product, name, own, aspects) for product, name, own in found if own.reviews)


def export_routes(shop: Shop) -> APIRouter:
    routes = APIRouter()

    @routes.get(
        "/export.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
    )
    def export(when: Asked) -> StreamingResponse:
        """A row for each product with a review in the window."""
        [[whole]] = shop.reader.figures([SHOP], [when.span])
        headers = {
            "Content-Disposition": f'attachment; filename="products-{when.window.name}-{when.day}.csv"'
        }
        return StreamingResponse(_chunks(shop, when, sorted(whole.aspects)), 200, headers, "text/csv")

    return routes
