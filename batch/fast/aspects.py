"""Aspects from example phrases, helped by labelled sentences and by reviews where there are any."""

import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression

from batch.fast.corpus import Corpus, Vocabulary, bags, sentence_corpus
from batch.fast.labelled import Sentence
from models.manifest import Part, Training
from models.parts.table import pack_table
from models.text.passages import ORDERS
from reviewpulse.errors import UsageError

SHIPPED_ASPECTS = Path(__file__).with_name("aspects.toml")
DAMPING = 100
BACKGROUND = 60_000


class Aspect(msgspec.Struct, forbid_unknown_fields=True):
    phrases: list[str]
    categories: list[str] = []


def read_aspects(path: Path) -> dict[str, Aspect]:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), dict[str, Aspect])
    except ValueError as error:
        raise UsageError(f"Can't read the aspects in {path}: {error}.") from None


def true_labels(aspect: Aspect, sentences: Sequence[Sentence]) -> NDArray[np.int64]:
    """1 or 0 for each sentence whose source marks this aspect and that has any aspect marked; otherwise -1."""
    patterns = [pattern.lower().partition(":")[::2] for pattern in aspect.categories]
    labels = np.full(len(sentences), -1)
    for number, sentence in enumerate(sentences):
        wanted = [category for source, category in patterns if fnmatchcase(sentence.source.lower(), source)]
        if wanted and sentence.aspects:
            labels[number] = any(fnmatchcase(m.category.lower(), w) for m in sentence.aspects for w in wanted)
    return labels


def train_aspects(
    aspects: Mapping[str, Aspect], sentences: Sequence[Sentence], corpus: Corpus, data: list[str]
) -> Part:
    labelled = sentence_corpus([sentence.text for sentence in sentences])
    count = len(corpus.sentence_field)
    chosen = np.sort(np.random.default_rng(0).permutation(count)[:BACKGROUND])
    phrase_keys = {}
    for name, aspect in aspects.items():
        phrases = sentence_corpus(aspect.phrases)
        ends = phrases.sentence_tokens
        phrase_keys[name] = phrases.ngrams[ends[1:] - 1, np.minimum(np.diff(ends), ORDERS) - 1]
    every = np.concatenate(
        [
            labelled.ngrams[:, :2].ravel(),
            corpus.ngrams[:1_000_000, :2].ravel(),
            *(np.repeat(k, 1000) for k in phrase_keys.values()),
        ]
    )
    vocabulary = Vocabulary.frequent(every, 200_000, 3)

    def matrix(source: Corpus, offsets: NDArray[np.int64], rows: NDArray[np.int64]) -> csr_array:
        found, owners = bags(vocabulary.find(source.ngrams), offsets, rows)
        values = 10 / np.sqrt(np.diff(offsets)[rows] + DAMPING)
        return csr_array((values[owners], (owners, found)), shape=(len(rows), len(vocabulary)))

    gold, background = (
        matrix(labelled, labelled.review_tokens, np.arange(len(sentences))),
        matrix(corpus, corpus.sentence_tokens, chosen),
    )
    weights, bias = np.zeros((len(vocabulary), len(aspects))), np.zeros(len(aspects), np.float32)
    for column, (name, aspect) in enumerate(aspects.items()):
        labels = true_labels(aspect, sentences)
        rows = np.flatnonzero(labels >= 0)
        ids = vocabulary.find(phrase_keys[name])
        matched = background[:, ids[ids >= 0]].sum(axis=1) > 0
        fitted = LogisticRegression(C=4, l1_ratio=1, solver="liblinear", tol=0.003, random_state=0)
        fitted.fit(
            vstack([gold[rows], background]),
            np.r_[labels[rows], matched],
            np.r_[np.ones(len(rows)), np.where(matched, 0.3, 0.05)],
        )
        weights[:, column], bias[column] = fitted.coef_[0] * 10, fitted.intercept_[0] + 0.5
    used = weights.any(axis=1)
    small = Vocabulary(vocabulary.keys[used], np.abs(weights[used]).max(axis=1), 1 << 16)
    tensors = pack_table(small.keys, weights[vocabulary.find(small.keys)], small.size) | {"bias": bias}
    method = (
        "A logistic regression for each aspect, from labelled sentences and from sentences with its phrases."
    )
    return Part(
        "ngram-linear",
        tensors,
        tuple(aspects),
        {"orders": 3, "damping": DAMPING, "context": 0},
        Training(method, data),
    )
