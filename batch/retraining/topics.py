"""Correcting an `ngram-linear` topic part on a shop's categories, which may be new to it."""

from collections import Counter
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from batch.fast.fitting import Batch, fit
from batch.fast.topics import MOST_TOPICS
from batch.retraining.correction import Correction, ngram_batch
from batch.retraining.examples import make_examples
from batch.retraining.origin import adapted
from batch.tables import Table, topic_numbers
from models.manifest import Part
from models.parts.linear import NgramLinear
from models.pipeline import Pipeline
from models.scores import NO_TOPIC

FEWEST_FOR_A_TOPIC = 10
MOST_WORDS = 30_000
EPOCHS, BATCH, RATE, DROPOUT = 4, 1024, 0.1, 0.3
# How fast a topic takes on the others' weights: a new one has nothing else to start from.
REMIXING_OLD, REMIXING_NEW = 0.005, 0.1


def topics_for(origin: Part, reviews: Table) -> tuple[str, ...]:
    """The origin's topics, and then the commonest categories that are none of them in any case."""
    known, spellings = {name.casefold() for name in origin.labels}, dict[str, str]()
    counts = Counter[str]()
    for name, count in Counter(filter(None, reviews["category"].to_pylist())).most_common():
        if name.casefold() not in known:
            counts[spellings.setdefault(name.casefold(), name)] += count
    new = [name for name, count in counts.most_common(MOST_TOPICS) if count >= FEWEST_FOR_A_TOPIC]
    return (*origin.labels, *sorted(new))


def adapt_topics(model: Pipeline, origin: Part, reviews: Table) -> Part:
    """A new topic starts as a mixture of the old ones, so that a few reviews are enough for it."""
    topics = topics_for(origin, reviews)
    reviews = reviews.filter(topic_numbers(reviews, topics) != NO_TOPIC)
    linear, true = NgramLinear(origin), topic_numbers(reviews, topics)
    examples = make_examples(model, origin, reviews, lambda text: linear.classify(text).reviews, MOST_WORDS)
    random = np.random.default_rng(0)

    def make_batch(chosen: NDArray[np.int64]) -> Batch:
        batch = ngram_batch(examples, chosen, origin.options["damping"], 1, DROPOUT, random)
        return batch | {"evidence": examples.evidence[chosen], "labels": true[chosen].astype(np.int32)}

    frequencies = np.bincount(examples.ids[examples.ids >= 0], minlength=len(examples.table))
    rarity = np.log(2 + len(reviews) / (1 + frequencies[:, None])) / 5
    remixing = np.where(np.arange(len(topics)) < len(origin.labels), REMIXING_OLD, REMIXING_NEW)
    correction = Correction("topics", rarity, np.eye(len(origin.labels), len(topics)), remixing, _loss)
    fit(correction, make_batch, np.arange(len(true)), epochs=EPOCHS, size=BATCH, rate=RATE)
    weights, mixing, bias = correction.learned()
    tensors = examples.table.pack(mixing, weights) | {"bias": origin.tensors["bias"] @ mixing + bias}
    return adapted(origin, tensors, {}, topics, len(true))


def _loss(batch: dict[str, Any], logits: Any) -> Any:
    return ops.sparse_categorical_crossentropy(batch["labels"], logits, from_logits=True)
