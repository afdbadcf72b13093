"""Learning which words are evidence of English, from reviews that are nearly all in English."""

from pathlib import Path

import numpy as np

from batch.fast.corpus import Corpus, Vocabulary, sentence_corpus
from models.manifest import Part, Training
from models.parts.table import pack_table
from models.text import kernel

# The evidence of a word that the table doesn't hold, by shape. Capitals suggest a name.
_BY_SHAPE = {
    kernel.LOWER: -3,
    kernel.CAPITALISED: -2,
    kernel.UPPER: -2,
    kernel.INITIAL: -2,
    kernel.FOREIGN: -6,
    kernel.EMOJI: 1,
}
_FOREIGN_WORD, _SHARED_WORD = -5, 3
# A listed foreign word with a greater share than this of English text ("no", "die") is English too.
_SHARED_FROM = 1e-5
_MOST_WORDS = 80_000


def train_language(corpus: Corpus, data: list[str]) -> Part:
    lines = Path(__file__).with_name("other_languages.txt").read_text(encoding="utf-8").splitlines()
    listed = np.unique(sentence_corpus([line for line in lines if not line.startswith("#")]).ngrams[:, 0])
    words, latin = corpus.ngrams[:, 0], corpus.shapes < kernel.FOREIGN

    # Reviews in other languages would teach their words as English.
    running = np.concatenate([[0], np.cumsum(np.isin(words, listed), dtype=np.int32)])
    lengths = np.diff(corpus.review_tokens)
    english = np.repeat(np.diff(running[corpus.review_tokens]) < 0.25 * lengths, lengths)
    keys, counts = np.unique(words[latin & english], return_counts=True)
    share = counts / max(counts.sum(), 1)
    evidence = np.interp(np.log10(share), (-7, -5, -3), (4, 7, 9))
    shared = np.isin(keys, listed)
    evidence[shared] = _SHARED_WORD
    kept = np.flatnonzero(share > np.where(shared, _SHARED_FROM, 1e-7))
    kept = kept[np.argsort(-counts[kept], kind="stable")[:_MOST_WORDS]]

    foreign = np.setdiff1d(listed, keys[kept])
    keys = np.concatenate([keys[kept], foreign])
    evidence = np.concatenate([evidence[kept], np.full(len(foreign), _FOREIGN_WORD)])
    vocabulary = Vocabulary(keys, np.concatenate([share[kept], np.full(len(foreign), _SHARED_FROM)]), 1 << 18)
    placed = vocabulary.find(keys) >= 0
    by_shape = np.array([_BY_SHAPE.get(shape, 0) for shape in range(kernel.SHAPES)], np.int8)
    tensors = pack_table(keys[placed], evidence[placed, None], vocabulary.size) | {"by_shape": by_shape}
    method = (
        f"Evidence for English from {len(kept):,} words of the reviews, and against it from unknown words, "
        f"other scripts and {len(foreign):,} model-written words of other languages."
    )
    return Part("word-evidence", tensors, (), {"orders": 1}, Training(method, data))
