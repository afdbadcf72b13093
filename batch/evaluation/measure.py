"""Everything that `evaluate` reports, as plain data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from batch.evaluation.metrics import Calibration, Confusion, Rates
from batch.tables import NO_LABEL, Table, is_empty, ratings_of, sentiments_of, tokens_of, topic_numbers
from batch.words import add_counts, commonest, count_words, stop_words
from models.pipeline import Pipeline
from models.scores import NEGATIVE, NO_TOPIC, POSITIVE, SENTIMENTS, UNSCORED
from models.text.kernel import FOREIGN
from models.text.tokens import hash_words
from reviewpulse.errors import UsageError

TOP_WORDS = 60
# What the tokeniser makes of stop words in "can't", "won't", "it's" and the like.
_CONTRACTED = "n't ca wo 's 'm 'd 're 've 'll"
_PREDICTED = (NEGATIVE, POSITIVE, UNSCORED)
# Rare words are let go past this, so that the counts of the top ones can be short by a few at most.
_WORDS_REMEMBERED = 200_000


def evaluate(model: Pipeline, tables: Iterable[Table], min_reviews: int = 50) -> dict[str, Any]:
    """Three-star reviews have no sentiment to get right. An unscored review counts as an error."""
    evaluation = _Evaluation(model)
    for table in tables:
        evaluation.add(table.filter(~table["deleted"].to_numpy()))
    return evaluation.summary(min_reviews)


class _Evaluation:
    def __init__(self, model: Pipeline) -> None:
        self._model = model
        self._reviews = self._unscored = self._other_categories = 0
        self._sentiment, self._topic, self._stars = Confusion(), Confusion(), Confusion()
        self._calibration, self._rates = Calibration(), Rates()
        self._words: dict[int, list[Table]] = {NEGATIVE: [], POSITIVE: []}

    def add(self, table: Table) -> None:
        scores = self._model.score_tokens(tokens_of(table))
        true, ratings, scored = sentiments_of(table), ratings_of(table), scores.sentiment != UNSCORED
        rated, starred = true != NO_LABEL, ~np.isnan(ratings)
        self._reviews += len(table)
        self._unscored += int(np.sum(~scored))
        self._sentiment.add(true[rated], scores.sentiment[rated])
        self._stars.add(np.floor(ratings[starred] + 0.5), scores.sentiment[starred])
        self._calibration.add(true[rated & scored], scores.probability[rated & scored])
        products = table["product_id"].filter(rated).combine_chunks()
        self._rates.add(products, true[rated], scores.sentiment[rated])
        self._add_topics(table, scores.topic)
        for label, counts in self._words.items():
            more = count_words(tokens_of(table.filter(true == label)))
            counts[:] = [commonest(add_counts(pa.concat_tables([*counts, more])), _WORDS_REMEMBERED)]

    def _add_topics(self, table: Table, predicted: NDArray[np.int16]) -> None:
        true = topic_numbers(table, self._model.topics)
        known = true != NO_TOPIC
        self._other_categories += int(np.sum(~known & ~is_empty(table, "category")))
        self._topic.add(true[known], predicted[known])

    def summary(self, min_reviews: int) -> dict[str, Any]:
        if not (self._sentiment.counts or self._topic.counts):
            raise UsageError(
                "There is nothing to compare with: no review has a rating other than 3, a label, or a "
                "category that is one of the model's topics."
            )
        return {
            "model": self._model.version,
            "reviews": self._reviews,
            "unscored": self._unscored,
            "other_categories": self._other_categories,
            "sentiment": self._sentiment_summary(min_reviews) if self._sentiment.counts else None,
            "topic": self._topic_summary() if self._topic.counts else None,
            "stars": {str(stars): _by_sentiment(self._stars, stars) for stars in range(1, 6)},
            "words": {SENTIMENTS[label]: _top_words(counts[0]) for label, counts in self._words.items()},
        }

    def _sentiment_summary(self, min_reviews: int) -> dict[str, Any]:
        return {
            **self._sentiment.summary(POSITIVE),
            "confusion": {SENTIMENTS[true]: _by_sentiment(self._sentiment, true) for true in self._words},
            "calibration": self._calibration.summary(),
            "rates": self._rates.summary(min_reviews),
        }

    def _topic_summary(self) -> dict[str, Any]:
        # NO_TOPIC is -1, and so picks the last.
        names = (*self._model.topics, "(unscored)")
        confusion: dict[str, dict[str, int]] = {}
        for (true, predicted), count in sorted(self._topic.counts.items()):
            confusion.setdefault(names[true], {})[names[predicted]] = count
        return {**self._topic.summary(), "confusion": confusion}


def _by_sentiment(confusion: Confusion, true: int) -> dict[str, int]:
    return {SENTIMENTS[predicted]: confusion.counts[true, predicted] for predicted in _PREDICTED}


def _top_words(counts: Table) -> dict[str, dict[str, int]]:
    words = counts.filter(counts["shape"].to_numpy() <= FOREIGN)
    dropped = np.append(stop_words(), hash_words(_CONTRACTED.split()))
    telling = words.filter(~np.isin(words["hash"].to_numpy(), dropped))
    return {
        name: dict(zip(*chosen[:TOP_WORDS].select(["word", "count"]).to_pydict().values(), strict=True))
        for name, chosen in (("with_stop_words", words), ("without_stop_words", telling))
    }
