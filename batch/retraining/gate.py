"""Whether a candidate's part should replace the serving one, from their answers on held-out reviews.

On 400 reviews two good models disagree on a dozen, which is too few to count. How near each came to being
wrong on all the others tells far more, so the test is of a smooth loss. It is one-sided and lenient: to
promote an equal model costs only a rescore. Then checks of what a smooth loss can miss may each veto it.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

Verdict = Literal["better", "worse", "inconclusive"]

# In standard errors.
GAIN, DOUBT, HARM = 1.0, 1.28, 2.0
# A smaller share of the loss is not worth rescoring history for, however sure.
LEAST_GAIN = 0.02
# Beyond chance, from 0 to 1. Below it, the labels say too little about the text to judge anything by.
LEAST_AGREEMENT = 0.35
# A review is plain praise or a plain complaint if the serving model is this sure of it.
PLAIN, FEWEST_PLAIN = 0.95, 10
# A product with fewer held-out reviews is pooled with the other small ones.
OWN_RATE_REVIEWS = 50
_RESAMPLES = 200
_SHARPNESS = np.geomspace(0.05, 4, 40)


class Answers(NamedTuple):
    """One model's, for each review."""

    labels: NDArray[Any]
    loss: NDArray[np.float64]
    plain: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class Measure:
    """`gain` is how much better the candidate is, and `noise` the standard error of that."""

    serving: float
    candidate: float
    gain: float
    noise: float

    def is_down_by(self, errors: float) -> bool:
        return self.gain < -errors * self.noise


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str
    reviews: int
    measures: dict[str, Measure]


def sentiment_answers(true: NDArray[Any], probabilities: NDArray[np.floating]) -> Answers:
    """The loss is Brier's at the sharpness that suits the model best, so that mere caution wins nothing."""
    logits = logit(probabilities.astype(np.float64).clip(1e-7, 1 - 1e-7))
    losses = (expit(_SHARPNESS[:, None] * logits) - true) ** 2
    plain = np.abs(logits) > logit(PLAIN)
    return Answers((logits >= 0).astype(np.int64), losses[losses.sum(axis=1).argmin()], plain)


def topic_answers(true: NDArray[Any], topics: NDArray[Any]) -> Answers:
    return Answers(topics, (topics != true).astype(np.float64))


def judge(
    true: NDArray[Any], serving: Answers, candidate: Answers, products: NDArray[Any] | None = None
) -> Decision:
    """Labels are small whole numbers. With `products`, numbered too, they are 0 or 1, and rates count."""
    weights = np.random.default_rng(0).standard_exponential((1 + _RESAMPLES, len(true)), np.float32)
    # A Bayesian bootstrap: the first row weighs the reviews as they are, and each other row at random.
    weights[0] = 1
    weights /= weights.sum(axis=1, keepdims=True)
    both = serving, candidate
    measures = {
        "loss": _measure(-1, *(weights @ own.loss for own in both)),
        "accuracy": _measure(1, *(weights @ (own.labels == true).astype(np.float64) for own in both)),
        "agreement": _measure(1, *(_kappa(weights, true, own.labels) for own in both)),
    }
    if products is not None:
        groups = np.where(np.bincount(products)[products] >= OWN_RATE_REVIEWS, products, -1)
        groups = np.unique(groups, return_inverse=True)[1]
        errors = (np.abs(_sums(weights, groups, own.labels - true)).sum(axis=1) for own in both)
        measures["rate_error"] = _measure(-1, *errors)
    if _contradicts(true, serving):
        return Decision("worse", "the stars contradict plain praise and complaints", len(true), measures)
    return Decision(*_verdict(measures), len(true), measures)


def _contradicts(true: NDArray[Any], serving: Answers) -> bool:
    """A candidate can learn inverted stars, or a field that is no rating, and be right on held-out ones."""
    if serving.plain is None:
        return False
    true, labels = true[serving.plain], serving.labels[serving.plain]
    if np.bincount(labels, minlength=2).min() < FEWEST_PLAIN:
        return False
    return bool(true[labels == 1].mean() - true[labels == 0].mean() < LEAST_AGREEMENT)


def _verdict(measures: dict[str, Measure]) -> tuple[Verdict, str]:
    loss = measures["loss"]
    if measures["agreement"].candidate < LEAST_AGREEMENT:
        return "worse", "the labels hardly follow the text"
    named = {name.replace("_", " "): measure for name, measure in measures.items()}
    if harmed := [name for name, measure in named.items() if measure.is_down_by(HARM)]:
        return "worse", f"its {harmed[0]} is worse"
    if doubted := [name for name, measure in named.items() if measure.is_down_by(DOUBT)]:
        return "inconclusive", f"its {doubted[0]} may be worse"
    if loss.gain <= GAIN * loss.noise or measures["accuracy"].gain < 0:
        return "inconclusive", "no gain shows yet"
    if loss.gain < LEAST_GAIN * loss.serving:
        return "inconclusive", "the gain is too small to matter"
    return "better", f"its loss is {loss.gain / loss.serving:.0%} lower"


def _measure(direction: int, serving: NDArray[Any], candidate: NDArray[Any]) -> Measure:
    gains = direction * (candidate - serving)
    return Measure(*(round(float(x), 6) for x in (serving[0], candidate[0], gains[0], gains[1:].std())))


def _sums(
    weights: NDArray[np.float32], groups: NDArray[Any], values: Any = 1, size: int | None = None
) -> NDArray[np.float64]:
    """For each row of weights, the weighted sum of each group's values."""
    rows = np.arange(len(groups))
    cells = np.broadcast_to(values, rows.shape).astype(np.float32), (rows, groups)
    return np.asarray(weights @ sparse.csr_array(cells, (len(rows), size or groups.max() + 1)), np.float64)


def _kappa(weights: NDArray[np.float32], true: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.float64]:
    """Agreement beyond what always giving the commonest answer, or any other guess, would reach."""
    size = max(true.max(), labels.max()) + 1
    chance = np.sum(_sums(weights, true, size=size) * _sums(weights, labels, size=size), axis=1)
    return np.asarray((weights @ (labels == true).astype(np.float64) - chance) / np.maximum(1 - chance, 1e-6))
