"""Correcting an `ngram-network` part on a shop's stars. Its network, and any encoder, stay as they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit

from batch.fast.fitting import Batch, fit
from batch.retraining.correction import Correction, ngram_batch
from batch.retraining.examples import Examples, make_examples
from batch.retraining.origin import adapted
from batch.tables import NO_LABEL, Table, sentiments_of, tokens_of
from models.manifest import Part, SecondOpinion
from models.parts.network import REVIEW_DAMPING
from models.pipeline import Pipeline, serve_part
from models.scores import POSITIVE

FOLDS = 4
MOST_NGRAMS = 400_000
EPOCHS, BATCH, RATE, DROPOUT = 4, 1024, 0.12, 0.4
# With the part's own logit in full, the reviews that it already gets right would teach nothing.
TRUST = 0.5
# How firmly the weights of the network, the linear model, the correction and the bias keep their values.
_FIRMNESS = (30, 30, 1, 1)
_MIX = ("network", "linear", "bias")
_LEAST_LINEAR = 0.05
_CHUNK_REVIEWS = 10_000
_SECOND_OPINION_REVIEWS = 5000


def adapt_sentiment(model: Pipeline, origin: Part, reviews: Table) -> Part:
    """Four corrections are trained at once, each without a quarter of the reviews, and then averaged.

    Each review thus has a correction that never saw it. Those say how much of the correction to trust, and
    where to cut so that the counted positive rate is unbiased.
    """
    reviews = reviews.filter(sentiments_of(reviews) != NO_LABEL)
    network, true = serve_part("sentiment", origin), sentiments_of(reviews).astype(np.float32)
    examples = make_examples(
        model, origin, reviews, lambda passages: np.column_stack(network.evidence(passages)[:2]), MOST_NGRAMS
    )
    title = origin.options["title"]
    mix = np.array([origin.options[name] for name in _MIX])
    logits = examples.evidence @ mix[:2] + mix[2]
    # Centred, or common words would learn the shop's positive rate, and count it more in longer reviews.
    logits += brentq(lambda shift: np.mean(expit(TRUST * (logits + shift))) - true.mean(), -200, 200)
    folds, random = np.arange(len(true)) % FOLDS, np.random.default_rng(0)

    def make_batch(chosen: NDArray[np.int64]) -> Batch:
        return ngram_batch(examples, chosen, REVIEW_DAMPING, title, DROPOUT, random) | {
            "evidence": logits[chosen, None].astype(np.float32),
            "labels": np.repeat(true[chosen, None], FOLDS, axis=1),
            "seen": (folds[chosen, None] != np.arange(FOLDS)).astype(np.float32),
        }

    emphasis = _emphasis(examples, true, folds)
    correction = Correction("sentiment", emphasis, np.full((1, FOLDS), TRUST), np.zeros(FOLDS), _loss)
    fit(correction, make_batch, np.arange(len(true)), epochs=EPOCHS, size=BATCH, rate=RATE)
    weights = correction.learned()[0]

    unseen = np.zeros(len(true))
    for chosen, batch in _batches(examples, title):
        own = weights[batch["ids"], folds[chosen][batch["owners"]]] * batch["values"]
        unseen[chosen] = np.bincount(batch["owners"], own, len(chosen))
    evidence = np.column_stack([examples.evidence, unseen, np.ones(len(true))])
    of_network, of_linear, of_correction, _ = _weigh(evidence, true, np.insert(mix, 2, 0))
    bias = -np.quantile(evidence[:, :3] @ [of_network, of_linear, of_correction], 1 - true.mean())
    tensors = examples.table.pack(
        np.ones((1, 1)), weights.mean(axis=1, keepdims=True) * of_correction / of_linear
    )
    options = {name: round(float(v), 4) for name, v in zip(_MIX, (of_network, of_linear, bias), strict=True)}
    if isinstance(network, SecondOpinion):
        logits = evidence[:, :3] @ [of_network, of_linear, of_correction] + bias
        options["shift"] = round(origin.options["shift"] - _second_cut(model, network, reviews, logits), 4)
    return adapted(origin, tensors, options, origin.labels, len(true))


def _second_cut(model: Pipeline, judge: SecondOpinion, reviews: Table, first: NDArray[np.float64]) -> float:
    """Where the logits must be cut for an unbiased rate, once the slower model has had its say."""
    reviews = reviews[:_SECOND_OPINION_REVIEWS]
    logits = np.zeros((len(reviews), 2), np.float32)
    logits[:, POSITIVE] = first[: len(reviews)]
    judge.reconsider(model.split(tokens_of(reviews)), logits, np.ones(len(reviews), np.bool_))
    return float(np.quantile(logits[:, POSITIVE], 1 - sentiments_of(reviews).mean()))


def _loss(batch: dict[str, Any], logits: Any) -> Any:
    return ops.sum(batch["seen"] * ops.binary_crossentropy(batch["labels"], logits, from_logits=True), 1)


def _batches(examples: Examples, title: float = 1) -> Iterator[tuple[NDArray[np.int64], Batch]]:
    reviews = len(examples.evidence)
    for chosen in np.array_split(np.arange(reviews), reviews // _CHUNK_REVIEWS + 1):
        yield chosen, ngram_batch(examples, chosen, REVIEW_DAMPING, title)


def _emphasis(examples: Examples, true: NDArray[np.float32], folds: NDArray[np.int64]) -> NDArray[np.float64]:
    """How lopsided each n-gram's counts are, for each correction in the reviews that it may see."""
    counts = np.zeros((len(examples.table), FOLDS, 2))
    for chosen, batch in _batches(examples):
        cells = batch["ids"] * FOLDS * 2 + (2 * folds + true.astype(np.int64))[chosen][batch["owners"]]
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    seen = 1 + counts.sum(axis=1, keepdims=True) - counts
    shares = seen / seen.sum(axis=0)
    return np.asarray(np.sqrt(np.abs(np.log(shares[..., 1] / shares[..., 0]))))


def _weigh(
    evidence: NDArray[np.float64], true: NDArray[np.float32], start: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A logistic regression that leaves `start` only as far as the reviews demand."""

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, pull = evidence @ weights, (weights - start) * _FIRMNESS
        value = np.sum(np.logaddexp(0, logits) - true * logits) + pull @ (weights - start) / 2
        return float(value), evidence.T @ (expit(logits) - true) + pull

    bounds = [(0, None), (_LEAST_LINEAR, None), (0, None), (None, None)]
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds).x)
