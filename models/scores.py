"""What a model is to its callers, and the arrays that it answers with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from reviewpulse.review import Review

NEGATIVE, POSITIVE, NEUTRAL, UNSCORED = 0, 1, 2, 3
SENTIMENTS = ("negative", "positive", "neutral", "unscored")
TITLE, TEXT = 0, 1
FIELD_NAMES = ("title", "text")
NO_TOPIC = -1
MAX_ASPECTS = 64


@dataclass(frozen=True, slots=True)
class Scores:
    """Review `i` has the sentences from `sentence_offsets[i]` up to `sentence_offsets[i + 1]`, title first.

    A probability is that of being positive, and NaN where the sentiment is UNSCORED. A review is never
    NEUTRAL. A topic is an index into the model's `topics`, or NO_TOPIC. Starts and ends are code points in
    the field as given. Bit `j` of a sentence's aspects stands for the model's `aspects[j]`.
    """

    sentiment: NDArray[np.uint8]
    probability: NDArray[np.float32]
    topic: NDArray[np.int16]
    sentence_offsets: NDArray[np.int64]
    sentence_field: NDArray[np.uint8]
    sentence_start: NDArray[np.int32]
    sentence_end: NDArray[np.int32]
    sentence_sentiment: NDArray[np.uint8]
    sentence_probability: NDArray[np.float32]
    sentence_topic: NDArray[np.int16]
    sentence_aspects: NDArray[np.uint64]
    # The aspects that a clause of their own praises or faults, whatever the whole sentence does.
    clause_praises: NDArray[np.uint64] | None = None
    clause_faults: NDArray[np.uint64] | None = None

    def aspect_verdicts(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """For each sentence, the aspects that it praises and those that it faults. None is in both."""
        praises, faults = (0 if c is None else c for c in (self.clause_praises, self.clause_faults))
        undecided = self.sentence_aspects & ~np.uint64(praises | faults)
        return (
            undecided * (self.sentence_sentiment == POSITIVE) | praises,
            undecided * (self.sentence_sentiment == NEGATIVE) | faults,
        )


class Model(Protocol):
    @property
    def version(self) -> str:
        """Derived from the model's content: equal versions give equal scores."""

    @property
    def topics(self) -> tuple[str, ...]: ...

    @property
    def aspects(self) -> tuple[str, ...]: ...

    def score(self, reviews: Sequence[Review]) -> Scores:
        """Reads only titles and texts. Thread-safe. A review's result never depends on its batch."""
