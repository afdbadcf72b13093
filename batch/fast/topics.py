"""The `fast` model's topics: a softmax over words, blended with naive Bayes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from batch.fast.corpus import Corpus, Vocabulary, bags, commonest
from batch.fast.fitting import Batch
from batch.fast.linear import fit_linear
from models.manifest import Part, Training
from reviewpulse.review import Review

MOST_TOPICS = 200
_MOST_WORDS, _DAMPING, _DROPOUT = 60_000, 10, 0.3
# A best-seller's thousands of reviews would otherwise stand for its whole category.
_REVIEWS_PER_PRODUCT = 200
_MARGIN, _BAYES_WEIGHT, _BAYES_SMOOTHING = 3, 0.9, 5


def train_topics(reviews: Sequence[Review], corpus: Corpus, data: list[str]) -> Part | None:
    """None if the reviews have fewer than two categories."""
    counts = Counter(review.category for review in reviews if review.category)
    topics = tuple(sorted(name for name, _ in counts.most_common(MOST_TOPICS)))
    if len(topics) < 2:
        return None
    random = np.random.default_rng(0)
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(topics)}
    labels = np.array([numbers.get(review.category, -1) for review in reviews])
    sizes = Counter(review.product_id for review in reviews if review.product_id)
    chances = _REVIEWS_PER_PRODUCT / np.array([sizes.get(review.product_id, 1) for review in reviews])
    examples = np.flatnonzero((labels >= 0) & (random.random(len(labels)) < chances))

    keys, frequencies = commonest(corpus.ngrams[:, 0], _MOST_WORDS, 2)
    vocabulary = Vocabulary(keys)
    ids = vocabulary.find(corpus.ngrams[:, :1])
    rarity = np.log(2 + len(reviews) / frequencies[vocabulary.kept]) / 5
    scales = ((np.diff(corpus.review_tokens) + _DAMPING) ** -0.5 / (1 - _DROPOUT)).astype(np.float32)

    def make_batch(chosen: NDArray[np.int64]) -> Batch:
        found, owners = bags(ids, corpus.review_tokens, chosen, _DROPOUT, random)
        return {"ids": found, "owners": owners, "values": scales[chosen][owners], "labels": labels[chosen]}

    weights, bias = fit_linear(
        "topics", make_batch, examples, rarity, len(topics), _MARGIN, epochs=4, size=2048, rate=0.3
    )
    weights += _BAYES_WEIGHT * _bayes_weights(corpus, ids, labels, examples, weights.shape)
    method = (
        f"A softmax over {len(vocabulary):,} words, trained in Keras on {len(examples):,} reviews, "
        "and blended with naive Bayes."
    )
    options = {"orders": 1, "damping": _DAMPING, "context": 1}
    return Part(
        "ngram-linear", vocabulary.pack(weights) | {"bias": bias}, topics, options, Training(method, data)
    )


def _bayes_weights(
    corpus: Corpus,
    ids: NDArray[np.int32],
    labels: NDArray[np.int64],
    examples: NDArray[np.int64],
    shape: tuple[int, ...],
) -> NDArray[np.float64]:
    """How much likelier each word makes each topic. Gradient descent learns too little of rare words."""
    counts = np.zeros(shape)
    for topic in range(shape[1]):
        found, _ = bags(ids, corpus.review_tokens, examples[labels[examples] == topic])
        counts[:, topic] = np.bincount(found, minlength=shape[0])
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + shape[1])
    shares = (counts + _BAYES_SMOOTHING * prior) / (counts.sum(axis=1, keepdims=True) + _BAYES_SMOOTHING)
    return np.asarray(np.log(shares / prior))
