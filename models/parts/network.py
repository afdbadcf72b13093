"""Sentiment from a small convolutional network, added to a linear model over n-grams.

Each word's contribution to each filter is worked out in advance, so the convolution is four look-ups and
no multiplication. A sentence's filters feed one hidden layer, which gives the sentence's own sentiment, and
its vote and its weight in the review.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled, signed
from models.lanes import aligned, load, prefetch, rectify, repeat, store, widen
from models.manifest import Logits, Part
from models.parts.table import NgramTable
from models.scores import NEGATIVE, NEUTRAL, POSITIVE, SENTIMENTS, TITLE
from models.text.passages import Passages

# A filter reads the two words before a word, the word, and the one after.
WIDTH, FILTERS, HIDDEN = 4, 64, 32
VOTE, GATE, LEAN, NEUTRALITY = range(OUTPUTS := 4)
# The ids of what lies beyond a sentence's ends, and of a word outside the vocabulary.
EDGE, UNKNOWN, FIRST_WORD = range(3)
# What a word does to the words around it, and where a word stands as a result.
PLAIN, NEGATOR, CONTRAST, PAUSE = range(4)
NEGATED, IN_TITLE, BEFORE_CONTRAST, AFTER_CONTRAST = 1, 2, 4, 8
ZONES = 12
NEGATION_REACH = 6
# Where a sentence stands in its review.
HEADLINE, OPENING, MIDDLE, CLOSING = range(PLACES := 4)
SENTENCE_DAMPING, REVIEW_DAMPING = 4, 10

Floats = NDArray[np.float32]
Offsets = NDArray[np.int64]


class Words:
    """The network's vocabulary: the keys of single tokens, sorted, and what each does to its neighbours."""

    def __init__(self, keys: NDArray[np.uint32], roles: NDArray[np.uint8]) -> None:
        # The last key stops every search.
        self._keys = np.append(np.sort(keys).astype(np.int64), 1 << 32)
        self._roles = np.pad(roles, (FIRST_WORD, 0), constant_values=PLAIN)
        self._first = np.searchsorted(self._keys, np.arange(1 << 16) << 16).astype(np.uint32)

    def read(
        self, ngrams: NDArray[np.uint32], sentence_tokens: Offsets, sentence_field: NDArray[np.uint8]
    ) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """Each token's id and zone."""
        ids, zones = np.empty(len(ngrams), np.int32), np.empty(len(ngrams), np.uint8)
        _read(ngrams, sentence_tokens, sentence_field, self._keys, self._first, self._roles, ids, zones)
        return ids, zones


def sentence_places(sentence_field: NDArray[np.uint8], review_sentences: Offsets) -> NDArray[np.uint8]:
    opens = np.zeros(len(sentence_field) + 1, np.bool_)
    opens[review_sentences] = True
    places = np.full(len(sentence_field), MIDDLE, np.uint8)
    places[opens[1:]] = CLOSING
    places[opens[:-1] | (np.roll(sentence_field, 1) == TITLE)] = OPENING
    places[sentence_field == TITLE] = HEADLINE
    return places


class NgramNetwork:
    def __init__(self, part: Part) -> None:
        if part.labels != SENTIMENTS[:3]:
            raise ValueError("its sentiment network must have the labels negative, positive and neutral")
        keys = part.tensor("words", np.uint32, None)
        self._words = Words(keys, part.tensor("roles", np.uint8, len(keys)))
        self._table = NgramTable(part, 1)
        self._filters = aligned(part.tensor("filters", np.int8, FIRST_WORD + len(keys), WIDTH, FILTERS))
        self._zones = part.tensor("zones", np.int16, ZONES, FILTERS)
        # A layer's last row is its bias.
        self._hidden = part.tensor("hidden", np.float32, FILTERS + 1, HIDDEN)
        self._output = part.tensor("output", np.float32, HIDDEN + 1, OUTPUTS)
        self._places = part.tensor("places", np.float32, PLACES)
        self._mix = {
            name: np.float32(part.options[name]) for name in ("network", "linear", "bias", "title", "lean")
        }

    def evidence(self, passages: Passages) -> tuple[Floats, Floats, Floats]:
        """What the network and the linear model each make of each review, and the sentences' logits."""
        mix, spans, fields = self._mix, passages.sentence_tokens, passages.sentence_field
        ids, zones = self._words.read(passages.ngrams, spans, fields)
        outputs = np.empty((len(fields), OUTPUTS), np.float32)
        scratch = np.empty(FILTERS, np.float32)
        _run(ids, zones, spans, self._filters, self._zones, self._hidden, self._output, scratch, outputs)

        linear = self._table.sum(passages.ngrams, spans)[:, 0]
        lean = outputs[:, LEAN] + mix["lean"] * linear / _root(np.diff(spans) + SENTENCE_DAMPING)
        sentences = np.empty((len(fields), 3), np.float32)
        sentences[:, NEGATIVE], sentences[:, POSITIVE], sentences[:, NEUTRAL] = (
            -lean / 2,
            lean / 2,
            outputs[:, NEUTRALITY],
        )

        def total(values: Floats) -> Floats:
            # bincount adds in order, so a review's total is the same in any batch.
            return np.bincount(passages.sentence_review, values, len(passages.review_sentences) - 1).astype(
                np.float32
            )

        gate = outputs[:, GATE] + self._places[sentence_places(fields, passages.review_sentences)]
        weight = gate + np.sqrt(gate * gate + 1)
        votes = total(weight * outputs[:, VOTE]) / (total(weight) + 1)
        lengths = np.diff(spans[passages.review_sentences])
        return (
            votes,
            total(np.where(fields == TITLE, mix["title"] * linear, linear)) / _root(lengths + REVIEW_DAMPING),
            sentences,
        )

    def classify(self, passages: Passages) -> Logits:
        network, linear, sentences = self.evidence(passages)
        reviews = np.zeros((len(network), 3), np.float32)
        reviews[:, POSITIVE] = (
            self._mix["network"] * network + self._mix["linear"] * linear + self._mix["bias"]
        )
        reviews[:, NEUTRAL] = -np.inf
        return Logits(reviews, sentences)


def _root(counts: NDArray[np.int64]) -> Floats:
    return np.sqrt(counts.astype(np.float32))


@compiled
def _read(
    ngrams: NDArray[np.uint32],
    sentence_tokens: Offsets,
    sentence_field: NDArray[np.uint8],
    keys: NDArray[np.int64],
    first: NDArray[np.uint32],
    roles: NDArray[np.uint8],
    ids: NDArray[np.int32],
    zones: NDArray[np.uint8],
) -> None:
    # The look-ups have a loop of their own, with no branch that is hard to predict, so that they overlap.
    for i in range(len(ids)):
        key = ngrams[i, 0]
        word = first[key >> 16]
        word = np.uint32(word + (keys[word] < key))
        while keys[word] < key:
            word = np.uint32(word + 1)
        ids[i] = FIRST_WORD + word if keys[word] == key else UNKNOWN
    for sentence in range(len(sentence_field)):
        start, zone, negated = sentence_tokens[sentence], IN_TITLE * (sentence_field[sentence] == TITLE), 0
        for i in range(start, sentence_tokens[sentence + 1]):
            role = roles[np.uint32(ids[i])]
            negated = (negated - 1) * (role == PLAIN) + (NEGATION_REACH + 1) * (role == NEGATOR)
            if role == CONTRAST and zone < AFTER_CONTRAST:
                zone += AFTER_CONTRAST
                for earlier in range(start, i):
                    zones[earlier] += BEFORE_CONTRAST
            zones[i] = zone + NEGATED * (negated > 0)


@compiled
def _run(
    ids: NDArray[np.int32],
    zones: NDArray[np.uint8],
    spans: Offsets,
    filters: NDArray[np.int8],
    zone_rows: NDArray[np.int16],
    hidden_layer: Floats,
    output_layer: Floats,
    scratch: Floats,
    outputs: Floats,
) -> None:
    for sentence in range(len(spans) - 1):
        start, end = spans[sentence], spans[sentence + 1]
        sums = repeat(np.int32(0), FILTERS)
        a, b, c = EDGE, EDGE, signed(ids[start])
        for i in range(start, end):
            for place in range(WIDTH):
                prefetch(filters, ids[min(i + 8, len(ids) - 1)] * WIDTH + place, FILTERS)
            d = ids[i + 1] if i + 1 < end else EDGE
            levels = (
                load(zone_rows, zones[i], FILTERS)
                + widen(load(filters, a * WIDTH, FILTERS), np.int16)
                + widen(load(filters, b * WIDTH + 1, FILTERS), np.int16)
                + widen(load(filters, c * WIDTH + 2, FILTERS), np.int16)
                + widen(load(filters, d * WIDTH + 3, FILTERS), np.int16)
            )
            sums = sums + widen(rectify(levels), np.int32)
            a, b, c = b, c, d
        scale = np.float32(1 / np.sqrt(end - start + SENTENCE_DAMPING))
        store(scratch, 0, widen(sums, np.float32) * repeat(scale, FILTERS))
        hidden = load(hidden_layer, FILTERS, HIDDEN)
        for i in range(FILTERS):
            hidden = hidden + repeat(scratch[i], HIDDEN) * load(hidden_layer, i, HIDDEN)
        store(scratch, 0, rectify(hidden))
        output = load(output_layer, HIDDEN, OUTPUTS)
        for i in range(HIDDEN):
            output = output + repeat(scratch[i], OUTPUTS) * load(output_layer, i, OUTPUTS)
        store(outputs, sentence, output)
