"""Counting the words of a batch of tokens, for vocabularies that people can read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from batch.tables import Table
from models.text.kernel import LINK
from models.text.tokens import Tokens, hash_words

_LONGEST_SPELLING = 60


def count_words(tokens: Tokens) -> Table:
    """A row for each distinct token: its `hash`, `count`, `shape`, and `word` as first spelt."""
    encoded = pa.array(tokens.hashes).dictionary_encode()
    numbers = encoded.indices.to_numpy()
    # Words are numbered as they first appear, so the greatest number so far rises at each new one.
    first = np.searchsorted(
        np.maximum.accumulate(numbers), np.arange(len(encoded.dictionary), dtype=np.int32)
    )
    shapes = tokens.shapes[first]
    words = [
        "http://" if shape == LINK else word[:_LONGEST_SPELLING]
        for word, shape in zip(tokens.spell(first), shapes.tolist(), strict=True)
    ]
    counts = np.bincount(numbers, minlength=len(first))
    return pa.table(
        {"hash": encoded.dictionary, "count": counts, "shape": shapes, "word": pa.array(words, pa.string())}
    )


def add_counts(counts: Table) -> Table:
    """One row for each hash, with the shortest spelling: the least likely to be stretched or marked up."""
    hashes = counts["hash"].to_numpy()
    lengths = pc.binary_length(counts["word"])
    order = pc.sort_indices(
        counts.append_column("length", lengths),
        [(name, "ascending") for name in ("hash", "length", "word", "shape")],
    ).to_numpy()
    starts = np.flatnonzero(np.diff(hashes[order], prepend=~hashes[order[:1]]))
    totals = np.add.reduceat(counts["count"].to_numpy()[order], starts)
    return counts.take(order[starts]).set_column(1, "count", [totals])


def stop_words() -> NDArray[np.uint64]:
    """The hashes of scikit-learn's English stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return np.unique(hash_words(sorted(ENGLISH_STOP_WORDS)))
