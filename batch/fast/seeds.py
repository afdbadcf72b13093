"""The model-written short reviews that are mixed into the training data."""

import tomllib
from pathlib import Path

from batch.fast.labelled import Sentence
from reviewpulse.review import Review

_SEEDS = tomllib.loads(Path(__file__).with_name("seeds.toml").read_text(encoding="utf-8"))
EMOJI = " ".join(f"{emoji} {emoji * 2}" for emoji in " ".join(_SEEDS["emoji"].values()).split())


def seed_reviews() -> list[Review]:
    reviews = []
    for sentiment, rating in (("positive", 5), ("negative", 1)):
        # An emoji that is repeated is a token of its own.
        texts = [emoji * times for emoji in _SEEDS["emoji"][sentiment].split() for times in (1, 2)]
        reviews += [Review("", "", text, rating=rating) for text in texts + _SEEDS["phrases"][sentiment]]
    return reviews


def seed_sentences() -> list[Sentence]:
    polar = [Sentence(review.text, "pos" if review.rating == 5 else "neg") for review in seed_reviews()]
    return polar + [Sentence(text, "neu") for text in _SEEDS["phrases"]["neutral"]]
