"""The gate on made-up answers, and the table that corrections are written into."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from batch.retraining.gate import judge, sentiment_answers, topic_answers
from batch.retraining.reviews import newest
from batch.retraining.table import OpenTable
from models.manifest import Part
from models.parts.table import NgramTable, pack_table
from reviewpulse.archive import File, Manifest


def opinions(seed, reviews, *slips):
    """Stars, and the logits of models that see the same signal, each with its own amount of error."""
    random = np.random.default_rng(seed)
    true = (random.random(reviews) < 0.5).astype(int)
    signal = random.normal(7 * (2 * true - 1), 4)
    return true, *(signal + random.normal(0, slip, reviews) for slip in slips)


def decide(true, serving, candidate, products=None):
    answers = (sentiment_answers(true, expit(logits / 2)) for logits in (serving, candidate))
    return judge(true, *answers, np.arange(len(true)) if products is None else products)


def test_on_400_reviews_a_gain_mostly_passes_and_a_loss_hardly_ever():
    def verdicts(*slips):
        return Counter(decide(*opinions(seed, 400, *slips)).verdict for seed in range(40))

    assert verdicts(2.5, 0.5)["better"] >= 24
    assert verdicts(1.5, 1.5)["better"] <= 8
    assert verdicts(0.5, 2.5)["better"] <= 1


def test_the_same_answers_with_less_confidence_are_no_gain():
    true, logits = opinions(0, 4000, 1)
    true[::10] ^= 1
    assert decide(true, logits, logits / 3).verdict == "inconclusive"


def test_on_shuffled_stars_always_saying_positive_is_more_accurate_and_refused():
    true, logits = opinions(0, 1000, 1)
    decision = decide(np.sort(true | np.roll(true, 1)), logits, np.full(1000, 2.0))
    assert decision.measures["accuracy"].gain > 0.2
    assert decision.verdict == "worse"


def test_stars_that_are_no_opinion_are_refused_however_well_they_were_learned():
    (true, logits), (unrelated, learned) = opinions(0, 400, 1), opinions(1, 400, 1)
    for decision in decide(1 - true, logits, -logits), decide(unrelated, logits, learned):
        assert decision.measures["accuracy"].gain > 0.3
        assert (decision.verdict, decision.reason) == (
            "worse",
            "the stars contradict plain praise and complaints",
        )
    assert decide(unrelated, logits / 10, learned).verdict == "better"


def test_a_gain_that_skews_rates_is_refused_by_product_if_large_and_pooled_if_small():
    true, serving, candidate = opinions(0, 6000, 5, 0)
    assert decide(true, serving, candidate).verdict == "better"
    skewed = decide(true, serving, candidate + 2.5)
    assert skewed.measures["accuracy"].gain > 0
    assert (skewed.verdict, skewed.reason) == ("worse", "its rate error is worse")
    halves = np.arange(6000) % 2
    opposite = candidate + 2.5 * (2 * halves - 1)
    assert decide(true, serving, opposite).verdict == "better"
    assert decide(true, serving, opposite, halves).reason == "its rate error is worse"


def test_guessing_the_commonest_category_is_refused():
    true = np.arange(500) % 5 // 3
    guess, unrelated = topic_answers(true, np.zeros(500, int)), topic_answers(true, np.full(500, 2))
    assert judge(true, unrelated, guess).verdict == "worse"
    assert judge(true, unrelated, topic_answers(true, true)).verdict == "better"


@given(st.integers(0, 2**32), st.sampled_from([1, 3]))
def test_a_table_serves_its_corrections_and_keeps_its_other_weights(seed, channels):
    random = np.random.default_rng(seed)
    keys = random.integers(2**32, size=300, dtype=np.uint32)
    part = Part("", pack_table(keys[:200], random.normal(size=(200, channels)), 512), (), {"orders": 1})
    table = OpenTable(part, keys[150:])
    changes = random.uniform(-0.1, 0.1, (len(table), channels))

    def served(tensors):
        sums = NgramTable(Part("", tensors, (), part.options), channels).sum
        return sums(np.repeat(keys[:, None], 3, axis=1), np.arange(301))[:, :channels]

    ids, tensors = table.find(keys), table.pack(np.eye(channels), changes)
    moved = served(tensors) - served(part.tensors)
    assert np.mean(ids[200:] >= 0) > 0.6
    assert not moved[ids < 0].any()
    # The greatest weights may be clipped.
    wrong = np.abs(moved[ids >= 0] - changes[ids[ids >= 0]]) > 1.01 * tensors["scales"]
    assert wrong.sum() <= 3 * channels


def test_only_the_newest_reviews_are_used_and_fewer_if_they_are_long():
    def taken(*files):
        return [(file.name, number) for file, number in newest(Manifest(1, "", files=list(files)), 1000)]

    old, new, unrated = File("old", 900, 0, 900, 1), File("new", 800, 0, 700, 1), File("unrated", 50, 0, 0, 1)
    assert taken(File("oldest", 9, 0, 9, 1), old, new, unrated) == [("new", 700), ("old", 300)]
    assert taken(old, File("long", 800, 0, 800, 800 * 8000)) == [("long", 100)]
