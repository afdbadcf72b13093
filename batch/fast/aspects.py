"""Aspects from example phrases, corrected by labelled sentences where there are any."""

import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression

from batch.fast.corpus import sentence_corpus
from batch.fast.labelled import Sentence
from batch.fast.phrases import marking_ngrams
from models.manifest import Part, Training
from models.parts.table import pack_table, place, table_size
from models.scores import MAX_ASPECTS
from models.text.passages import ORDERS
from reviewpulse.errors import UsageError

SHIPPED_ASPECTS = Path(__file__).with_name("aspects.toml")
# So large that a sentence's length hardly matters: one mention is a mention.
_DAMPING = 10**6
_UNLABELLED_WEIGHT = 0.05
# F1 is best when an aspect is reported from a probability of about 0.3.
_LENIENCE = 0.9
# Larger features are penalised less: the phrases should keep their say.
_PHRASE_SCALE = 5

# An aspect's weight by n-gram key, and its bias.
Weights = tuple[dict[int, float], float]


class Aspect(msgspec.Struct, forbid_unknown_fields=True):
    phrases: list[str]
    categories: list[str] = []


def read_aspects(path: Path) -> dict[str, Aspect]:
    """An aspect is `name = [phrases]`, or a table with `phrases` and `categories`."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        aspects = msgspec.convert(document, dict[str, Aspect | list[str]])
    except (OSError, ValueError) as error:
        raise UsageError(
            f'Can\'t read the aspects in {path}: {error}. A line is like: screen = ["screen", "too dim"]'
        ) from None
    if not aspects:
        raise UsageError(f"{path} defines no aspect.")
    for name in aspects:
        if not (0 < len(name) <= 50 and name.isprintable() and name == name.strip()):
            raise UsageError(f"An aspect's name has 1 to 50 printable characters, and {name[:60]!a} doesn't.")
    return {name: Aspect(given) if isinstance(given, list) else given for name, given in aspects.items()}


def true_labels(aspect: Aspect, sentences: Sequence[Sentence]) -> NDArray[np.int64]:
    """1 or 0 for each sentence that has any category and whose source marks this aspect; otherwise -1."""
    patterns = [pattern.lower().rpartition(":")[::2] for pattern in aspect.categories]
    labels = np.full(len(sentences), -1)
    for number, sentence in enumerate(sentences):
        wanted = [
            category for source, category in patterns if fnmatchcase(sentence.source.lower(), source or "*")
        ]
        if wanted and sentence.aspects:
            labels[number] = any(fnmatchcase(m.category.lower(), w) for m in sentence.aspects for w in wanted)
    return labels


def train_aspects(
    aspects: Mapping[str, Aspect], sentences: Sequence[Sentence], data: list[str], base: Part | None = None
) -> Part:
    """A part with these aspects, after those of `base`. One of the same name is replaced."""
    weights = _unpack(base) if base else {}
    if len(weights | dict.fromkeys(aspects)) > MAX_ASPECTS:
        raise UsageError(f"A model has at most {MAX_ASPECTS} aspects, those of its base included.")
    corpus = sentence_corpus([sentence.rejoined for sentence in sentences])
    keys, columns = np.unique(corpus.ngrams.ravel(), return_inverse=True)
    rows = np.repeat(np.arange(len(sentences)), np.diff(corpus.review_tokens) * ORDERS)
    counts = csr_array(
        (np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), (len(sentences), len(keys))
    )
    for name, aspect in aspects.items():
        marks, labels = marking_ngrams(aspect.phrases), true_labels(aspect, sentences)
        if labels.max(initial=0) == 1 and (labels == 0).any():
            weights[name] = _corrected(marks, keys, counts, labels)
        elif sum(marks.values()) >= 1:
            weights[name] = marks, -0.75
        else:
            raise UsageError(f"The aspect '{name}' needs a phrase of one to three words, or more examples.")
    method = (
        "Example phrases, corrected by a logistic regression for each aspect that has labelled sentences."
    )
    return _pack(
        weights, Training(method, list(dict.fromkeys([*(base.training.data if base else ()), *data])))
    )


def _corrected(
    marks: dict[int, float], keys: NDArray[np.uint32], counts: csr_array, labels: NDArray[np.int64]
) -> Weights:
    """Unlabelled sentences take the phrases' verdict, lightly, so that one source's habits don't spread."""
    evidence = counts @ np.array([marks.get(key, 0) for key in keys.tolist()])
    common = np.flatnonzero(counts.sum(axis=0) >= 3)
    fitted = LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, intercept_scaling=5, random_state=0)
    features = hstack([counts[:, common], csr_array(evidence[:, None] * _PHRASE_SCALE)], "csr")
    fitted.fit(
        features, np.where(labels >= 0, labels, evidence >= 1), np.where(labels >= 0, 1, _UNLABELLED_WEIGHT)
    )
    *learned, trust = fitted.coef_[0]
    weights = {key: mark * trust * _PHRASE_SCALE for key, mark in marks.items()}
    for key, weight in zip(keys[common].tolist(), learned, strict=True):
        if weight:
            weights[key] = weights.get(key, 0) + weight
    return weights, fitted.intercept_[0] + _LENIENCE


def _pack(aspects: Mapping[str, Weights], training: Training) -> Part:
    keys = np.array(sorted({key for weights, _ in aspects.values() for key in weights}), np.uint32)
    rows = np.array([[weights.get(key, 0) for weights, _ in aspects.values()] for key in keys.tolist()])
    # Every phrase that the user gave must count, so the table grows until each has a row.
    size = table_size(len(keys))
    while (place(keys, size) < 0).any() and size < 1 << 20:
        size += size // 32 * 2 + 2
    tensors = pack_table(keys, rows * _DAMPING**0.5, size)
    tensors |= {"keys": keys, "bias": np.array([bias for _, bias in aspects.values()], np.float32)}
    return Part(
        "ngram-linear",
        tensors,
        tuple(aspects),
        {"orders": ORDERS, "damping": _DAMPING, "context": 0},
        training,
    )


def _unpack(part: Part) -> dict[str, Weights]:
    if "keys" not in part.tensors:
        raise UsageError("The base model's aspects can't be added to. Give --only to replace them.")
    keys, table = part.tensors["keys"], part.tensors["rows"]
    places = place(keys, len(table))
    rows = table[places, 1:] * part.tensors["scales"] / _DAMPING**0.5 * (places >= 0)[:, None]
    return {
        name: ({key: weight for key, weight in zip(keys.tolist(), column, strict=True) if weight}, bias)
        for name, column, bias in zip(part.labels, rows.T, part.tensors["bias"], strict=True)
    }
