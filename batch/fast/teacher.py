"""Sentences of the training reviews, labelled by an `accurate` model's encoder."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from batch.fast.labelled import Sentence
from models.parts.cascade import EncoderCascade
from models.pipeline import Pipeline
from models.scores import NEUTRAL
from models.text.tokens import tokenise_reviews
from reviewpulse.errors import UsageError
from reviewpulse.review import Review

_REVIEWS_READ, _MOST_SENTENCES = 30_000, 30_000
_FEWEST_TOKENS, _MOST_TOKENS = 3, 24


def taught_sentences(reviews: Sequence[Review], teacher: Pipeline) -> list[Sentence]:
    """Short sentences that hold an opinion: the encoder, which learned from reviews, knows no neutral."""
    encoder = teacher.classifiers["sentiment"]
    if not isinstance(encoder, EncoderCascade):
        raise UsageError("The teacher must be of the `accurate` kind.")
    random = np.random.default_rng(0)
    tokens = tokenise_reviews([reviews[row] for row in random.permutation(len(reviews))[:_REVIEWS_READ]])
    passages = teacher.split(tokens)
    spans, lengths = passages.sentence_tokens, np.diff(passages.sentence_tokens)
    polar = encoder.classify(passages).sentences.argmax(axis=1) != NEUTRAL
    fitting = np.flatnonzero(polar & (lengths >= _FEWEST_TOKENS) & (lengths <= _MOST_TOKENS))
    sentences = []
    for number in random.permutation(fitting)[:_MOST_SENTENCES]:
        start, end = spans[number : number + 2]
        field = tokens.field(int(2 * passages.sentence_review[number] + passages.sentence_field[number]))
        logit = encoder.ask(encoder.pieces.of_span(tokens, start, end, 4 * _MOST_TOKENS))
        sentences.append(
            Sentence(field[tokens.starts[start] : tokens.ends[end - 1]], positive=float(expit(logit)))
        )
    return sentences
