"""Choosing the reviews that the encoder learns from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from batch.fast.corpus import polarity
from models.pipeline import Pipeline
from models.text.pieces import WordPieces
from models.text.tokens import tokenise_reviews
from reviewpulse.review import Review

TRAINING_PIECES = 128
# The encoder is only ever asked about hard reviews. But the very hardest are often just mislabelled.
_HARD_SHARE = 0.25
_CHUNK = 10_000


def choose_examples(
    reviews: Sequence[Review], base: Pipeline, pieces: WordPieces, count: int
) -> tuple[list[list[int]], NDArray[np.int64]]:
    """Word pieces and labels of up to `count` reviews, drawn from those that `base` is least sure of."""
    positive = polarity(reviews)
    probabilities = np.concatenate(
        [base.score(reviews[start : start + _CHUNK]).probability for start in range(0, len(reviews), _CHUNK)]
    )
    usable = np.flatnonzero((positive >= 0) & ~np.isnan(probabilities))
    ranked = usable[np.argsort(np.abs(probabilities[usable] - 0.5), kind="stable")]
    hard = ranked[: max(count, int(_HARD_SHARE * len(ranked)))]
    chosen = np.random.default_rng(0).permutation(hard)[:count]
    tokens = tokenise_reviews([reviews[number] for number in chosen])
    return [pieces.of_review(tokens, row, TRAINING_PIECES) for row in range(len(chosen))], positive[chosen]
