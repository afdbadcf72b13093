"""What label ids mean. The table is kept in Redis and only grows, so no id depends on a model."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from reviewpulse.errors import ServiceError
from reviewpulse.store.tallies import MAX_LABELS, Cells


class TooManyLabelsError(ServiceError):
    """The table is full, so a model with new labels can't be used."""


class Label(NamedTuple):
    """A thing that is counted. The name of `reviews` is their topic, and of `stars` the rating."""

    kind: Literal["reviews", "sentences", "aspect", "stars", "model"]
    name: str = ""
    sentiment: str = ""


def is_of_kind(cells: Cells, labels: Sequence[Label], *kinds: str) -> NDArray[np.bool_]:
    return np.array([label.kind in kinds for label in labels], bool)[cells.label]


_DECODER = msgspec.json.Decoder(Label)


class LabelTable:
    """One JSON line per label; a label's id is its line number."""

    def __init__(self, text: bytes | None = None) -> None:
        self.text = text or b""
        self.labels: list[Label] = _DECODER.decode_lines(self.text)
        self.ids = {label: index for index, label in enumerate(self.labels)}

    def including(self, labels: Iterable[Label]) -> "LabelTable":
        new = [label for label in dict.fromkeys(labels) if label not in self.ids]
        if len(self.labels) + len(new) > MAX_LABELS:
            raise TooManyLabelsError(
                f"One prefix can hold {MAX_LABELS:,} labels, and this model would pass that."
            )
        return LabelTable(self.text + msgspec.json.Encoder().encode_lines(new))

    def updated(self, text: bytes | None) -> "LabelTable":
        """The table for `text`, parsed only if it changed."""
        return self if text == self.text else LabelTable(text)
