"""Sentences cut into clauses, since one sentence can praise one thing and fault another."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.text.kernel import word_hashes
from models.text.passages import Passages

_OPENERS = word_hashes("but however although though yet except while whereas unfortunately")
_PAUSES = word_hashes(", ; - -- .. … :")
_AND, _THE = word_hashes("and the")
_FEWEST_TOKENS = 3
# A comma parts two opinions in "Fast shipping, poor quality" and after "Although", but seldom in long prose.
_SHORT_SENTENCE = 16


def cut_clauses(passages: Passages, sentences: NDArray[np.int64]) -> tuple[NDArray[np.int64], Passages]:
    """Those `sentences` that have several clauses, and each as a review with the clauses as sentences."""
    tokens, spans = passages.tokens, passages.sentence_tokens
    opens = np.zeros(len(tokens.hashes), np.bool_)
    several = np.zeros(len(sentences), np.bool_)
    _mark(tokens.hashes, spans, sentences, opens, several)
    sentences = sentences[several]
    lengths = spans[sentences + 1] - spans[sentences]
    ends = np.cumsum(lengths)
    chosen = np.arange(lengths.sum()) + np.repeat(spans[sentences + 1] - ends, lengths)
    columns = {name: getattr(tokens, name)[chosen] for name in ("hashes", "starts", "ends", "shapes", "gaps")}
    # Every title is empty.
    field_offsets = np.repeat(np.concatenate([[0], ends]), 2)[:-1].copy()
    return sentences, Passages(replace(tokens, field_offsets=field_offsets, **columns), opens[chosen])


@compiled
def _mark(
    hashes: NDArray[np.uint64],
    spans: NDArray[np.int64],
    sentences: NDArray[np.int64],
    opens: NDArray[np.bool_],
    several: NDArray[np.bool_],
) -> None:
    for n in range(len(sentences)):
        opened, end = spans[sentences[n]], spans[sentences[n] + 1]
        at_pauses = end - opened <= _SHORT_SENTENCE or hashes[opened] in _OPENERS
        for i in range(opened + 2, end - 1):
            joined = hashes[i] in _OPENERS or (hashes[i] == _AND and hashes[i + 1] == _THE)
            if joined or (at_pauses and hashes[i - 1] in _PAUSES and i - opened >= _FEWEST_TOKENS):
                opens[i] = several[n] = True
                opened = i
