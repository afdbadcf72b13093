"""Training a candidate on the prepared reviews, and putting each of its parts before the gate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batch.retraining import gate
from batch.retraining.origin import origin_of
from batch.retraining.sentiment import adapt_sentiment
from batch.retraining.topics import FEWEST_FOR_A_TOPIC, adapt_topics, topics_for
from batch.tables import (
    NO_LABEL,
    TEST_SHARE,
    Table,
    chunks,
    is_empty,
    sentiments_of,
    tokens_of,
    topic_numbers,
)
from models.manifest import Part
from models.pipeline import Pipeline
from models.scores import NO_TOPIC
from models.text.tokens import Tokens
from reviewpulse.files.tally import say

FEWEST_HELD_OUT = 100
# Of good reviews and of bad.
FEWEST_TO_TRAIN, FEWEST_TO_COMPARE = 20, 5
NEEDED = (
    f"It takes {FEWEST_HELD_OUT} held-out English reviews, so about {round(FEWEST_HELD_OUT / TEST_SHARE)}"
    " in all, with some good and some bad or with two categories."
)


@dataclass(frozen=True)
class Trial:
    """`parts` are those that passed, by role. A role without a decision had too little data."""

    parts: dict[str, Part]
    decisions: dict[str, gate.Decision]


def try_candidate(serving: Pipeline, train: Table, test: Table) -> Trial:
    """The serving sentiment part must be an `ngram-network`, or build on one."""
    train, test = (table.filter(_is_scored(serving, table)) for table in (train, test))
    tried = {}
    if _has_stars(train, test):
        say(f"Training sentiment on {np.sum(sentiments_of(train) != NO_LABEL):,} reviews.")
        tried["sentiment"] = _try_sentiment(serving, train, test.filter(sentiments_of(test) != NO_LABEL))
    topic, categorised = serving.parts["topic"], test.filter(~is_empty(test, "category"))
    if len(categorised) >= FEWEST_HELD_OUT and _has_topics(origin_of(topic), train):
        if topic.kind == "ngram-linear":
            say("Training topics.")
            tried["topic"] = _try_topics(serving, train, categorised)
        else:
            say(f"Topics stay as they are: a part of the kind '{topic.kind}' can't be retrained.")
    passed = {role: part for role, (part, decision) in tried.items() if decision.verdict == "better"}
    return Trial(passed, {role: decision for role, (_, decision) in tried.items()})


def _each(table: Table, answer: Callable[[Tokens], NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([answer(tokens_of(chunk)) for chunk in chunks(table)])


def _is_scored(model: Pipeline, table: Table) -> NDArray[np.bool_]:
    def knows(tokens: Tokens) -> NDArray[np.bool_]:
        passages = model.split(tokens)
        return model.language.knows(passages) & (np.diff(passages.review_sentences) > 0)

    return _each(table, knows) if len(table) else np.zeros(0, np.bool_)


def _has_stars(train: Table, test: Table) -> bool:
    trained, held = ([np.sum(sentiments_of(table) == label) for label in (0, 1)] for table in (train, test))
    return bool(
        min(trained) >= FEWEST_TO_TRAIN and min(held) >= FEWEST_TO_COMPARE and sum(held) >= FEWEST_HELD_OUT
    )


def _has_topics(origin: Part, train: Table) -> bool:
    numbers = topic_numbers(train, topics_for(origin, train))
    return bool(np.sum(np.bincount(numbers[numbers != NO_TOPIC]) >= FEWEST_FOR_A_TOPIC) >= 2)


def _with(model: Pipeline, role: str, part: Part) -> Pipeline:
    return Pipeline("candidate", {**model.parts, role: part})


def _probabilities(model: Pipeline, table: Table) -> NDArray[np.float32]:
    return _each(table, lambda tokens: model.score_tokens(tokens).probability)


def _try_sentiment(serving: Pipeline, train: Table, test: Table) -> tuple[Part, gate.Decision]:
    part = adapt_sentiment(serving, origin_of(serving.parts["sentiment"]), train)
    candidate, true = _with(serving, "sentiment", part), sentiments_of(test).astype(np.int64)
    products = test["product_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    old, new = (gate.sentiment_answers(true, _probabilities(model, test)) for model in (serving, candidate))
    return part, gate.judge(true, old, new, products)


def _try_topics(serving: Pipeline, train: Table, test: Table) -> tuple[Part, gate.Decision]:
    part = adapt_topics(serving, origin_of(serving.parts["topic"]), train)
    names = [name.casefold() for name in (*serving.topics, *part.labels)]
    # One number for each name that either model has, and a last for all other categories.
    true = topic_numbers(test, names) % (len(names) + 1)

    def answers(model: Pipeline) -> gate.Answers:
        numbers = {name: number for number, name in enumerate(names)}
        shared = np.array([numbers[name.casefold()] for name in model.topics])
        return gate.topic_answers(true, shared[_each(test, lambda tokens: model.score_tokens(tokens).topic)])

    return part, gate.judge(true, answers(serving), answers(_with(serving, "topic", part)))
