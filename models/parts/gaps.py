"""Sentence boundaries from a linear model that is asked at every gap between two tokens."""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled, signed
from models.manifest import Part
from models.text.kernel import PARAGRAPH, SHAPES, STOP
from models.text.tokens import Tokens

FEATURES = 13
BITS = 18
_MIX = np.uint64(0x9E3779B97F4A7C15)
_EDGE = SHAPES * 4


class GapSplitter:
    def __init__(self, part: Part) -> None:
        self._weights = part.tensor("weights", np.int8, 1 << BITS)
        self._threshold = int(part.options["threshold"])

    def split(self, tokens: Tokens) -> NDArray[np.bool_]:
        return _weigh(tokens, self._weights, np.empty((0, FEATURES), np.int32)) > self._threshold


def gap_features(tokens: Tokens) -> NDArray[np.int32]:
    """For training: the weights that are read at the gap before each token."""
    features = np.zeros((len(tokens.hashes), FEATURES), np.int32)
    _weigh(tokens, np.zeros(1 << BITS, np.int8), features)
    return features


def _weigh(tokens: Tokens, weights: NDArray[np.int8], features: NDArray[np.int32]) -> NDArray[np.int16]:
    sums = np.empty(len(tokens.hashes), np.int16)
    _weigh_gaps(tokens.hashes, tokens.shapes, tokens.gaps, weights, features, sums)
    return sums


@compiled
def _weigh_gaps(
    hashes: NDArray[np.uint64],
    shapes: NDArray[np.uint8],
    gaps: NDArray[np.uint8],
    weights: NDArray[np.int8],
    features: NDArray[np.int32],
    sums: NDArray[np.int16],
) -> None:
    # Around the gap come the tokens a, b | c, d. A token's form is its shape and the gap before it.
    # `run` counts the tokens since the last stop mark, and `opening` is the shape of the first of them.
    a = b = form_a = form_b = run = opening = 0
    for i in range(len(hashes)):
        c, gap = signed(hashes[i]) >> 16, signed(gaps[i])
        form_c = shapes[i] * 4 + gap
        if gap == PARAGRAPH:
            sums[i] = 32767
            b, form_b, run, opening = 0, _EDGE, 0, signed(shapes[i])
        else:
            d, form_d = 0, _EDGE
            if i + 1 < len(hashes) and gaps[i + 1] != PARAGRAPH:
                d, form_d = signed(hashes[i + 1]) >> 16, shapes[i + 1] * 4 + gaps[i + 1]
            forms = form_b << 6 | form_c
            keys = (
                form_a << 18 | forms << 6 | form_d,
                forms << 8 | opening << 4 | (run if run < 6 else 6 + (run > 12)),
                b + gap,
                b + form_c,
                b + (form_a << 12 | forms),
                c + form_c,
                c + forms,
                b * 3 + c + gap,
                a * 3 + b + form_c,
                c * 3 + d + form_c,
                a + forms,
                d + forms,
                forms,
            )
            total = 0
            for feature in range(FEATURES):
                slot = np.uint64(keys[feature] << 4 | feature) * _MIX >> np.uint64(64 - BITS)
                total += weights[slot]
                if len(features):
                    features[i, feature] = slot
            sums[i] = total
            if form_b >> 2 == STOP:
                run, opening = 0, signed(shapes[i])
        a, b, form_a, form_b, run = b, c, form_b, form_c, run + 1
