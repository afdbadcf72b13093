"""Training and measuring the sentence boundary detector."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from batch.fast.labelled import Paragraph
from batch.fast.noise import roughen
from models.manifest import Part, Splitter, Training
from models.parts.gaps import BITS, FEATURES, gap_features
from models.text.kernel import PARAGRAPH
from models.text.passages import Passages
from models.text.tokens import Tokens, tokenise
from reviewpulse.errors import UsageError

# F1 is best when a gap is split from about this probability.
THRESHOLD = 0.45


def train_boundaries(paragraphs: Sequence[Paragraph], data: list[str]) -> Part:
    random = Random(0)
    paragraphs = [*paragraphs, *(roughen(p, random) for p in paragraphs)]
    tokens = tokenise(paragraph.text for paragraph in paragraphs)
    asked = tokens.gaps != PARAGRAPH
    labels = np.isin(_places(tokens), _true_starts(paragraphs))[asked]
    if labels.all() or not labels.any():
        raise UsageError("Training boundaries needs some paragraphs of more than one sentence.")
    features = gap_features(tokens)[asked].ravel()
    rows = np.arange(0, len(features) + 1, FEATURES, dtype=np.int32)
    matrix = csr_array((np.ones(len(features)), features, rows), shape=(len(labels), 1 << BITS))
    fitted = LogisticRegression(C=0.3, solver="liblinear", dual=True, tol=0.1, random_state=0)
    fitted.fit(matrix, labels)
    scale = np.abs(fitted.coef_).max() / 127
    threshold = (np.log(THRESHOLD / (1 - THRESHOLD)) - fitted.intercept_[0]) / scale
    method = (
        f"Logistic regression at every gap between tokens, from {len(paragraphs) // 2:,} "
        "paragraphs and copies of them with the noise of reviews."
    )
    weights = np.rint(fitted.coef_[0] / scale).astype(np.int8)
    return Part(
        "gap-linear", {"weights": weights}, (), {"threshold": round(threshold)}, Training(method, data)
    )


def boundary_f1(splitter: Splitter, paragraphs: Sequence[Paragraph]) -> float:
    """F1 over the start of every sentence but a paragraph's first."""
    tokens = tokenise(paragraph.text for paragraph in paragraphs)
    opening = np.setdiff1d(Passages(tokens, splitter.split(tokens)).sentence_tokens, tokens.field_offsets)
    found, true = _places(tokens)[opening], _true_starts(paragraphs)
    return 2 * len(np.intersect1d(found, true)) / max(len(found) + len(true), 1)


def _places(tokens: Tokens) -> NDArray[np.int64]:
    """Each token's paragraph and start, as one number."""
    lengths = np.diff(tokens.field_offsets)
    return (np.repeat(np.arange(len(lengths)) << 32, lengths) + tokens.starts).astype(np.int64)


def _true_starts(paragraphs: Sequence[Paragraph]) -> NDArray[np.int64]:
    starts = [
        (n << 32) + start for n, paragraph in enumerate(paragraphs) for start, _ in paragraph.sentences[1:]
    ]
    return np.array(starts, np.int64)
