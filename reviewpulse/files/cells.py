"""Values as people and spreadsheets write them: ids, stars, and marks such as "spam"."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from reviewpulse.errors import InvalidReviewError
from reviewpulse.files.names import HIDDEN_NAMES, SHOWN_NAMES, plain, plain_names

NOTHING = frozenset(["", "NULL", "null", "None", "NaN", "nan", "NaT", "N/A", "n/a", "#N/A", "\\N", "-"])
YES = frozenset(["true", "yes", "y", "t", "1", "1.0"])
NO = frozenset(["false", "no", "n", "f", "0", "0.0"])
LABELS: Mapping[str, float] = {"pos": 5.0, "positive": 5.0, "neg": 1.0, "negative": 1.0}

_WITHDRAWN = frozenset(
    [
        *("spam", "rejected", "declined", "disapproved", "unapproved", "not approved", "pending", "draft"),
        *("unpublished", "not published", "hidden", "deleted", "removed", "trash"),
    ]
)
_STARS = re.compile(
    r"(?:rated )?(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(?: ?(?:/|out of|of) ?(\d+)(?:\.0)?)?[ -]?(?:stars?|★)?"
)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")


def word(value: Any) -> str:
    """A keyword in the form in which we list them."""
    return str(value).strip(" \t\xa0.").lower().replace("_", " ")


def read_id(field: str, cell: str) -> str | None:
    """An id without what spreadsheets add to it. Leading zeros stay."""
    if (cell := cell.strip()) in NOTHING:
        return None
    if cell.isascii() and "." not in cell and "+" not in cell and "=" not in cell:
        return cell
    if _ROUNDED.fullmatch(cell):
        raise InvalidReviewError(f"{field} was rounded by a spreadsheet, as in 1.23E+12")
    if cell.endswith(".0") and cell[:-2].isdigit():
        return cell[:-2]
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return unicodedata.normalize("NFC", cell)


def read_stars(value: Any) -> float | None:
    """The number in 4, "4,0", "4/5", "4.0 out of 5 stars" or "★★★★☆", whatever its range."""
    text = word(unicodedata.normalize("NFKC", str(value)[:40]))
    if match := _STARS.fullmatch(text):
        return float(match[1].replace(",", ".")) if match[2] in (None, "5") else None
    return float(text.count("★") + text.count("⭐")) if text and not text.strip("★☆⭐\ufe0f ") else None


def withdrawing_words(column: str) -> frozenset[str]:
    """The values of a status column that take a review out of the counts."""
    name = plain(column)
    if name in plain_names(SHOWN_NAMES):
        return _WITHDRAWN | NO
    if name in plain_names(HIDDEN_NAMES):
        return _WITHDRAWN | YES
    return _WITHDRAWN
