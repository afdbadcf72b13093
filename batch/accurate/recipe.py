"""From reviews and a pretrained encoder to the sentiment part of an `accurate` model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from batch.accurate.encoder import Encoder
from batch.accurate.examples import TRAINING_PIECES, choose_examples
from batch.accurate.graph import build_graph
from batch.fast.corpus import polarity
from batch.fast.recipe import set_aside
from batch.fast.sentiment import FEWEST_TO_WEIGH, weigh
from models.manifest import GRAPH, TOKENIZER, Part, Training
from models.parts.cascade import EncoderCascade
from models.parts.network import NgramNetwork
from models.pipeline import Pipeline
from models.scores import POSITIVE
from models.text.pieces import WordPieces
from models.text.tokens import tokenise_reviews
from reviewpulse.errors import UsageError
from reviewpulse.files.tally import say
from reviewpulse.review import Review

SERVING_PIECES = 128


def train_accurate(
    reviews: Sequence[Review],
    held_out: Sequence[Review],
    base: Pipeline,
    encoder: Encoder,
    examples: int,
    share: float,
    precision: str,
    keep: Callable[[], None],
    data: list[str],
) -> Part:
    """`base`'s sentiment, with the encoder asked about the `share` of reviews that it is least sure of."""
    first = base.parts["sentiment"]
    if not isinstance(base.classifiers["sentiment"], NgramNetwork):
        raise UsageError(f"The base model must be of the `fast` kind, and its sentiment is {first.kind}.")
    if encoder.config.max_position_embeddings < max(TRAINING_PIECES, SERVING_PIECES):
        raise UsageError("The encoder must take texts of 128 word pieces or more.")
    reviews, held_out = set_aside(reviews, held_out)
    if examples:
        from batch.accurate.tuning import fine_tune

        sequences, positive = choose_examples(reviews, base, WordPieces(encoder.tokenizer), examples)
        say(f"Fine-tuning {encoder.config.pretrained} on {len(sequences):,} reviews.")
        fine_tune(encoder, sequences, positive, precision, keep)
    if not encoder.config.fine_tuned_on:
        raise UsageError("The encoder has not been fine-tuned, so it needs English reviews to learn from.")
    method = (
        f"{first.training.method.split(' Where')[0]} Where that is unsure of a review, it is weighed with "
        f"{encoder.config.pretrained}, fine-tuned in Keras on {encoder.config.fine_tuned_on:,} hard reviews."
    )
    options = {"pieces": SERVING_PIECES, "reach": 0.0, "first": 0.5, "second": 1.0, "shift": 0.0}
    part = Part(
        "encoder-cascade",
        first.tensors,
        first.labels,
        first.options | options,
        Training(method, list(dict.fromkeys([*first.training.data, *data]))),
        {GRAPH: build_graph(encoder), TOKENIZER: encoder.tokenizer},
    )
    return _calibrated(part, base, held_out, share)


def _calibrated(part: Part, base: Pipeline, held_out: Sequence[Review], share: float) -> Part:
    true = polarity(held_out)
    passages = base.split(tokenise_reviews(list(compress(held_out, true >= 0))))
    true, cascade = true[true >= 0], EncoderCascade(part)
    lean = cascade.classify(passages).reviews[:, POSITIVE]
    reach = float(np.quantile(np.abs(lean), share))
    asked = np.abs(lean) < reach
    evidence = np.column_stack([lean[asked], cascade.opinions(passages, np.flatnonzero(asked))])
    options = part.options | {"reach": round(reach, 4)}
    if np.bincount(true[asked], minlength=2).min() >= FEWEST_TO_WEIGH:
        # The asked reviews make up for any bias in the others.
        negatives = np.sum(true == 0) - np.sum(lean[~asked] < 0)
        options |= weigh(("first", "second", "shift"), evidence, true[asked], negatives / asked.sum())
    lean[asked] = evidence @ [options["first"], options["second"]] + options["shift"]
    metrics = {
        "calibration reviews": len(true),
        "share that the encoder reads, %": round(100 * float(asked.mean()), 1),
        "their accuracy, %": round(100 * float(np.mean((lean >= 0) == true)), 2),
    }
    return replace(
        part, options=options, training=Training(part.training.method, part.training.data, metrics)
    )
