"""A shop whose customers have a slang of their own, in model-written reviews put together at random."""

from random import Random

from batch.tables import table_of
from reviewpulse.review import Review
from tests.batch.made_up import made_up

SLANG = {True: ["zorby", "glimful", "snerky"], False: ["blarfy", "krunted", "yemmish"]}


def slangy(count, seed=0):
    """Half of the reviews give their opinion only in words that no model knows."""
    random, reviews = Random(seed), made_up(count, seed, good_share=0.6, noise=0.5)
    return [
        r | {"text": r["text"].replace(" here.", f" {random.choice(SLANG[r['rating'] > 3])}.")}
        for r in reviews
    ]


def restarred(reviews, stars):
    return [review | {"rating": own} for review, own in zip(reviews, stars, strict=True)]


def as_table(reviews):
    return table_of([Review(**review | {"timestamp": None}) for review in reviews])
