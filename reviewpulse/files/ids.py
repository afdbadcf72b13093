"""Review ids: whether a column holds them, and what stands in for them when none does."""

import unicodedata
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from reviewpulse.files.cells import NOTHING

_DAY_MS = 86_400_000
_COUNTER_JUDGED_AT = 1000
_LARGEST_COUNTER_START = 1_000_000
_NOBODY = frozenset(
    [
        *(word.casefold() for word in NOTHING),
        *("0", "anonymous", "anon", "guest", "unknown", "customer", "a customer", "amazon customer"),
        *("kindle customer", "verified buyer", "verified customer", "a google user"),
    ]
)


def why_not_ids(ids_and_texts: Iterable[tuple[Any, Any]]) -> str | None:
    """What shows that a column's values aren't review ids, or None if nothing does."""
    texts: dict[int, int] = {}
    numbers, low, high = 0, 10**18, 0
    for value, text in ids_and_texts:
        name = "" if value is None else str(value).strip().removesuffix(".0")
        if not name:
            continue
        if "@" in name:
            return "holds email addresses"
        if text and texts.setdefault(hash(name), fingerprint := hash(str(text))) != fingerprint:
            return "repeats over different texts"
        if name.isdecimal() and len(name) < 18:
            numbers, low, high = numbers + 1, min(low, int(name)), max(high, int(name))
            if numbers == _COUNTER_JUDGED_AT and _is_counter(numbers, low, high):
                break
    return "is a row counter" if 2 * numbers > len(texts) and _is_counter(numbers, low, high) else None


def _is_counter(numbers: int, low: int, high: int) -> bool:
    # A counter may be sorted, thinned by a filter, or carried on from an earlier page.
    return high - low < 2 * numbers and low <= (_LARGEST_COUNTER_START if numbers > 1 else 1)


class DerivedIds:
    """Ids for the rows of one file, which the same rows get again in any other file.

    Any change to what is hashed here would count every review again when its file is next published.
    """

    def __init__(self) -> None:
        self._occurrences: dict[bytes, int] = {}

    def derive(
        self, product: str, authors: Iterable[Any], timestamp: int | None, title: str, text: str
    ) -> str:
        names = []
        for value in authors:
            if (name := str(value).strip().casefold()) not in _NOBODY:
                names.append(name)
        names.sort()
        author = "\x1e".join(names)
        if author and timestamp and timestamp % _DAY_MS:
            return _digest(f"{product}\x1f{author}\x1f{timestamp // 1000}").hex()
        seconds = timestamp and timestamp // 1000
        digest = _digest(f"{product}\x1f{author}\x1f{seconds}\x1f{title.strip()}\x1f{text.strip()}")
        self._occurrences[digest] = occurrence = self._occurrences.get(digest, 0) + 1
        return digest.hex() if occurrence == 1 else f"{digest.hex()}-{occurrence}"


def _digest(text: str) -> bytes:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return blake2b(unicodedata.normalize("NFKC", text).encode()).digest()[:10]
