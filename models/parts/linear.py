"""A linear classifier over hashed n-grams."""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Logits, Part
from models.parts.table import NgramTable
from models.text.passages import Passages


class NgramLinear:
    """A logit is the bias, plus the n-grams' weights over the square root of (tokens + `damping`).

    `context` is how much of its review's logits a sentence adds to its own. The bias counts once.
    """

    def __init__(self, part: Part) -> None:
        self._table = NgramTable(part, len(part.labels))
        self._bias = part.tensor("bias", np.float32, len(part.labels))
        self._damping = float(part.options["damping"])
        self._context = np.float32(part.options["context"])

    def classify(self, passages: Passages) -> Logits:
        sums = self._table.sum(passages.ngrams, passages.sentence_tokens)
        sentences = np.empty((len(sums), len(self._bias)), np.float32)
        reviews = np.zeros((len(passages.review_sentences) - 1, len(self._bias)), np.float32)
        offsets = passages.review_sentences, passages.sentence_tokens
        _to_logits(*offsets, self._bias, self._damping, self._context, sums, reviews, sentences)
        return Logits(reviews, sentences)


@compiled
def _to_logits(
    review_sentences: NDArray[np.int64],
    sentence_tokens: NDArray[np.int64],
    bias: NDArray[np.float32],
    damping: float,
    context: np.float32,
    sums: NDArray[np.float32],
    reviews: NDArray[np.float32],
    sentences: NDArray[np.float32],
) -> None:
    for review in range(len(reviews)):
        first, end = review_sentences[review], review_sentences[review + 1]
        for sentence in range(first, end):
            for label in range(len(bias)):
                reviews[review, label] += sums[sentence, label]
        scale = np.float32(1 / np.sqrt(sentence_tokens[end] - sentence_tokens[first] + damping))
        for label in range(len(bias)):
            reviews[review, label] = reviews[review, label] * scale + bias[label]
        for sentence in range(first, end):
            scale = np.float32(
                1 / np.sqrt(sentence_tokens[sentence + 1] - sentence_tokens[sentence] + damping)
            )
            for label in range(len(bias)):
                own = sums[sentence, label] * scale + (np.float32(1) - context) * bias[label]
                sentences[sentence, label] = own + context * reviews[review, label]
