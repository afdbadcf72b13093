"""Training multinomial naive Bayes, and the published table of its variants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from batch.evaluation.metrics import Confusion
from batch.tables import NO_LABEL, Table, is_held_out, sentiments_of, tokens_of
from batch.words import stop_words
from models.manifest import Part, Training
from models.parts.bayes import NaiveBayes, Terms
from models.parts.lexicon import Lexicon
from models.scores import POSITIVE, SENTIMENTS
from reviewpulse.errors import UsageError

MOST_CLASSES = 1000
# scikit-learn keeps several float64 tables of terms by classes. Past this, the rarest terms are left out.
_MOST_WEIGHTS = 30_000_000


@dataclass(frozen=True)
class Variant:
    ngram: int = 1
    drop_punctuation: bool = False
    drop_stop_words: bool = False
    tf_idf: bool = False


TABLE_COLUMNS = {
    "plain": Variant(),
    "no punctuation": Variant(drop_punctuation=True),
    "no stop words": Variant(drop_stop_words=True),
    "neither": Variant(drop_punctuation=True, drop_stop_words=True),
    "TF-IDF": Variant(tf_idf=True),
}


@dataclass(frozen=True)
class Examples:
    """Tokenised reviews, and for each role their labels, with "" for none."""

    hashes: NDArray[np.uint64]
    shapes: NDArray[np.uint8]
    spans: NDArray[np.int64]
    labels: dict[str, NDArray[np.object_]]

    @classmethod
    def read(cls, tables: Iterable[Table]) -> "Examples":
        chunks = []
        for table in tables:
            tokens, sentiments = tokens_of(table), sentiments_of(table)
            named = np.where(sentiments == NO_LABEL, "", np.array(SENTIMENTS, object)[sentiments])
            topics = table["category"].fill_null("").to_numpy()
            chunks.append(
                (tokens.hashes.copy(), tokens.shapes.copy(), np.diff(tokens.review_offsets), named, topics)
            )
        if not chunks:
            raise UsageError("No reviews were found.")
        hashes, shapes, lengths, named, topics = map(np.concatenate, zip(*chunks, strict=True))
        return cls(hashes, shapes, np.append(0, np.cumsum(lengths)), {"sentiment": named, "topic": topics})


def hold_out(tables: Sequence[Table]) -> tuple[Examples, Examples]:
    """The 80/20 split that `prepare` makes."""
    masks = list(map(is_held_out, tables))
    train, test = (
        Examples.read(table.filter(mask == side) for table, mask in zip(tables, masks, strict=True))
        for side in (False, True)
    )
    return train, test


def train_bayes(train: Examples, test: Examples | None, role: str, variant: Variant, data: list[str]) -> Part:
    labels = train.labels[role]
    labelled = labels != ""
    if not 2 <= (classes := len(set(labels[labelled]))) <= MOST_CLASSES:
        raise UsageError(
            f"Naive Bayes needs 2 to {MOST_CLASSES:,} different {role} labels, and found {classes:,}."
        )
    dropped = stop_words() if variant.drop_stop_words else np.empty(0, np.uint64)
    terms = Terms(variant.ngram == 2, variant.drop_punctuation, dropped)
    hashes, spans = terms.find(train.hashes, train.shapes, train.spans)
    keys, counts = np.unique(hashes[np.repeat(labelled, np.diff(spans))], return_counts=True)
    if not len(keys):
        raise UsageError("The labelled reviews have no words to count.")
    keys = keys[np.argsort(-counts, kind="stable")[: _MOST_WEIGHTS // classes]]
    bags = Lexicon(keys).bags(hashes, spans)
    matrix = csr_array((bags.counts, bags.words, bags.offsets), shape=(len(labels), len(keys)))[labelled]

    tensors = {"terms": keys, "stop_words": dropped}
    if variant.tf_idf:
        weighting = TfidfTransformer().fit(matrix)
        matrix, tensors["idf"] = weighting.transform(matrix), weighting.idf_.astype(np.float32)
    names, numbers = np.unique(labels[labelled], return_inverse=True)
    fitted = MultinomialNB(alpha=1).fit(matrix, numbers)
    tensors["log_likelihoods"] = np.ascontiguousarray(fitted.feature_log_prob_.T, np.float32)
    tensors["log_priors"] = fitted.class_log_prior_.astype(np.float32)
    weights, unit = "TF-IDF" if variant.tf_idf else "counts", "pairs of tokens" if terms.pairs else "tokens"
    method = f"Multinomial naive Bayes over {weights} of {len(keys):,} {unit} in {len(numbers):,} reviews."
    options = {"pairs": terms.pairs, "drop_punctuation": terms.drop_punctuation}
    part = Part("naive-bayes", tensors, tuple(names), options, Training(method, data))
    if test:
        part.training.metrics = _measure(part, test, role)
    return part


def _measure(part: Part, test: Examples, role: str) -> dict[str, float]:
    """With the code that serves it. A label that training never saw is an error."""
    labels, numbers = test.labels[role], {name: number for number, name in enumerate(part.labels)}
    if not (labelled := labels != "").any():
        raise UsageError(f"No review that is held out for testing has a {role} label.")
    predicted = NaiveBayes(part).logits(test.hashes, test.shapes, test.spans).argmax(axis=1)
    confusion = Confusion()
    confusion.add(
        np.array([numbers.get(name, len(numbers)) for name in labels[labelled]]), predicted[labelled]
    )
    return confusion.summary(POSITIVE if role == "sentiment" else None)


def table_rows(train: Examples, test: Examples) -> Iterator[list[str]]:
    """Accuracy in percent for each of TABLE_COLUMNS, after the task and the n-gram size."""
    roles = [role for role, labels in train.labels.items() if len(set(labels) - {""}) > 1]
    # With neither kind of label, training says what is missing.
    for role in roles or ["sentiment"]:
        for ngram in 1, 2:
            parts = (
                train_bayes(train, test, role, replace(v, ngram=ngram), []) for v in TABLE_COLUMNS.values()
            )
            yield [role, str(ngram), *(f"{100 * part.training.metrics['accuracy']:.2f}" for part in parts)]
