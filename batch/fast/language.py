"""Learning which words are evidence of English, from reviews that are nearly all in English."""

from pathlib import Path

import numpy as np

from batch.fast.corpus import Corpus, commonest, word_keys
from models.manifest import Part, Training
from models.parts.table import pack_table, table_size
from models.text import kernel

# What a token counts by its shape alone. A word that the table lacks counts against, a name less so.
_BY_SHAPE = {
    kernel.LOWER: -2,
    kernel.CAPITALISED: -1,
    kernel.UPPER: -1,
    kernel.INITIAL: -2,
    kernel.FOREIGN: -5,
}
# What the table adds to that: for an English word more the commoner it is, by its share of all words.
_SHARES, _ENGLISH = (1e-7, 1e-5, 1e-3), (3.5, 6, 8)
_FOREIGN, _SHARED, _SYMBOL = -5, 3, 1
# A listed foreign word with a greater share of English text than this ("no", "die") is English too.
_SHARED_FROM = 1e-5
_MOST_WORDS = 100_000


def train_language(corpus: Corpus, symbols: str, data: list[str]) -> Part:
    """`symbols` are emoji and the like, which can be scored with no word beside them."""
    lines = Path(__file__).with_name("other_languages.txt").read_text(encoding="utf-8").splitlines()
    listed = np.unique(word_keys(" ".join(line for line in lines if not line.startswith("#"))))
    words = corpus.ngrams[:, 0]

    # Reviews in other languages would teach their words as English.
    hits = np.flatnonzero(np.isin(words, listed))
    lengths = np.diff(corpus.review_tokens)
    english = np.diff(np.searchsorted(hits, corpus.review_tokens)) < 0.25 * lengths
    usable = np.repeat(english, lengths) & (corpus.shapes < kernel.FOREIGN)
    keys, counts = commonest(words[usable], _MOST_WORDS, 3)
    shares = counts / usable.sum()
    evidence = np.where(np.isin(keys, listed), _SHARED, np.interp(np.log(shares), np.log(_SHARES), _ENGLISH))

    common = shares > _SHARED_FROM
    foreign = np.setdiff1d(listed, keys[common])
    rare = ~common & ~np.isin(keys, listed)
    signs = np.setdiff1d(word_keys(symbols), keys)
    # Where two want one row of the table, the earlier gets it.
    weights = np.concatenate(
        [evidence[common], [_FOREIGN] * len(foreign), [_SYMBOL] * len(signs), evidence[rare]]
    )
    keys = np.concatenate([keys[common], foreign, signs, keys[rare]])
    tensors = pack_table(keys, weights[:, None], table_size(2 * len(keys)))
    tensors["by_shape"] = np.array([_BY_SHAPE.get(shape, 0) for shape in range(kernel.SHAPES)], np.int8)
    method = (
        f"Evidence for English from {common.sum() + rare.sum():,} words of the reviews, and against it from "
        f"unknown words, other scripts and {len(foreign):,} model-written words of other languages."
    )
    return Part("word-evidence", tensors, (), {"orders": 1}, Training(method, data))
