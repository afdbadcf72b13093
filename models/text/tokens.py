"""Text in, token arrays out. Training, Spark and serving all come through here."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.text.characters import CHARACTERS, MARKUP
from models.text.kernel import PADDING, find_tokens
from reviewpulse.review import Review


@dataclass(frozen=True, slots=True)
class Tokens:
    """The tokens of some fields. Field `f` has those from `field_offsets[f]` up to `field_offsets[f + 1]`.

    Review `r` is two fields: its title, `2r`, and its text, `2r + 1`. A hash stands for a token whatever its
    case and markup. Starts and ends are code points in the field. `models.text.kernel` names shapes and gaps.
    """

    hashes: NDArray[np.uint64]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    shapes: NDArray[np.uint8]
    gaps: NDArray[np.uint8]
    field_offsets: NDArray[np.int64]
    data: NDArray[np.uint8]
    byte_offsets: NDArray[np.int64]

    @property
    def review_offsets(self) -> NDArray[np.int64]:
        return self.field_offsets[::2].copy()

    def field(self, number: int) -> str:
        data = self.data[self.byte_offsets[number] : self.byte_offsets[number + 1]]
        return data.tobytes().decode(errors="surrogatepass")

    def spell(self, indices: NDArray[np.integer]) -> list[str]:
        """These tokens in lower case, for a vocabulary that people read. Quickest in ascending order."""
        words, current, text = [], -1, ""
        fields = np.searchsorted(self.field_offsets, indices, side="right") - 1
        for field, start, end in zip(fields.tolist(), self.starts[indices], self.ends[indices], strict=True):
            if field != current:
                current, text = field, self.field(field)
            words.append(html.unescape(text[start:end]).lower())
        return words


def tokenise_buffer(data: Any, offsets: NDArray[np.integer], *, titled: bool) -> Tokens:
    """Tokenise the fields of one UTF-8 buffer. If `titled`, titles and texts alternate."""
    data = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    byte_offsets = offsets.astype(np.int64)
    lengths = np.diff(byte_offsets)
    if byte_offsets[0] < 0 or byte_offsets[-1] > len(data) or lengths.min(initial=0) < 0:
        raise ValueError("The offsets must rise, and stay within the buffer.")
    text, places = np.empty((2, lengths.max(initial=0) + PADDING), np.int32)
    # At most one token a byte. Pages that are never written cost nothing.
    types = (np.uint64, np.int32, np.int32, np.uint8, np.uint8)
    columns: list[Any] = [np.empty(byte_offsets[-1] - byte_offsets[0], dtype) for dtype in types]
    field_offsets = np.empty(len(byte_offsets), np.int64)
    hashes, starts, ends, shapes, gaps = columns
    find_tokens(
        data,
        byte_offsets,
        titled,
        CHARACTERS,
        MARKUP,
        text,
        places,
        hashes,
        starts,
        ends,
        shapes,
        gaps,
        field_offsets,
    )
    hashes, starts, ends, shapes, gaps = (column[: field_offsets[-1]] for column in columns)
    return Tokens(hashes, starts, ends, shapes, gaps, field_offsets, data, byte_offsets)


def tokenise(fields: Iterable[str], *, titled: bool = False) -> Tokens:
    encoded = [field.encode("utf-8", "surrogatepass") for field in fields]
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
    return tokenise_buffer(b"".join(encoded), offsets, titled=titled)


def tokenise_reviews(reviews: Sequence[Review]) -> Tokens:
    """A title that only restates the stars gives no tokens."""
    return tokenise([field for review in reviews for field in (review.title, review.text)], titled=True)


def tokenise_arrow(titles: Any, texts: Any) -> Tokens:
    """The same as `tokenise_reviews`, from two Arrow string arrays, with no Python object per review."""
    import pyarrow as pa

    both = pa.concat_arrays([column.cast(pa.large_string()).fill_null("") for column in (titles, texts)])
    fields = both.take(np.arange(len(both)).reshape(2, -1).T.ravel())
    _, offsets, data = fields.buffers()
    return tokenise_buffer(data or b"", np.frombuffer(offsets, np.int64, len(fields) + 1), titled=True)


def hash_words(words: Sequence[str]) -> NDArray[np.uint64]:
    """The hash of each word's first token, and 0 if it has none."""
    tokens = tokenise(words)
    first = tokens.field_offsets[:-1]
    return np.where(first < tokens.field_offsets[1:], np.append(tokens.hashes, np.uint64(0))[first], 0)
