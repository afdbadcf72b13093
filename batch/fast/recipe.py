"""From reviews to the parts of a `fast` model."""

from collections.abc import Sequence

import numpy as np

from batch.fast.corpus import make_corpus, polarity
from batch.fast.labelled import Sentence
from batch.fast.language import train_language
from batch.fast.seeds import EMOJI, seed_reviews, seed_sentences
from batch.fast.sentiment import calibrate, train_sentiment
from batch.fast.topics import train_topics
from models.manifest import Part, Splitter
from models.text.passages import Passages
from models.text.tokens import tokenise_reviews
from reviewpulse.errors import UsageError
from reviewpulse.files.tally import say
from reviewpulse.review import Review

FEWEST_OF_EACH = 20
# Fewer reviews than this hold too few of the language's words to tell it from others.
FEWEST_FOR_LANGUAGE = 50_000
_REVIEWS_PER_SEED_COPY, _MOST_SEED_COPIES = 30_000, 10


def train_fast(
    reviews: Sequence[Review],
    held_out: Sequence[Review],
    sentences: Sequence[Sentence],
    splitter: Splitter,
    data: list[str],
) -> dict[str, Part]:
    """Sentiment, and where the reviews allow, topics and the language check, by role."""
    reviews, held_out = set_aside(reviews, held_out)
    reviews += seed_reviews() * min(len(reviews) // _REVIEWS_PER_SEED_COPY, _MOST_SEED_COPIES)
    corpus = make_corpus(reviews, splitter)
    if not len(corpus.ngrams):
        raise UsageError("The reviews have no words to learn from.")

    parts = {}
    if len(reviews) >= FEWEST_FOR_LANGUAGE:
        say("Training the language check.")
        parts["language"] = train_language(corpus, EMOJI, data)
    say("Training topics.")
    if topics := train_topics(reviews, corpus, data):
        parts["topic"] = topics
    say(f"Training sentiment on {len(reviews):,} reviews.")
    sentiment = train_sentiment(corpus, polarity(reviews), [*sentences, *seed_sentences()], data)
    tokens = tokenise_reviews(held_out)
    parts["sentiment"] = calibrate(sentiment, Passages(tokens, splitter.split(tokens)), polarity(held_out))
    return parts


def set_aside(reviews: Sequence[Review], held_out: Sequence[Review]) -> tuple[list[Review], Sequence[Review]]:
    """The reviews that have text, and those to calibrate on: a tenth of them, if `held_out` has no rating."""
    reviews = [review for review in reviews if review.text.strip() or review.title.strip()]
    positive = polarity(reviews)
    if min(np.sum(positive == 0), np.sum(positive == 1)) < FEWEST_OF_EACH:
        raise UsageError(
            f"Training needs at least {FEWEST_OF_EACH} reviews with text rated above 3 stars and as many "
            f"below. There are {np.sum(positive == 1):,} and {np.sum(positive == 0):,}."
        )
    if not np.any(polarity(held_out) >= 0):
        rated = np.random.default_rng(0).permutation(np.flatnonzero(positive >= 0))
        aside = set(rated[: min(len(rated) // 10, 10_000)].tolist())
        held_out = [reviews[number] for number in sorted(aside)]
        reviews = [review for number, review in enumerate(reviews) if number not in aside]
    return reviews, held_out
