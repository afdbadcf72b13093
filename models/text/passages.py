"""Reviews cut into sentences, with the n-gram keys that the hashed models look up."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.text.tokens import Tokens

ORDERS = 3
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Passages:
    """Sentence `s` has the tokens from `sentence_tokens[s]` up to `sentence_tokens[s + 1]`, at least one.

    `field_sentences` and `review_sentences` are offsets into the sentences in the same way.
    """

    def __init__(self, tokens: Tokens, opens_sentence: NDArray[np.bool_] | None = None) -> None:
        """Every field opens a sentence, and so does each token marked in `opens_sentence`."""
        marks = np.zeros(len(tokens.hashes) + 1, np.bool_)
        if opens_sentence is not None:
            marks[:-1] = opens_sentence
        marks[tokens.field_offsets] = True
        self.tokens = tokens
        self.sentence_tokens: NDArray[np.int64] = np.flatnonzero(marks)
        self.field_sentences: NDArray[np.int64] = np.searchsorted(self.sentence_tokens, tokens.field_offsets)
        self.review_sentences: NDArray[np.int64] = self.field_sentences[::2].copy()

    @cached_property
    def sentence_field(self) -> NDArray[np.uint8]:
        fields = np.arange(len(self.field_sentences) - 1) % 2
        return np.repeat(fields.astype(np.uint8), np.diff(self.field_sentences))

    @cached_property
    def sentence_review(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.review_sentences) - 1), np.diff(self.review_sentences))

    @cached_property
    def ngrams(self) -> NDArray[np.uint32]:
        return ngram_keys(self.tokens.hashes, self.sentence_tokens)


def ngram_keys(hashes: NDArray[np.uint64], spans: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Row `i` has the keys of the 1, 2 and 3 tokens that end with token `i`, within its span."""
    keys = np.empty((len(hashes), ORDERS), np.uint32)
    _fill_keys(hashes, spans, keys)
    return keys


@compiled
def _fill_keys(hashes: NDArray[np.uint64], spans: NDArray[np.int64], keys: NDArray[np.uint32]) -> None:
    for span in range(len(spans) - 1):
        one = two = _MIX
        for i in range(spans[span], spans[span + 1]):
            token = hashes[i]
            three = (token + (two >> np.uint64(17))) * _MIX
            two = (token + (one >> np.uint64(19))) * _MIX
            one = token * _MIX
            keys[i, 0], keys[i, 1], keys[i, 2] = one >> 32, two >> 32, three >> 32
