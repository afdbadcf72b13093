"""Finding products by any part of their id or name."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from reviewpulse.store.reader import Reader

_PAGE = 5000
_ACCENTS = re.compile("[\u0300-\u036f]")


def _folded(text: str) -> bytes:
    plain = text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return plain.casefold().encode()


class SearchIndex:
    """Pages of lines, each a folded id and name. No single search of a page holds up other threads."""

    def __init__(self, reader: Reader) -> None:
        self._pages: list[tuple[bytes, list[str]]] = []
        remaining = reader.product_ids()
        while ids := list(islice(remaining, _PAGE)):
            names = reader.names(ids)
            lines = (f"{own} {name or ''}".replace("\n", " ") for own, name in zip(ids, names, strict=True))
            self._pages.append((_folded("\n".join(lines) + "\n"), ids))

    def find(self, query: str) -> Iterator[str]:
        """The products that have every word, ignoring case and accents, in the order of their ids."""
        words = set(_folded(query).split())
        for text, ids in self._pages:
            if not words or not all(word in text for word in words):
                continue
            longest, line, start = max(words, key=len), 0, 0
            while (found := text.find(longest, start)) >= 0:
                line += text.count(b"\n", start, found)
                first, start = text.rfind(b"\n", 0, found) + 1, text.find(b"\n", found)
                if all(word in text[first:start] for word in words):
                    yield ids[line]
