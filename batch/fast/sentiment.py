"""The `fast` model's sentiment: a linear model and a network, trained apart and then weighed together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from batch.fast.corpus import Corpus, Vocabulary, bags, commonest, members, sentence_corpus
from batch.fast.fitting import Batch
from batch.fast.labelled import Sentence
from batch.fast.linear import fit_linear
from batch.fast.network import train_network
from models.manifest import Part, Training
from models.parts.network import NEUTRALITY, REVIEW_DAMPING, SENTENCE_DAMPING, NgramNetwork
from models.parts.table import NgramTable
from models.scores import NEGATIVE, NEUTRAL, POSITIVE, SENTIMENTS, TITLE
from models.text.passages import ORDERS, Passages

_MOST_NGRAMS, _TITLE_WEIGHT, _DROPOUT = 1_600_000, 2.0, 0.4
_LABELS = {"neg": NEGATIVE, "pos": POSITIVE, "neu": NEUTRAL}
# Only about a third of the sentences in which no opinion was marked are truly neutral.
_UNMARKED_WEIGHT = 0.3
# Labelled sets are poorer in neutral sentences than reviews are.
_NEUTRAL_LIFT = 0.2
# With fewer reviews of either kind, the weights that training gave are the better guess.
FEWEST_TO_WEIGH = 50


def train_sentiment(
    corpus: Corpus, positive: NDArray[np.int64], sentences: Sequence[Sentence], data: list[str]
) -> Part:
    """`positive` is 1, 0 or -1 (unknown) for each review. The part still needs `calibrate`."""
    options = {"orders": ORDERS, "title": _TITLE_WEIGHT, "network": 0.5, "linear": 0.5, "bias": 0.0}
    table = _train_linear(corpus, positive)
    labelled = sentence_corpus([sentence.rejoined for sentence in sentences])
    targets = np.zeros((len(sentences), len(_LABELS)), np.float32)
    for row, sentence in zip(targets, sentences, strict=True):
        if sentence.label in _LABELS:
            row[_LABELS[sentence.label]] = _UNMARKED_WEIGHT if sentence.label_source == "no_annotation" else 1
        elif sentence.positive is not None:
            row[[NEGATIVE, POSITIVE]] = 1 - sentence.positive, sentence.positive
    sums = NgramTable(Part("", table, (), options), 1).sum(labelled.ngrams, labelled.sentence_tokens)[:, 0]
    linear = (sums / np.sqrt(np.diff(labelled.sentence_tokens) + SENTENCE_DAMPING)).astype(np.float32)
    worded = np.diff(labelled.review_sentences) > 0
    targets, taught = targets[worded], np.array([own.positive is not None for own in sentences])[worded]
    network, options["lean"] = train_network(corpus, positive, labelled, targets, taught, linear)
    network["output"][-1, NEUTRALITY] += _NEUTRAL_LIFT
    method = (
        f"A logistic regression over n-grams and a convolutional network, trained in Keras on "
        f"{np.sum(positive >= 0):,} reviews and {targets.any(axis=1).sum():,} sentences, then calibrated."
    )
    return Part("ngram-network", table | network, SENTIMENTS[:3], options, Training(method, data))


def calibrate(part: Part, held_out: Passages, positive: NDArray[np.int64]) -> Part:
    """Weigh the two models on reviews that neither saw, and centre them so that rates are unbiased."""
    network, linear, _ = NgramNetwork(part).evidence(held_out)
    evidence, true = np.column_stack([network, linear])[positive >= 0], positive[positive >= 0]
    options = part.options
    if min(np.sum(true == 0), np.sum(true == 1)) >= FEWEST_TO_WEIGH:
        options = options | weigh(("network", "linear", "bias"), evidence, true, np.mean(true == 0))
    right = (evidence @ [options["network"], options["linear"]] + options["bias"] >= 0) == true
    metrics = {"calibration reviews": len(true), "their accuracy, %": round(100 * float(right.mean()), 2)}
    training = Training(part.training.method, part.training.data, metrics)
    return replace(part, options=options, training=training)


def weigh(
    names: Sequence[str], evidence: NDArray[Any], true: NDArray[np.int64], negative_share: float
) -> dict[str, float]:
    """A weight for each column of `evidence`, then the bias that calls that share of the rows negative."""
    fitted = LogisticRegression().fit(evidence, true)
    bias = fitted.intercept_[0] - np.quantile(
        fitted.decision_function(evidence), np.clip(negative_share, 0, 1)
    )
    return {name: round(float(value), 4) for name, value in zip(names, (*fitted.coef_[0], bias), strict=True)}


def _train_linear(corpus: Corpus, positive: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """Logistic regression in which an n-gram learns faster the more lopsided its counts are."""
    random = np.random.default_rng(0)
    vocabulary = Vocabulary(commonest(corpus.ngrams, _MOST_NGRAMS, 2)[0])
    ids = vocabulary.find(corpus.ngrams)
    counts = np.ones((2, len(vocabulary)))
    for label in (NEGATIVE, POSITIVE):
        for reviews in np.array_split(np.flatnonzero(positive == label), 20):
            counts[label] += np.bincount(
                bags(ids, corpus.review_tokens, reviews)[0], minlength=len(vocabulary)
            )
    shares = counts / counts.sum(axis=1, keepdims=True)
    emphasis = np.sqrt(np.abs(np.log(shares[POSITIVE] / shares[NEGATIVE])))
    scales = (np.diff(corpus.review_tokens) + REVIEW_DAMPING) ** -0.5 / (1 - _DROPOUT)

    def make_batch(reviews: NDArray[np.int64]) -> Batch:
        sentences, review = members(corpus.review_sentences, reviews)
        weight = (
            np.where(corpus.sentence_field[sentences] == TITLE, _TITLE_WEIGHT, 1) * scales[reviews][review]
        )
        found, sentence = bags(ids, corpus.sentence_tokens, sentences, _DROPOUT, random)
        return {
            "ids": found,
            "values": weight.astype(np.float32)[sentence],
            "owners": review.astype(np.int32)[sentence],
            "labels": positive[reviews],
        }

    examples = np.flatnonzero(positive >= 0)
    weights, _ = fit_linear("n-grams", make_batch, examples, emphasis, 1, epochs=3, size=2048, rate=0.14)
    return vocabulary.pack(weights)
