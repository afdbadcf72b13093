"""Training the boundary forest on the Brown corpus's word/tag files."""

import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from models.manifest import Part, Training
from models.parts.forest import COMBINATIONS, FEATURES, HAS_MARK, IS_LAST, TokenFeatures
from models.text.tokens import tokenise
from reviewpulse.errors import UsageError

TREES, DEPTH = 10, 5
Sentence = list[tuple[str, str]]


def read_tagged(paths: Sequence[Path]) -> list[Sentence]:
    """A sentence is a line of word/tag pairs. Other lines, such as those of a README, are passed over."""
    sentences = []
    for content in (content for path in paths for content in _contents(path)):
        for line in content.decode(errors="replace").splitlines():
            pairs = [item.rpartition("/")[::2] for item in line.split()]
            if pairs and all(word and tag for word, tag in pairs):
                sentences.append(pairs)
    return sentences


def _contents(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        yield from (file.read_bytes() for file in sorted(path.rglob("*")) if file.is_file())
    elif tarfile.is_tarfile(path):
        try:
            with tarfile.open(path) as archive:
                files = {
                    m.name: file.read() for m in archive if m.isfile() and (file := archive.extractfile(m))
                }
        except (tarfile.TarError, EOFError):
            raise UsageError(f"The archive {path} is damaged.") from None
        yield from (files[name] for name in sorted(files))
    else:
        yield path.read_bytes()


def word_features(sentences: Sequence[Sentence]) -> NDArray[np.uint8]:
    """Each word's features, from the code that serves them, with the sentences joined in pairs.

    Only a pair's last word "is last". Were it every sentence's, the feature would be the label.
    """
    pairs = [[word for s in sentences[i : i + 2] for word, _ in s] for i in range(0, len(sentences), 2)]
    tokens = tokenise(map(" ".join, pairs))
    features = TokenFeatures().of(tokens)
    # Positions in all the pairs, joined by spaces.
    word_ends = np.cumsum([len(word) + 1 for pair in pairs for word in pair])
    pair_starts = np.append(0, word_ends)[np.cumsum([0, *map(len, pairs[:-1])])]
    owners = np.searchsorted(
        word_ends, np.repeat(pair_starts, np.diff(tokens.field_offsets)) + tokens.starts, "right"
    )
    # A word is as its last token is, and has a mark if any of its tokens has.
    final = np.diff(owners, append=-1) != 0
    words = np.zeros(len(word_ends), np.uint8)
    words[owners[final]] = features[final]
    words[owners[features & HAS_MARK != 0]] |= HAS_MARK
    return words


def train_forest(sentences: Sequence[Sentence], folds: int, data: list[str]) -> Part:
    labels = np.array([tag == "." for sentence in sentences for _, tag in sentence], np.bool_)
    if min(labels.sum(), (~labels).sum()) < folds:
        raise UsageError(
            f"{folds} folds need at least {folds} sentences, one a line, in word/tag form: The/at end/nn ./."
        )
    features, found = word_features(sentences), np.empty_like(labels)
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(features, labels):
        found[test] = _fit(features[train], labels[train])[features[test]] > 0.5
    inner = features & IS_LAST == 0
    metrics = {
        "token_accuracy": np.mean(found == labels),
        "token_accuracy_of_never_splitting": np.mean(~labels),
        "boundary_f1": f1_score(labels, found, zero_division=0),
        "boundary_f1_inside_pairs": f1_score(labels[inner], found[inner], zero_division=0),
    }
    method = (
        f"A random forest of {TREES} trees of depth {DEPTH}, over four features of {len(labels):,} tokens. "
        f"Measured in {folds} stratified folds."
    )
    training = Training(method, data, {name: round(float(value), 5) for name, value in metrics.items()})
    return Part("boundary-forest", {"probabilities": _fit(features, labels)}, training=training)


def _fit(features: NDArray[np.uint8], labels: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The fitted forest's probability of a boundary, for each combination of features."""

    def columns(bits: NDArray[np.uint8]) -> NDArray[np.bool_]:
        return np.asarray(bits[:, None] & np.array(FEATURES, np.uint8) != 0)

    forest = RandomForestClassifier(TREES, max_depth=DEPTH, random_state=0).fit(columns(features), labels)
    return np.asarray(
        forest.predict_proba(columns(np.arange(COMBINATIONS, dtype=np.uint8)))[:, 1], np.float32
    )
