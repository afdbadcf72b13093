"""The shipped model, through the interface that the consumer uses. The examples are model-written."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.scores import NEGATIVE, POSITIVE
from reviewpulse.review import MAX_CHARACTERS, Review

FRAGMENTS = [
    "The battery died in a day.", " Great screen, but the price is awful!", "<br />", " not ", "👍", "\n\n",
    "I love it", " Muy buen producto. ", "Five Stars", " arrived late, ", "&quot;", "x",
]  # fmt: skip
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=8).map("".join)
reviews = st.builds(Review, st.just(""), st.just(""), texts, texts)


def bits(*batches):
    """Every array but the offsets, as bytes, the batches joined."""
    names = [field.name for field in fields(batches[0]) if field.name != "sentence_offsets"]
    return {name: b"".join(getattr(scores, name).tobytes() for scores in batches) for name in names}


@settings(max_examples=60)
@given(st.lists(reviews, min_size=2, max_size=40))
def test_a_review_scores_the_same_in_any_batch(model, batch):
    assert bits(model.score(batch)) == bits(*(model.score([review]) for review in batch))


def test_threads_agree(model):
    batches = [[Review("", "", " ".join(FRAGMENTS[n:]))] * 200 for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert bits(*pool.map(model.score, batches)) == bits(*map(model.score, batches))


def test_an_empty_batch(model):
    scores = model.score([])
    assert scores.sentence_offsets.tolist() == [0]
    assert not any(bits(scores).values())


@pytest.mark.parametrize(
    "title",
    ["Five Stars", "one star", "5 stars!", "1-Star", "4.5/5", "2 out of 5 stars", "★★★★☆", "⭐️⭐️⭐️", "*****"],
)
def test_stars_never_influence_a_score(model, title):
    text = "It does the job, more or less."
    starred = [Review("p", "r", text, title, rating=stars, category="toys") for stars in (1, 5)]
    assert bits(model.score(starred)) == bits(model.score([Review("", "", text)] * 2))


@pytest.mark.parametrize("title", ["Five stars for the battery", "Star Wars", "One of a kind"])
def test_a_title_that_says_more_is_scored(read, title):
    assert read("Fine.", title).sentences[0].text == title


def test_a_long_review_is_scored_whole(read):
    opening, rest = "I love it, it is excellent. " * 100, "It broke and it is useless. " * 3500
    review = read(opening + rest)
    assert len(opening + rest) > 100_000
    assert (review.sentiment, len(review.sentences)) == ("negative", 3600)
    assert review.sentences[-1].end == len(opening + rest) - 1


@pytest.mark.parametrize(
    "unit", ["a", "ab", "<", "<a ", "&#", "&#0", ".a", "www.", "but ", "👍👎", "\0", "n't"]
)
def test_the_longest_review_of_any_pattern(model, unit):
    scores = model.score([Review("", "", unit * (MAX_CHARACTERS // len(unit)))])
    assert scores.sentence_end.max(initial=0) <= MAX_CHARACTERS
    assert np.isfinite(scores.probability[0]) == (scores.sentiment[0] in (NEGATIVE, POSITIVE))


@pytest.mark.parametrize(
    "sentences",
    [
        ["Works great.", "Would buy again!"],
        ["I paid $19.99 for it on Amazon.com last week.", "Dr. Lee says that the 3.5 mm jack is fine."],
        ["So good!!!", "My son loves it.", "We have ordered more."],
    ],
)
@pytest.mark.parametrize("gap", [" ", "", "<br />", "\r\n\r\n"])
def test_boundaries(read, sentences, gap):
    assert [sentence.text for sentence in read(gap.join(sentences)).sentences] == sentences


def test_an_emoji_can_end_a_sentence_or_stand_in_one(read):
    sentences = ["I ❤️ this phone.", "My son loves it 😍", "We have ordered more."]
    assert [sentence.text for sentence in read(" ".join(sentences)).sentences] == sentences


def test_spans_index_the_fields_as_given(read):
    review = read("👍🏽 Caf&eacute; quality.<br /><br />It&#39;s great.", title=" Très good ")
    assert [(s.field, s.start, s.end) for s in review.sentences] == [
        ("title", 1, 10),
        ("text", 0, 23),
        ("text", 35, 50),
    ]


@pytest.mark.parametrize(
    ("text", "sentiment"),
    [
        ("Bad", "negative"),
        ("Love it", "positive"),
        ("It isn’t very good.", "negative"),
        ("Never had a problem with it.", "positive"),
        ("It looked great, but it broke after a week.", "negative"),
        ("A bit pricey, but worth every penny.", "positive"),
        ("DO NOT BUY THIS!!!", "negative"),
        ("👎👎👎", "negative"),
        ("😍", "positive"),
        ("Since the update the app crashes whenever I log in.", "negative"),
        ("Our soup was cold and the waiter was rude.", "negative"),
        ("realy grate prodcut, luv it", "positive"),
    ],
)
def test_sentiment(read, text, sentiment):
    assert read(text).sentiment == sentiment


@pytest.mark.parametrize(
    "text",
    [
        "",
        " <br /> ",
        "...",
        "La cafetera dejó de funcionar a los dos días.",
        "Der Akku hält leider nur zwei Stunden.",
        "Le colis est arrivé abîmé, je suis déçu.",
        "Отличный телефон Samsung",
        "这个产品质量很好。",
    ],
)
def test_no_text_or_another_language_is_unscored(read, text):
    review = read(text, title="Five Stars")
    assert (review.sentiment, review.probability, review.topic) == ("unscored", None, None)
    assert all((s.sentiment, s.topic, s.aspects) == ("unscored", None, ()) for s in review.sentences)


def test_sentences_get_their_own_sentiment_topic_and_aspects(read):
    review = read("I bought this camera in June. The lens is wonderful. The battery died in a day.")
    assert [(s.sentiment, s.topic, s.aspects) for s in review.sentences] == [
        ("neutral", "camera", ()),
        ("positive", "camera", ()),
        ("negative", "camera", ("battery",)),
    ]


@pytest.mark.parametrize(
    ("text", "praised", "faulted"),
    [
        ("Great screen, but the battery is awful", [], ["battery"]),
        ("The battery is awful, but I love the price.", ["price"], ["battery"]),
        ("Fast shipping, terrible quality", ["shipping"], ["quality"]),
        ("The battery, sadly, is terrible.", [], ["battery"]),
    ],
)
def test_each_aspect_gets_the_verdict_of_its_own_clause(read, text, praised, faulted):
    (sentence,) = read(text).sentences
    assert (list(sentence.praises), list(sentence.faults)) == (praised, faulted)
