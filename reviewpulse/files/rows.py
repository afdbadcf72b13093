"""One row to one review. Opens no file, so it also serves rows that something else has read."""

import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from reviewpulse.errors import InvalidReviewError
from reviewpulse.files.cells import LABELS, NO, NOTHING, YES, read_id, read_stars, withdrawing_words, word
from reviewpulse.files.columns import Layout
from reviewpulse.files.dates import read_date, read_message_time
from reviewpulse.files.ids import DerivedIds
from reviewpulse.files.options import ReadOptions
from reviewpulse.files.table import Row, flatten
from reviewpulse.review import (
    Review,
    parse_deleted,
    parse_id,
    parse_name,
    parse_rating,
    parse_texts,
)


def converter(layout: Layout, options: ReadOptions, ids: DerivedIds | None = None) -> Callable[[Row], Review]:
    """A function from a file's rows, in order, to reviews. It raises InvalidReviewError for a bad one."""
    # A field with no column reads the key None, which no row has.
    column: Any = layout.columns.get
    product_at, id_at, text_at, title_at = map(column, ("product_id", "review_id", "text", "title"))
    time_at, rating_at, label_at = map(column, ("timestamp", "rating", "label"))
    category_at, name_at, deleted_at = map(column, ("category", "product_name", "deleted"))
    statuses = [(name, withdrawing_words(name)) for name in layout.statuses]
    labels = {"0": 1.0, "1": 5.0} if layout.binary_labels else LABELS
    typed, messages, nested, need_ids = layout.typed, layout.messages, layout.nested, options.need_ids
    any_category = "category" in options.columns
    read_time = read_message_time if messages and time_at == "timestamp" else read_date
    derive = (ids or DerivedIds()).derive

    def convert(row: Row) -> Review:
        get = (flatten(row) if nested else row).get
        product, review_id, deleted = get(product_at), get(id_at), get(deleted_at)
        if not typed:
            product, review_id = read_id("product_id", product), read_id("review_id", review_id)
            deleted = deleted and _yes_or_no(deleted)
        if product is None or product == "":
            product = options.product
        product = parse_id("product_id", product) if need_ids or product is not None else ""
        has_id = review_id not in (None, "") or (messages and need_ids)
        review_id = parse_id("review_id", review_id) if has_id else ""

        deleted = deleted is not None and parse_deleted(deleted)
        for name, words in statuses:
            deleted = deleted or word(get(name)) in words
        if deleted and (has_id or not need_ids):
            return Review(product, review_id, deleted=True)

        text, title = parse_texts(get(text_at), get(title_at))
        when, now = get(time_at), time.time_ns() // 1_000_000
        timestamp = None if when is None else read_time(when, layout.date_order, now)
        rating = parse_rating(stars := get(rating_at)) or parse_rating(read_stars(stars))
        if rating is None and label_at:
            rating = labels.get(word(get(label_at)))

        if need_ids and not has_id:
            if not (text.strip() or title.strip() or timestamp or (rating and rating.is_integer())):
                raise InvalidReviewError("the row has no id, text, date or rating")
            review_id = derive(product, map(get, layout.authors), timestamp, title, text)
            if deleted:
                return Review(product, review_id, deleted=True)
        category = get(category_at)
        if any_category and isinstance(category, int | float | Decimal):
            category = str(category)
        return Review(
            product, review_id, text, title, timestamp, rating, parse_name(category), parse_name(get(name_at))
        )

    return convert


def _yes_or_no(cell: str) -> Any:
    answer = word(cell)
    return answer in YES if answer in YES or answer in NO or cell.strip() in NOTHING else cell
