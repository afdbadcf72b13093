"""The parts that a model is made of: what each role must do, and how the manifest records it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import msgspec
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from models.text.passages import Passages
    from models.text.tokens import Tokens

# Raise this whenever the same tensors would give other scores, as after a change to the tokeniser.
FORMAT = 1
MANIFEST = "manifest.json"
# What a part may have beside its tensors.
GRAPH, TOKENIZER = PART_FILES = ("encoder.onnx", "tokenizer.json")
ROLES = ("boundaries", "language", "sentiment", "topic", "aspects")


class Splitter(Protocol):
    """The `boundaries` role."""

    def split(self, tokens: "Tokens") -> NDArray[np.bool_]:
        """For each token, whether it opens a sentence. A field's first token does, whatever this says."""


class LanguageCheck(Protocol):
    """The `language` role."""

    def knows(self, passages: "Passages") -> NDArray[np.bool_]:
        """For each review, whether it can be scored."""


class Logits(NamedTuple):
    """A column for each of the part's labels."""

    reviews: NDArray[np.float32]
    sentences: NDArray[np.float32]


class Classifier(Protocol):
    """The `sentiment`, `topic` and `aspects` roles.

    Sentiment's labels are negative, positive and optionally neutral, in that order. The greatest logit gives
    a sentiment or a topic, and every logit above 0 an aspect.
    """

    def classify(self, passages: "Passages") -> Logits:
        """A review's rows must not depend on its batch, to the last bit: so no BLAS."""


@runtime_checkable
class SecondOpinion(Protocol):
    """A sentiment classifier that has a slower, better way to judge whole reviews."""

    def reconsider(self, passages: "Passages", logits: NDArray[np.float32], known: NDArray[np.bool_]) -> None:
        """Correct the reviews' logits in place. Only `known` reviews are worth the time."""


class Training(msgspec.Struct, omit_defaults=True):
    """Where a part came from, for the model card. `data` holds names and credits, never paths."""

    method: str = ""
    data: list[str] = []
    metrics: dict[str, float] = {}


@dataclass(frozen=True)
class Part:
    """One trained part. Its `kind` names the class that serves it, in `models.parts.kinds`."""

    kind: str
    tensors: dict[str, NDArray[Any]]
    labels: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    training: Training = field(default_factory=Training)
    files: dict[str, bytes] = field(default_factory=dict)

    def tensor(self, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
        """The tensor, checked, since compiled code trusts its shape. None allows any length."""
        found = self.tensors.get(name)
        if (
            found is None
            or found.dtype != dtype
            or found.ndim != len(shape)
            or any(wanted not in (None, length) for wanted, length in zip(shape, found.shape, strict=True))
        ):
            raise ValueError(f"the tensor '{name}' is missing, or has the wrong type or shape")
        return np.ascontiguousarray(found)


class Entry(msgspec.Struct, omit_defaults=True):
    """`sha256` is the tensors' checksum, and `files` has those of the part's other files."""

    kind: str
    sha256: str
    labels: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    training: Training = msgspec.field(default_factory=Training)
    files: dict[str, str] = {}


class Manifest(msgspec.Struct):
    format: int
    version: str
    parts: dict[str, Entry]
