"""Sentiment from a bag of words through two hidden layers, in the arithmetic that Keras trained it with."""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Logits, Part
from models.parts.lexicon import Bags, Lexicon
from models.scores import POSITIVE, SENTIMENTS
from models.text.passages import Passages

Floats = NDArray[np.float32]
_DAMPING = 10


def bag_scales(bags: Bags) -> Floats:
    """What each bag's sum is multiplied by, so that a long review is no louder than a short one."""
    return np.asarray(1 / np.sqrt(np.diff(bags.offsets) + _DAMPING), np.float32)


def capped_counts(bags: Bags) -> NDArray[np.int32]:
    """A word's tenth use says no more than its second."""
    return np.minimum(bags.counts, 2)


class DenseNetwork:
    def __init__(self, part: Part) -> None:
        if part.labels != SENTIMENTS[:2]:
            raise ValueError("its dense network must have the labels negative and positive")
        keys = part.tensor("words", np.uint64, None)
        self._lexicon = Lexicon(keys, pairs=bool(part.options["pairs"]))
        first = part.tensor("first", np.float32, len(keys), None)
        second = part.tensor("second", np.float32, first.shape[1], None)
        self._layers = (
            first,
            part.tensor("first_bias", np.float32, first.shape[1]),
            second,
            part.tensor("second_bias", np.float32, second.shape[1]),
            part.tensor("output", np.float32, second.shape[1], 1),
            part.tensor("output_bias", np.float32, 1),
        )

    def classify(self, passages: Passages) -> Logits:
        tokens = passages.tokens
        spans = tokens.review_offsets, passages.sentence_tokens
        return Logits(*(self.logits(self._lexicon.bags(tokens.hashes, offsets)) for offsets in spans))

    def logits(self, bags: Bags) -> Floats:
        logits = np.zeros((len(bags.offsets) - 1, 2), np.float32)
        _run(bags.words, capped_counts(bags), bags.offsets, bag_scales(bags), *self._layers, logits)
        return logits


@compiled
def _run(
    words: NDArray[np.int32],
    counts: NDArray[np.int32],
    offsets: NDArray[np.int64],
    scales: Floats,
    first: Floats,
    first_bias: Floats,
    second: Floats,
    second_bias: Floats,
    output: Floats,
    output_bias: Floats,
    logits: Floats,
) -> None:
    wide, narrow = np.empty_like(first_bias), np.empty_like(second_bias)
    for bag in range(len(scales)):
        wide[:] = 0
        for i in range(offsets[bag], offsets[bag + 1]):
            row, count = first[words[i]], np.float32(counts[i])
            for unit in range(len(wide)):
                wide[unit] += count * row[unit]
        narrow[:] = 0
        for unit in range(len(wide)):
            level = wide[unit] * scales[bag] + first_bias[unit]
            if level > 0:
                row = second[unit]
                for j in range(len(narrow)):
                    narrow[j] += level * row[j]
        total = output_bias[0]
        for j in range(len(narrow)):
            total += max(narrow[j] + second_bias[j], np.float32(0)) * output[j, 0]
        logits[bag, POSITIVE] = total
