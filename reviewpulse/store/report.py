"""A report: the shop's figures with a ranking, or with one product's."""

from datetime import date, datetime
from typing import Any

import msgspec

from reviewpulse.errors import UsageError
from reviewpulse.store.figures import Figures
from reviewpulse.store.keys import SHOP
from reviewpulse.store.reader import Order, Product, Reader
from reviewpulse.windows import Window, bucket_at, day_of


class Report(msgspec.Struct):
    """`mixed_models` is true if several models scored the shop's reviews in the window."""

    window: str
    as_of: date
    incomplete_before: datetime | None
    lag: int
    dead_letters: int
    mixed_models: bool
    rescoring: bool
    shop: Figures
    products: list[Product]

    def as_json(self) -> bytes:
        """The public form, with each product's figures beside its id."""
        fields: dict[str, Any] = msgspec.structs.asdict(self)
        fields["products"] = [
            {
                "product_id": product.product_id,
                "name": product.name,
                **msgspec.structs.asdict(product.figures),
            }
            for product in self.products
        ]
        return msgspec.json.encode(fields)


def make_report(
    reader: Reader,
    window: Window,
    now: float,
    *,
    product_id: str | None = None,
    as_of: date | None = None,
    order: Order = "best",
    limit: int = 0,
) -> Report:
    status = reader.status()
    span = window.span_as_of(as_of) if as_of else window.span(bucket_at(now))
    [[shop]] = reader.figures([SHOP], [span])
    if product_id is None:
        products = reader.ranking(window, now, as_of=as_of, order=order, limit=limit)
    elif product_id == SHOP:
        raise UsageError("A product's id can't be empty.")
    else:
        [[figures]], [name] = reader.figures([product_id], [span]), reader.names([product_id])
        products = [Product(product_id, name, figures)]
    day = as_of or day_of(bucket_at(now))
    state = status.incomplete_before, status.lag, status.dead_letters, len(shop.models) > 1, status.rescoring
    return Report(window.name, day, *state, shop, products)
