"""Whether a review is in the model's language, by adding up the evidence of its words."""

import numpy as np
from numpy.typing import NDArray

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
        running = np.zeros(len(tokens.shapes) + 1, np.int64)
        np.cumsum(self._by_shape.take(tokens.shapes), out=running[1:])
        evidence: NDArray[np.float64] = self._table.sum(passages.ngrams, offsets)[:, 0] + np.diff(
            running[offsets]
        )
        return evidence > 0
