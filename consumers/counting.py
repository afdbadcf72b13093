"""From records to ledger changes: decode, score, and tally each review's labels."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from consumers.dead_letters import Refusal
from models.scores import NEGATIVE, POSITIVE, SENTIMENTS, UNSCORED, Model, Scores
from reviewpulse.errors import InvalidReviewError
from reviewpulse.review import Review
from reviewpulse.store.labels import Label, LabelTable
from reviewpulse.store.quotes import Quoted, pack_quoted, shortened
from reviewpulse.store.tallies import Cells, Integers, pack
from reviewpulse.store.writer import Change, ledger_entry
from reviewpulse.windows import UNDATED, buckets_at
from reviewpulse.wire import Codec

_STAR_TENTHS = range(10, 51)
# Scoring can take a hundred times a text's size in memory, if its sentences are tiny.
_SCORED_CHARACTERS = 3 << 18
_FIRST_PACE, _FEWEST_TIMED = 1000, 32

Decoded = tuple[Review, Any]
"""A review, and something with its record's `timestamp`, `partition` and `offset`."""


@dataclass
class Counted:
    """`rated` is how many scored reviews had stars other than 3, and `agreeing` how many of those matched."""

    changes: list[Change] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    unscored: int = 0
    rated: int = 0
    agreeing: int = 0


def _label_groups(model: Model) -> dict[str, list[Label]]:
    """Each group is in the order that `Counter` indexes it."""
    return {
        "reviews": [Label("reviews", topic, name) for topic in ("", *model.topics) for name in SENTIMENTS],
        "sentences": [Label("sentences", "", name) for name in SENTIMENTS[:UNSCORED]],
        "aspects": [Label("aspect", aspect, name) for aspect in model.aspects for name in SENTIMENTS[:2]],
        "stars": [Label("stars", str(tenths / 10)) for tenths in _STAR_TENTHS],
        "model": [Label("model", model.version)],
    }


def labels_of(model: Model) -> list[Label]:
    return [label for group in _label_groups(model).values() for label in group]


def decoded(codec: Codec, records: Iterable[Any], refusals: list[Refusal]) -> Iterator[Decoded]:
    """The records that are reviews. The others are added to `refusals`."""
    decode = codec.decode
    for record in records:
        try:
            yield decode(record.key, record.value, record.timestamp), record
        except InvalidReviewError as error:
            refusals.append(Refusal(record, str(error)))


class Counter:
    """`pace` is about how many records it counts in a second. Models differ a hundredfold in that."""

    def __init__(self, codec: Codec, model: Model, labels: LabelTable) -> None:
        self._codec = codec
        self.model = model
        self.labels = labels
        self.pace = _FIRST_PACE
        self._ids = {
            name: np.array([labels.ids[label] for label in group], np.int64)
            for name, group in _label_groups(model).items()
        }

    def count(self, records: Sequence[Any]) -> Counted:
        refusals: list[Refusal] = []
        started = time.perf_counter()
        counted = self.count_decoded(decoded(self._codec, records, refusals))
        if len(records) >= _FEWEST_TIMED:
            self.pace = max(int(len(records) / (time.perf_counter() - started)), _FEWEST_TIMED)
        counted.refusals = refusals
        return counted

    def count_decoded(self, pairs: Iterable[Decoded]) -> Counted:
        counted, reviews, origins, size = Counted(), [], [], 0
        for review, record in pairs:
            if review.deleted:
                entry = ledger_entry(record.timestamp, record.partition, record.offset, b"")
                counted.changes.append((review.product_id, review.review_id, entry, "", b""))
                continue
            reviews.append(review)
            origins.append(record)
            size += len(review.text) + len(review.title)
            if size > _SCORED_CHARACTERS:
                self._score(reviews, origins, counted)
                reviews, origins, size = [], [], 0
        if reviews:
            self._score(reviews, origins, counted)
        return counted

    def _score(self, reviews: Sequence[Review], origins: Sequence[Any], counted: Counted) -> None:
        scores = self.model.score(reviews)
        stars = np.array([review.rating or 0 for review in reviews], np.float64)
        tallies, quotes = self._tally(reviews, scores, stars)
        counted.changes += [
            (
                review.product_id,
                review.review_id,
                ledger_entry(record.timestamp, record.partition, record.offset, tally),
                review.product_name or "",
                own_quotes,
            )
            for review, record, tally, own_quotes in zip(reviews, origins, tallies, quotes, strict=True)
        ]
        unscored = scores.sentiment == UNSCORED
        rated = (stars > 0) & (stars != 3) & ~unscored
        counted.unscored += int(unscored.sum())
        counted.rated += int(rated.sum())
        counted.agreeing += int((scores.sentiment == np.where(stars > 3, POSITIVE, NEGATIVE))[rated].sum())

    def _tally(
        self, reviews: Sequence[Review], scores: Scores, stars: Any
    ) -> tuple[list[bytes], list[bytes]]:
        """Each review's tally and its quotes."""
        ids, everyone = self._ids, np.arange(len(reviews))
        owner = np.repeat(everyone, np.diff(scores.sentence_offsets))
        tone = scores.sentence_sentiment.astype(np.int64)
        scored, rated = np.flatnonzero(tone != UNSCORED), np.flatnonzero(stars)
        mentions, verdicts = _mentions(scores, len(self.model.aspects))
        mention_labels = ids["aspects"][verdicts]
        wholes = (scores.topic.astype(np.int64) + 1) * len(SENTIMENTS) + scores.sentiment

        marks = [
            (everyone, ids["reviews"][wholes]),
            (everyone, np.repeat(ids["model"], len(reviews))),
            (rated, ids["stars"][np.rint(stars[rated] * 10).astype(np.int64) - _STAR_TENTHS[0]]),
            (owner[scored], ids["sentences"][tone[scored]]),
            (owner[mentions], mention_labels),
        ]
        who, label = map(np.concatenate, zip(*marks, strict=True))
        times = np.array([-1 if review.timestamp is None else review.timestamp for review in reviews])
        buckets = np.where(times < 0, UNDATED, buckets_at(times))
        cells = Cells(who, buckets[who], label, np.ones_like(who))
        tallies = pack(cells.merged(cells.bucket), len(reviews))
        return tallies, _quotes(reviews, buckets, scores, mentions, owner[mentions], mention_labels)


def _mentions(scores: Scores, aspects: int) -> tuple[Integers, Integers]:
    """The sentence of each complaint or praise, and its place in the group of aspect labels."""
    praises, faults = scores.aspect_verdicts()
    sentences = np.flatnonzero(praises | faults)
    masks = np.column_stack([faults[sentences], praises[sentences]])
    rows, praised, aspect = np.nonzero(masks[..., None] >> np.arange(aspects, dtype=np.uint64) & 1)
    return sentences[rows], 2 * aspect + praised


def _quotes(
    reviews: Sequence[Review],
    buckets: Integers,
    scores: Scores,
    sentences: Integers,
    owners: Integers,
    labels: Integers,
) -> list[bytes]:
    """For each review, its clearest sentence for each aspect label."""
    clearest = np.argsort(-np.abs(scores.sentence_probability[sentences] - 0.5), kind="stable")
    chosen = clearest[np.unique((owners << 16 | labels)[clearest], return_index=True)[1]]
    owners, sentences = owners[chosen], sentences[chosen]
    fields = [field for review in reviews for field in (review.title, review.text)]
    spans = (
        2 * owners + scores.sentence_field[sentences],
        scores.sentence_start[sentences],
        scores.sentence_end[sentences],
    )
    texts = [shortened(fields[f][a:b]) for f, a, b in zip(*(own.tolist() for own in spans), strict=True)]
    own_labels, edges = labels[chosen].tolist(), np.searchsorted(owners, np.arange(len(reviews) + 1)).tolist()
    return [
        pack_quoted(Quoted(bucket, review.review_id, own_labels[a:b], texts[a:b])) if a < b else b""
        for review, bucket, (a, b) in zip(reviews, buckets.tolist(), pairwise(edges), strict=True)
    ]
