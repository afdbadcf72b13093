"""Sentences cut into clauses, since one sentence can praise one thing and fault another."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.text.kernel import word_hashes
from models.text.passages import Passages

_OPENERS = word_hashes("but however although though yet except while whereas unfortunately")
_CLOSERS = word_hashes(", ; - -- .. … :")
_AND, _THE = word_hashes("and the")
_FEWEST_TOKENS = 3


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
        opened = spans[sentences[n]]
        for i in range(opened + 2, spans[sentences[n] + 1] - 1):
            joined = hashes[i] in _OPENERS or (hashes[i] == _AND and hashes[i + 1] == _THE)
            if joined or (hashes[i - 1] in _CLOSERS and i - opened >= _FEWEST_TOKENS):
                opens[i] = several[n] = True
                opened = i
