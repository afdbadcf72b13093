"""One row to one review. Opens no file, so it also serves rows that something else has read."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import time_ns
from typing import Any

from reviewpulse.errors import InvalidReviewError
from reviewpulse.files.cells import LABELS, NO, NOTHING, YES, read_id, read_stars, withdrawing_words, word
from reviewpulse.files.columns import Layout
from reviewpulse.files.dates import read_date, read_message_time
from reviewpulse.files.ids import DerivedIds
from reviewpulse.files.options import ReadOptions
from reviewpulse.files.table import flatten
from reviewpulse.review import Review, parse_deleted, parse_id, parse_name, parse_rating, parse_texts

_VALUES_REMEMBERED = 10_000
_LONGEST_REMEMBERED = 100
_LONGEST_DAY = len("September 30, 2025")


def converter(
    layout: Layout, names: Sequence[str], options: ReadOptions, ids: DerivedIds
) -> Callable[[Any], Review]:
    """A function from a table's rows, in order, to reviews. It raises InvalidReviewError for a bad one."""
    typed, nested, need_ids = layout.typed, layout.nested, options.need_ids

    def place(name: str | None) -> Any:
        """A field with no column reads the key None, which no Row has, or the None that ends a GridRow."""
        return name if typed else -1 if name is None else names.index(name)

    def column(field: str) -> Any:
        return place(layout.columns.get(field))

    product_at, id_at, text_at, title_at = map(column, ("product_id", "review_id", "text", "title"))
    time_at, rating_at, label_at = map(column, ("timestamp", "rating", "label"))
    category_at, name_at, deleted_at = map(column, ("category", "product_name", "deleted"))
    authors, has_labels = list(map(place, layout.authors)), "label" in layout.columns
    must_have_id = layout.messages and need_ids
    order, derive = layout.date_order, ids.derive

    read_time = read_message_time if layout.messages and time_at == "timestamp" else read_date
    days = _Remembered(lambda day: read_time(day, order, time_ns() // 1_000_000))
    ratings = _Remembered(lambda value: parse_rating(value) or parse_rating(read_stars(value)))
    labels = _Remembered(partial(_label, {"0": 1.0, "1": 5.0} if layout.binary_labels else LABELS))
    statuses = [
        (place(name), _Remembered(partial(_is_one_of, withdrawing_words(name)))) for name in layout.statuses
    ]
    read_category = _any_value_as_name if "category" in options.columns else parse_name

    def convert(row: Any) -> Review:
        get = (flatten(row) if nested else row).get if typed else row.__getitem__
        product, review_id, deleted = get(product_at), get(id_at), get(deleted_at)
        if not typed:
            product = product and read_id("product_id", product)
            review_id = review_id and read_id("review_id", review_id)
            deleted = deleted and _yes_or_no(deleted)
        if product is None or product == "":
            product = options.product
        product = parse_id("product_id", product) if need_ids or product is not None else ""
        has_id = must_have_id or review_id not in (None, "")
        review_id = parse_id("review_id", review_id) if has_id else ""

        deleted = deleted is not None and parse_deleted(deleted)
        for status_at, withdrawn in statuses:
            deleted = deleted or withdrawn[str(get(status_at))]
        if deleted and (has_id or not need_ids):
            return Review(product, review_id, deleted=True)

        text, title = parse_texts(get(text_at), get(title_at))
        when, stars = get(time_at), get(rating_at)
        if type(when) is str and len(when) <= _LONGEST_DAY:
            timestamp = days[when]
        else:
            timestamp = read_time(when, order, time_ns() // 1_000_000)
        rating = None if stars is None else ratings[str(stars)]
        if rating is None and has_labels:
            rating = labels[str(get(label_at))]

        if need_ids and not has_id:
            # A row of totals or units has none of these; its average is no whole number of stars.
            if not (timestamp or text.strip() or title.strip() or (rating and rating.is_integer())):
                raise InvalidReviewError("the row has no id, text, date or rating")
            review_id = derive(product, map(get, authors), timestamp, title, text)
            if deleted:
                return Review(product, review_id, deleted=True)
        category, product_name = get(category_at), get(name_at)
        category = None if category is None else read_category(category)
        product_name = None if product_name is None else parse_name(product_name)
        return Review(product, review_id, text, title, timestamp, rating, category, product_name)

    return convert


class _Remembered(dict[str, Any]):
    """Days, stars and statuses repeat, and a look-up is far quicker than reading one again."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __missing__(self, text: str) -> Any:
        value = self.read(text)
        if len(self) < _VALUES_REMEMBERED and len(text) <= _LONGEST_REMEMBERED:
            self[text] = value
        return value


def _label(ratings: Mapping[str, float], text: str) -> float | None:
    return ratings.get(word(text))


def _is_one_of(words: frozenset[str], text: str) -> bool:
    return word(text) in words


def _any_value_as_name(value: Any) -> str | None:
    return parse_name(str(value) if isinstance(value, int | float) else value)


def _yes_or_no(cell: str) -> Any:
    answer = word(cell)
    return answer in YES if answer in YES or answer in NO or cell.strip() in NOTHING else cell
