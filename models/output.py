"""Scores as the JSON objects that `score` and the HTTP API give."""

from collections.abc import Sequence
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.scores import FIELD_NAMES, SENTIMENTS, Model, Scores
from reviewpulse.review import Review


class ScoredSentence(msgspec.Struct, gc=False):
    field: str
    start: int
    end: int
    text: str
    sentiment: str
    probability: float | None
    topic: str | None
    aspects: tuple[str, ...]
    praises: tuple[str, ...]
    faults: tuple[str, ...]


class ScoredReview(msgspec.Struct, gc=False):
    product_id: str | None
    review_id: str | None
    sentiment: str
    probability: float | None
    topic: str | None
    model: str
    sentences: list[ScoredSentence]


def describe(model: Model, reviews: Sequence[Review], scores: Scores) -> list[ScoredReview]:
    """One object for each review, in order. `scores` is `model.score(reviews)`."""

    @cache
    def aspect_names(mask: int) -> tuple[str, ...]:
        return tuple(name for bit, name in enumerate(model.aspects) if mask >> bit & 1)

    # NO_TOPIC is -1, and so picks the last.
    topics = (*model.topics, None)
    fields = [field for review in reviews for field in (review.title, review.text)]
    owners = np.repeat(np.arange(len(reviews)) * 2, np.diff(scores.sentence_offsets)) + scores.sentence_field
    starts, ends = scores.sentence_start.tolist(), scores.sentence_end.tolist()
    sentences = list(
        map(
            ScoredSentence,
            _named(FIELD_NAMES, scores.sentence_field),
            starts,
            ends,
            [
                fields[owner][start:end]
                for owner, start, end in zip(owners.tolist(), starts, ends, strict=True)
            ],
            _named(SENTIMENTS, scores.sentence_sentiment),
            _rounded(scores.sentence_probability),
            _named(topics, scores.sentence_topic),
            *(
                map(aspect_names, masks.tolist())
                for masks in (scores.sentence_aspects, *scores.aspect_verdicts())
            ),
        )
    )
    offsets = scores.sentence_offsets.tolist()
    return list(
        map(
            ScoredReview,
            [review.product_id or None for review in reviews],
            [review.review_id or None for review in reviews],
            _named(SENTIMENTS, scores.sentiment),
            _rounded(scores.probability),
            _named(topics, scores.topic),
            [model.version] * len(reviews),
            map(sentences.__getitem__, map(slice, offsets, offsets[1:])),
        )
    )


def _named(names: Sequence[str | None], indices: NDArray[np.integer]) -> list[str]:
    named: list[str] = np.array(names, object)[indices].tolist()
    return named


def _rounded(probabilities: NDArray[np.float32]) -> list[float | None]:
    values = probabilities.astype(np.float64).round(4).astype(object)
    values[np.isnan(probabilities)] = None
    rounded: list[float | None] = values.tolist()
    return rounded
