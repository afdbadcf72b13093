"""Reviews as the arrays that a correction learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from batch.fast.corpus import commonest, offsets_of
from batch.retraining.table import OpenTable
from batch.tables import Table, chunks, tokens_of
from models.manifest import Part
from models.pipeline import Pipeline
from models.text.passages import Passages


@dataclass(frozen=True)
class Examples:
    """`evidence` is what the part makes of each review now.

    Each token has its n-grams' `ids` in `table`, and its `fields`. `offsets` gives each review's tokens.
    """

    table: OpenTable
    ids: NDArray[np.int32]
    fields: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    evidence: NDArray[np.float32]


def make_examples(
    model: Pipeline,
    part: Part,
    reviews: Table,
    weigh: Callable[[Passages], NDArray[np.float32]],
    most_ngrams: int,
) -> Examples:
    pieces = []
    for chunk in chunks(reviews):
        passages = model.split(tokens_of(chunk))
        lengths = np.diff(passages.sentence_tokens[passages.review_sentences])
        pieces.append(
            (
                passages.ngrams[:, : int(part.options["orders"])].copy(),
                np.repeat(passages.sentence_field, np.diff(passages.sentence_tokens)),
                lengths,
                weigh(passages),
            )
        )
    ngrams, fields, lengths, evidence = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    table = OpenTable(part, commonest(ngrams, most_ngrams, 2)[0])
    return Examples(table, table.find(ngrams), fields, offsets_of(lengths), evidence)
