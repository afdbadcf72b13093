"""Counting the words of a batch of tokens, for vocabularies that people can read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from batch.tables import Table
from models.parts.lexicon import pair_hashes
from models.text.kernel import LINK
from models.text.tokens import Tokens, hash_words

_LONGEST_SPELLING = 60


def count_words(tokens: Tokens, *, pairs: bool = False) -> Table:
    """A row for each distinct token, or pair too: its `hash`, `count`, `shape`, and `word` as first spelt."""
    counts, numbers, first = _count(tokens.hashes, tokens.shapes)
    spellings = [
        "http://" if shape == LINK else word[:_LONGEST_SPELLING]
        for word, shape in zip(tokens.spell(first), tokens.shapes[first].tolist(), strict=True)
    ]
    # A review's first token is paired with nothing, which comes last here.
    words = pa.array([*spellings, ""])
    counts = counts.append_column("word", words[:-1])
    if not pairs:
        return counts
    spans = tokens.review_offsets
    pair_counts, _, first = _count(pair_hashes(tokens.hashes, spans), tokens.shapes)
    before = np.where(np.isin(first, spans), len(spellings), numbers[first - 1])
    spelt = pc.binary_join_element_wise(words.take(before), words.take(numbers[first]), " ")
    return pa.concat_tables([counts, pair_counts.append_column("word", spelt)])


def _count(
    hashes: NDArray[np.uint64], shapes: NDArray[np.uint8]
) -> tuple[Table, NDArray[np.int32], NDArray[np.int64]]:
    """A row for each distinct hash, each hash's row, and where each row's hash first appears."""
    encoded = pa.array(hashes).dictionary_encode()
    numbers, distinct = encoded.indices.to_numpy(), len(encoded.dictionary)
    # Rows are numbered as they first appear, so the greatest number so far rises at each new one.
    first = np.searchsorted(np.maximum.accumulate(numbers), np.arange(distinct, dtype=np.int32))
    counts = np.bincount(numbers, minlength=distinct)
    return pa.table({"hash": encoded.dictionary, "count": counts, "shape": shapes[first]}), numbers, first


def add_counts(counts: Table) -> Table:
    """One row for each hash, with the shortest spelling: the least likely to be stretched or marked up."""
    keys = [(name, "ascending") for name in ("hash", "length", "word", "shape")]
    order = pc.sort_indices(counts.append_column("length", pc.binary_length(counts["word"])), keys).to_numpy()
    hashes = counts["hash"].to_numpy()[order]
    starts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
    totals = np.add.reduceat(counts["count"].to_numpy()[order], starts)
    return counts.take(order[starts]).set_column(1, "count", [totals])


def commonest(counts: Table, most: int) -> Table:
    order = pc.sort_indices(counts, [("count", "descending"), ("hash", "ascending")])
    return counts.take(order[:most])


def stop_words() -> NDArray[np.uint64]:
    """The hashes of scikit-learn's English stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return np.unique(hash_words(sorted(ENGLISH_STOP_WORDS)))
