"""Dates as exports and spreadsheets write them. The limits on a date stay with `parse_timestamp`."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any

from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.files.cells import NOTHING
from reviewpulse.files.options import DateOrder
from reviewpulse.review import parse_timestamp

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "edt": -4, "est": -5, "cdt": -5}
_ZONES |= {"cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])\.?m\b\.?)? ?"
    r"([a-z]*) ?(?:([+-]\d\d?):?(\d\d)?)?(?: \(.*\))?"
)
_DAY_AND_MONTH = re.compile(r"\D{0,12}(\d\d?)[-/. ] ?(\d\d?)[-/., ] ?\d\d(?:\d\d)?(?![\d:])")
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?")
_SPREADSHEET_1970 = 25569
_LONGEST = 100
_NOT_A_DATE = "timestamp is not a date in any known form"


def read_message_time(value: Any, order: DateOrder | None, now_ms: int) -> int | None:
    """What the timestamp means on Kafka, where a small number is seconds, if it means anything there."""
    try:
        return parse_timestamp(value, now_ms)
    except InvalidReviewError:
        if isinstance(value, int | float):
            raise
        return read_date(value, order, now_ms)


def read_date(value: Any, order: DateOrder | None, now_ms: int) -> int | None:
    """Epoch milliseconds, or None for an empty cell. A time with no zone is UTC."""
    if type(value) is str:
        if value[4:5] == "-":
            try:
                # A time with its zone is parsed much faster than one without.
                return parse_timestamp(
                    value + "Z" if len(value) == 19 else value.replace(" UTC", "Z"), now_ms
                )
            except InvalidReviewError:
                pass
        text = value.strip().lower()
        if not text or value.strip() in NOTHING or text.startswith("0000-00-00"):
            return None
        if len(text) > _LONGEST:
            raise InvalidReviewError(_NOT_A_DATE)
        if not _NUMBER.fullmatch(text):
            return parse_timestamp(_written(text, order), now_ms)
        if "e" in text and len(text) < 14:
            raise InvalidReviewError("timestamp was rounded by a spreadsheet, as in 1.7E+12")
        value = float(text.replace(",", "."))
    if type(value) in (int, float):
        return parse_timestamp(_numbered(value), now_ms)
    return parse_timestamp(value.isoformat() if isinstance(value, date) else value, now_ms)


def _numbered(number: float) -> float | str | None:
    if number == 0 or number != number:
        return None
    if not 1 < number < 1e19:
        raise InvalidReviewError(_NOT_A_DATE)
    if number >= 1e14:
        return number / (1e3 if number < 1e17 else 1e6)
    if number >= 1e8:
        return number
    if number >= 19700101:
        return str(int(number))
    if _SPREADSHEET_1970 < number < 100_000:
        return round((number - _SPREADSHEET_1970) * 86400)
    raise InvalidReviewError(_NOT_A_DATE)


def _written(text: str, order: DateOrder | None) -> float:
    """Epoch seconds."""
    colon = text.find(":")
    clock = _CLOCK.search(" ".join(text.split()), max(colon - 12, 0)) if colon > 0 else None
    if clock is None:
        return _midnight(text, order)
    hours, minutes, seconds, half, zone, zone_hours, zone_minutes = clock.groups()
    hour = int(hours) % 12 + (12 if half == "p" else 0) if half else int(hours)
    if zone not in _ZONES:
        raise InvalidReviewError("timestamp has an unknown time zone; write it as an offset, such as +05:30")
    if int(hours) > 23 or int(minutes) > 59:
        raise InvalidReviewError(_NOT_A_DATE)
    offset = _ZONES[zone] * 60
    if zone_hours:
        offset += int(zone_hours) * 60 + int(zone_hours[0] + (zone_minutes or "0"))
    day = _midnight(f"{clock.string[: clock.start()]} {clock.string[clock.end() :]}", order)
    return day + (hour * 60 + int(minutes) - offset) * 60 + float(seconds or 0)


@lru_cache(maxsize=16384)
def _midnight(text: str, order: DateOrder | None) -> int:
    numbers = re.findall(r"\d+", text)
    months = [_MONTHS[word] for word in re.findall(r"[a-z]+", text) if word in _MONTHS]
    if len(months) == 1 and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        month = str(months[0])
    elif len(numbers) == 3 and len(numbers[0]) == 4:
        year, month, day = numbers
    elif len(numbers) == 3:
        first, second, year = numbers
        order = order or _only_order(int(first), int(second))
        if order is None and _is_ambiguous(int(first), int(second)):
            raise InvalidReviewError("timestamp could start with the day or the month (give --date-order)")
        day, month = (first, second) if order == "dmy" else (second, first)
    else:
        raise InvalidReviewError(_NOT_A_DATE)
    century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
    try:
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days * 86400
    except (ValueError, OverflowError):
        raise InvalidReviewError("timestamp is not a day of the calendar") from None


def _only_order(first: int, second: int) -> DateOrder | None:
    return "dmy" if second <= 12 < first <= 31 else "mdy" if first <= 12 < second <= 31 else None


def _is_ambiguous(first: int, second: int) -> bool:
    return first != second and 0 < first <= 12 and 0 < second <= 12


def find_date_order(values: Iterable[Any], enough: int) -> DateOrder | None:
    """The order that a file's dates show, if they need one. Reads past `enough` only while in doubt."""
    shown: dict[DateOrder, str] = {}
    ambiguous = None
    for seen, value in enumerate(filter(None, values), 1):
        if isinstance(value, str) and (match := _DAY_AND_MONTH.match(value)):
            first, second, example = int(match[1]), int(match[2]), match[0][match.start(1) :]
            if order := _only_order(first, second):
                shown.setdefault(order, example)
            elif _is_ambiguous(first, second):
                ambiguous = ambiguous or example
        if seen >= enough and (shown or not ambiguous):
            break
    if len(shown) == 1:
        return next(iter(shown))
    if ambiguous:
        both = f" (there are both {' and '.join(shown.values())})" if shown else ""
        raise UsageError(
            f"Its dates don't show whether {ambiguous} starts with the day or the month{both}. "
            "Give --date-order dmy or --date-order mdy."
        )
    return None
