"""Sentence boundaries from a random forest over four yes-or-no features of each token.

Four such features have 16 combinations, so the forest is stored as its 16 answers.
"""

import numpy as np
from numpy.typing import NDArray

from models.manifest import Part
from models.text.kernel import (
    CAPITALISED,
    FOREIGN,
    INITIAL,
    LOWER,
    PARAGRAPH,
    PUNCTUATION,
    STOP,
    TOUCHING,
    UPPER,
)
from models.text.tokens import Tokens, hash_words

HAS_MARK, IS_LAST, IS_ABBREVIATION, LOWER_BEFORE_CAPITAL = FEATURES = 1, 2, 4, 8
COMBINATIONS = 16

_ABBREVIATIONS = """mr mrs ms messrs dr prof st jr sr rev gen gov sen rep col lt sgt capt mt ave blvd rd inc
    corp co ltd bros dept vs etc approx cf al vol pp jan feb aug sept oct nov dec oz lb lbs ft sq yrs"""


class ForestSplitter:
    def __init__(self, part: Part) -> None:
        self._is_boundary = part.tensor("probabilities", np.float32, COMBINATIONS) > 0.5
        self._features = TokenFeatures()

    def split(self, tokens: Tokens) -> NDArray[np.bool_]:
        # In `?!` and `.")`, the sentence ends with the last of the marks that touch.
        trailing = (tokens.gaps == TOUCHING) & ((tokens.shapes == STOP) | (tokens.shapes == PUNCTUATION))
        leading = np.append(np.flatnonzero(~trailing), len(trailing))
        boundaries = np.flatnonzero(self._is_boundary[self._features.of(tokens)])
        opens = np.append(tokens.gaps == PARAGRAPH, False)
        opens[leading[np.searchsorted(leading, boundaries, side="right")]] = True
        return opens[:-1]


class TokenFeatures:
    def __init__(self) -> None:
        self._abbreviations = hash_words(_ABBREVIATIONS.split())
        self._letters = hash_words(list("abcdefghijklmnopqrstuvwxyz"))
        self._full_stop, self._semicolon = hash_words([".", ";"])

    def of(self, tokens: Tokens) -> NDArray[np.uint8]:
        """Each token's features, as bits. The full stop of an abbreviation stands for the whole of it.

        Any other mark is a word of its own, as in the Brown corpus, whether or not it touches the one before.
        """
        hashes, shapes, touching = tokens.hashes, tokens.shapes, tokens.gaps == TOUCHING
        # Rolling wraps from one field to the next, but a field's first token touches nothing.
        last = np.zeros(len(hashes), np.bool_)
        last[tokens.field_offsets[1:][np.diff(tokens.field_offsets) > 0] - 1] = True
        dot = (hashes == self._full_stop) & touching & np.roll(shapes <= FOREIGN, 1)
        letter = np.isin(hashes, self._letters)
        shortened = (
            np.isin(hashes, self._abbreviations) | (shapes == INITIAL) | (letter & touching & np.roll(dot, 1))
        )
        # The dots inside "e.g." and "shop.com", but not the one in "great.Would".
        inside = np.roll(touching & (shapes == LOWER), -1)
        abbreviation = dot & (np.roll(shortened, 1) | inside)
        lower = np.where(abbreviation, np.roll(shapes, 1), shapes) == LOWER
        before_capital = np.roll(np.isin(shapes, (CAPITALISED, UPPER, INITIAL)), -1) & ~last
        features = (shapes == STOP) | (hashes == self._semicolon), last, abbreviation, lower & before_capital
        return np.packbits(np.column_stack(features), axis=1, bitorder="little")[:, 0]
