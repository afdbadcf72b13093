"""Multinomial naive Bayes over single tokens or adjacent pairs, as sums of log probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Logits, Part
from models.parts.lexicon import Lexicon, pair_hashes
from models.text.kernel import PUNCTUATION, STOP
from models.text.passages import Passages


@dataclass(frozen=True)
class Terms:
    """What is counted. Tokens are dropped first, so a pair can reach across a dropped one."""

    pairs: bool
    drop_punctuation: bool
    stop_words: NDArray[np.uint64]

    def find(
        self, hashes: NDArray[np.uint64], shapes: NDArray[np.uint8], spans: NDArray[np.int64]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """The hashes of the terms in each span of tokens, and their spans."""
        kept = ~np.isin(hashes, self.stop_words)
        if self.drop_punctuation:
            kept &= (shapes != STOP) & (shapes != PUNCTUATION)
        hashes, spans = _only(kept, hashes, spans)
        if not self.pairs:
            return hashes, spans
        follows = np.ones(len(hashes) + 1, np.bool_)
        follows[spans] = False
        return _only(follows[:-1], pair_hashes(hashes, spans), spans)


def _only(
    kept: NDArray[np.bool_], hashes: NDArray[np.uint64], spans: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    places = np.flatnonzero(kept)
    return hashes[places], np.searchsorted(places, spans)


class NaiveBayes:
    """With the tensor `idf`, counts are weighted by it and scaled to unit length."""

    def __init__(self, part: Part) -> None:
        keys, options = part.tensor("terms", np.uint64, None), part.options
        stop_words = part.tensor("stop_words", np.uint64, None)
        self._terms = Terms(bool(options["pairs"]), bool(options["drop_punctuation"]), stop_words)
        self._lexicon = Lexicon(keys)
        self._likelihoods = part.tensor("log_likelihoods", np.float32, len(keys), len(part.labels))
        self._priors = part.tensor("log_priors", np.float32, len(part.labels))
        self._idf = (
            part.tensor("idf", np.float32, len(keys)) if "idf" in part.tensors else np.empty(0, np.float32)
        )

    def classify(self, passages: Passages) -> Logits:
        tokens = passages.tokens
        spans = tokens.review_offsets, passages.sentence_tokens
        return Logits(*(self.logits(tokens.hashes, tokens.shapes, offsets) for offsets in spans))

    def logits(
        self, hashes: NDArray[np.uint64], shapes: NDArray[np.uint8], spans: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        sums = np.zeros((len(spans) - 1, len(self._priors)))
        _add_up(
            *self._lexicon.bags(*self._terms.find(hashes, shapes, spans)), self._likelihoods, self._idf, sums
        )
        sums += self._priors
        # A long review's sums are too large for float32 to keep their differences.
        return np.asarray(sums - sums.max(axis=1, keepdims=True), np.float32)


@compiled
def _add_up(
    words: NDArray[np.int32],
    counts: NDArray[np.int32],
    offsets: NDArray[np.int64],
    likelihoods: NDArray[np.float32],
    idf: NDArray[np.float32],
    sums: NDArray[np.float64],
) -> None:
    for bag in range(len(sums)):
        squares = 0.0
        for i in range(offsets[bag], offsets[bag + 1]):
            weight = np.float64(counts[i]) * (idf[words[i]] if len(idf) else 1)
            squares += weight * weight
            for label in range(sums.shape[1]):
                sums[bag, label] += weight * likelihoods[words[i], label]
        if len(idf) and squares:
            for label in range(sums.shape[1]):
                sums[bag, label] /= np.sqrt(squares)
