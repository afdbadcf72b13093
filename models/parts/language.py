"""Whether a review is in the model's language, by adding up the evidence of its words."""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Part
from models.parts.table import NgramTable
from models.text.kernel import SHAPES
from models.text.passages import Passages


class WordEvidence:
    """Each token counts by its shape, a word against, and the table adds what is known of that word."""

    def __init__(self, part: Part) -> None:
        self._table = NgramTable(part, 1)
        self._by_shape = part.tensor("by_shape", np.int8, SHAPES)

    def knows(self, passages: Passages) -> NDArray[np.bool_]:
        tokens = passages.tokens
        offsets = tokens.review_offsets
        evidence = self._table.sum(passages.ngrams, offsets)[:, 0]
        _add_shapes(tokens.shapes, offsets, self._by_shape, evidence)
        return evidence > 0


@compiled
def _add_shapes(
    shapes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    by_shape: NDArray[np.int8],
    evidence: NDArray[np.float32],
) -> None:
    for review in range(len(evidence)):
        total = 0
        for i in range(offsets[review], offsets[review + 1]):
            total += by_shape[shapes[i]]
        evidence[review] += total
