"""The review, and the rules for what may be one. Kafka messages, files and HTTP all pass through here."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from reviewpulse.errors import InvalidReviewError

MAX_CHARACTERS = 200_000
MAX_ID_CHARACTERS = 512
MAX_NAME_CHARACTERS = 300
MAX_AHEAD_MS = 2 * 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# As seconds this is the year 5138 and as milliseconds 1973, so no real date is ambiguous.
_SMALLEST_MILLISECONDS = 1e11
_DELETED = {
    None: False,
    False: False,
    "": False,
    "false": False,
    "0": False,
    True: True,
    "true": True,
    "1": True,
}


class Review(msgspec.Struct, gc=False):
    """A valid review. `timestamp` is in epoch milliseconds, None if undated; `rating` is 1 to 5."""

    product_id: str
    review_id: str
    text: str = ""
    title: str = ""
    timestamp: int | None = None
    rating: float | None = None
    category: str | None = None
    product_name: str | None = None
    deleted: bool = False


FIELDS: tuple[str, ...] = Review.__struct_fields__


def parse_id(field: str, value: Any) -> str:
    if type(value) is str:
        if len(value) > MAX_ID_CHARACTERS:
            raise InvalidReviewError(f"{field} is longer than {MAX_ID_CHARACTERS} characters")
        if value and not value.isspace():
            return value
    elif type(value) is int or (type(value) is float and value.is_integer() and abs(value) <= 2**53):
        return parse_id(field, str(int(value)))
    elif value is not None:
        raise InvalidReviewError(f"{field} is neither text nor a whole number")
    raise InvalidReviewError(f"{field} is missing")


def parse_texts(text: Any, title: Any) -> tuple[str, str]:
    text = text if type(text) is str else _absent_text("text", text)
    title = title if type(title) is str else _absent_text("title", title)
    if len(text) + len(title) > MAX_CHARACTERS:
        raise InvalidReviewError(f"title and text are longer than {MAX_CHARACTERS:,} characters")
    return text, title


def _absent_text(field: str, value: Any) -> str:
    if value is not None:
        raise InvalidReviewError(f"{field} is not a string")
    return ""


def parse_timestamp(value: Any, received_ms: int) -> int | None:
    """Epoch milliseconds from ISO 8601, epoch seconds or epoch milliseconds. None stays None."""
    if value is None:
        return None
    try:
        # Eight digits are an ISO date; any other plain number in quotes is an epoch time.
        if type(value) is str and (len(value) == 8 or not value.replace(".", "", 1).isdigit()):
            moment = datetime.fromisoformat(value)
            milliseconds = (
                (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
            ) // _MILLISECOND
        elif type(value) in (int, float, str):
            number = float(value)
            milliseconds = int(number if number >= _SMALLEST_MILLISECONDS else number * 1000)
        else:
            raise ValueError
    except (ValueError, OverflowError):
        raise InvalidReviewError("timestamp is neither ISO 8601 nor epoch seconds or milliseconds") from None
    if milliseconds < 0:
        raise InvalidReviewError("timestamp is before 1970")
    if milliseconds > received_ms + MAX_AHEAD_MS:
        raise InvalidReviewError("timestamp is more than two days in the future")
    return milliseconds


def parse_rating(value: Any) -> float | None:
    """Stars from 1 to 5. A rating is only a label, so an unusable one doesn't cost the review its count."""
    if type(value) not in (int, float, str):
        return None
    try:
        stars = float(value)
    except (ValueError, OverflowError):
        return None
    return stars if 1 <= stars <= 5 else None


def parse_name(value: Any) -> str | None:
    """A category or a product's name; None if there is no usable one."""
    return value[:MAX_NAME_CHARACTERS].strip() or None if type(value) is str else None


def parse_deleted(value: Any) -> bool:
    try:
        return _DELETED[value.lower() if type(value) is str else value]
    except (KeyError, TypeError):
        raise InvalidReviewError("deleted is neither true nor false") from None
