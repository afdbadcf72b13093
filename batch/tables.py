"""Reviews as Arrow tables, and the fixed hashes that deduplicate and split them."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from models.compiling import compiled
from models.scores import NO_TOPIC
from models.text.tokens import Tokens, tokenise_arrow
from reviewpulse.review import Review

Table: TypeAlias = Any

REVIEWS = pa.schema(
    {
        "product_id": pa.string(),
        "review_id": pa.string(),
        "text": pa.string(),
        "title": pa.string(),
        "timestamp": pa.timestamp("ms", "UTC"),
        "rating": pa.float32(),
        "category": pa.string(),
        "deleted": pa.bool_(),
    }
)
TEST_SHARE = 0.2
NO_LABEL = -1
_TABLE_CHARACTERS = 8_000_000
# What a row costs beside its text, so that a table of empty reviews ends too.
_ROW_CHARACTERS = 200


def review_tables(reviews: Iterable[Review], characters: int = _TABLE_CHARACTERS) -> Iterator[Table]:
    """The reviews in order, in tables of about that many characters."""
    batch, size = [], 0
    for review in reviews:
        batch.append(review)
        size += len(review.text) + len(review.title) + _ROW_CHARACTERS
        if size >= characters:
            yield table_of(batch)
            batch, size = [], 0
    if batch:
        yield table_of(batch)


def table_of(reviews: Sequence[Review], schema: Any = REVIEWS) -> Table:
    return pa.table([list(map(attrgetter(name), reviews)) for name in schema.names], schema=schema)


def chunks(table: Table, rows: int = 2000) -> Iterator[Table]:
    return (table.slice(start, rows) for start in range(0, len(table), rows))


def tokens_of(table: Table) -> Tokens:
    return tokenise_arrow(table["title"].combine_chunks(), table["text"].combine_chunks())


def ratings_of(table: Table) -> NDArray[np.float32]:
    """NaN where there is none."""
    return np.asarray(table["rating"].to_numpy(), np.float32)


def sentiments_of(table: Table) -> NDArray[np.int8]:
    """1 above three stars, 0 below, and otherwise NO_LABEL."""
    ratings = ratings_of(table)
    return np.select([ratings > 3, ratings < 3], [1, 0], NO_LABEL).astype(np.int8)


def topic_numbers(table: Table, topics: Sequence[str]) -> NDArray[np.int64]:
    """The topic that each review's category names, in any case, or NO_TOPIC."""
    numbers = {name.casefold(): number for number, name in enumerate(topics)}
    numbers |= {name: number for number, name in enumerate(topics)}
    found = [
        numbers.get(name, numbers.get(name.casefold(), NO_TOPIC)) if name else NO_TOPIC
        for name in table["category"].to_pylist()
    ]
    return np.array(found, np.int64)


def is_empty(table: Table, column: str) -> NDArray[np.bool_]:
    return np.asarray(byte_lengths(table, column) == 0)


def is_labelled(table: Table) -> NDArray[np.bool_]:
    return ~(np.isnan(ratings_of(table)) & is_empty(table, "category"))


def byte_lengths(table: Table, column: str) -> NDArray[np.int64]:
    return np.diff(_strings(table[column])[1])


def hash_columns(table: Table, *columns: str) -> NDArray[np.uint64]:
    """A hash of each row's values in these columns. Any change to it would move products between splits."""
    hashes = np.full(len(table), 0xCBF29CE484222325, np.uint64)
    for column in columns:
        values = table[column]
        _add_hashes(*_strings(values.cast(pa.int64()) if column == "timestamp" else values), hashes)
    return hashes


def is_held_out(
    table: Table, share: float = TEST_SHARE, by: Sequence[str] = ("product_id",)
) -> NDArray[np.bool_]:
    """Whether each review is for testing. It goes by these columns, or by the text if it has no product."""
    hashes, anonymous = hash_columns(table, *by), is_empty(table, "product_id")
    if anonymous.any():
        hashes[anonymous] = hash_columns(table.select(["title", "text"]).filter(anonymous), "title", "text")
    return np.asarray(hashes >> 32 < share * 2**32)


def _strings(column: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    strings = column.cast(pa.large_string()).fill_null("").combine_chunks()
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset).copy()
    return np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8), bounds


@compiled
def _add_hashes(data: NDArray[np.uint8], offsets: NDArray[np.int64], hashes: NDArray[np.uint64]) -> None:
    # FNV-1a, and then SplitMix64's finish, which mixes the high bits and marks the value's end.
    for row in range(len(hashes)):
        value = hashes[row]
        for byte in data[offsets[row] : offsets[row + 1]]:
            value = (value ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        hashes[row] = value ^ value >> np.uint64(31)
