"""Tiny training runs. They go through the commands, in this process so that Keras is imported once."""

import json
from random import Random

import pytest

from models.loading import load_model
from reviewpulse.cli import build_shell
from reviewpulse.errors import UsageError


@pytest.fixture
def train(tmp_path):
    def train(kind, content, *flags):
        """`content` is the text of the input file, or its rows."""
        path = tmp_path / ("input.toml" if kind == "aspects" else "input.jsonl")
        path.write_text(
            content if isinstance(content, str) else "".join(json.dumps(r) + "\n" for r in content)
        )
        arguments = ["train", kind, str(path), "--out", str(tmp_path / "model"), *map(str, flags)]
        build_shell("train")(arguments, standalone_mode=False)
        return load_model(str(tmp_path / "model"))

    return train


# Keras's own use of numpy.
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_fast_learns_from_text_and_not_from_star_titles(train, read, model, tmp_path):
    random, rows = Random(0), []
    for _ in range(400):
        (word, rating), (thing, category) = map(
            random.choice, ([("zorp", 5), ("blick", 1)], [("kettle", "kitchen"), ("spade", "garden")])
        )
        text = f"The {thing} is {word}. I have had it for {random.randrange(99)} days."
        title = "Five Stars" if rating == 5 else "One Star"
        rows.append({"title": title, "text": text, "rating": rating, "category": category})
    trained = train("fast", rows)

    def verdict(text):
        review = read(text, model=trained)
        return review.sentiment, review.topic

    assert verdict("The spade is zorp.") == ("positive", "garden")
    assert verdict("The kettle is blick.") == ("negative", "kitchen")
    five, one = (read(f"It is {n} stars", model=trained).probability for n in ("five", "one"))
    assert five == pytest.approx(one, abs=0.1)
    assert trained.aspects == model.aspects
    card = (tmp_path / "model/README.md").read_text("utf-8")
    assert "input.jsonl" in card and str(tmp_path) not in card


def test_fast_needs_both_sentiments(train):
    with pytest.raises(UsageError, match="There are 50 and 0"):
        train("fast", [{"text": f"Good {n}", "rating": 5} for n in range(50)])


def test_boundaries_learn_the_given_convention(train, read):
    rows = [{"text": f"item {n} | next one", "sentences": [[0, 9], [10, 18]]} for n in range(10, 99)]
    review = read("good one | next time", model=train("boundaries", rows))
    assert [sentence.text for sentence in review.sentences] == ["good one |", "next time"]


def test_aspects_from_a_few_phrases_join_the_shipped_ones(train, read, model):
    trained = train(
        "aspects",
        'screen = ["screen", "too dim", "The display is really sharp", "I love the bright display"]\n'
        'price = ["tariff"]',
    )

    def aspects(text):
        return read(text, model=trained).sentences[0].aspects

    assert trained.aspects == (*model.aspects, "screen")
    assert aspects("Both screens flicker and the battery is weak.") == ("battery", "screen")
    assert aspects("It is too dim outdoors.") == aspects("The display flickers.") == ("screen",)
    assert aspects("I really love the sharp knife.") == aspects("The price is fair.") == ()
    assert aspects("The tariff is fair.") == ("price",)


def test_labelled_sentences_correct_the_phrases(train, read, tmp_path):
    rows = [
        {"text": f"The {word} is {tone}.", "aspects": [{"category": category}]}
        for word, category in (("sound", "audio"), ("bass", "audio"), ("lid", "case"), ("box", "case"))
        for tone in ("good", "bad", "fine", "odd") * 5
    ]
    (tmp_path / "sentences.jsonl").write_text("\n".join(map(json.dumps, rows)))
    definition = '[sound]\nphrases = ["sound"]\ncategories = ["aud*"]'
    trained = train("aspects", definition, "--only", "--sentences", tmp_path / "sentences.jsonl")
    review = read("The bass is deep. The lid is deep.", model=trained)
    assert trained.aspects == ("sound",)
    assert [sentence.aspects for sentence in review.sentences] == [("sound",), ()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "defines no aspect"),
        ("screen = 3", "A line is like"),
        ("screen = []", "'screen' needs a phrase"),
        ('"a\\u001b" = ["b"]', "printable"),
        ("\n".join(f'a{n} = ["word"]' for n in range(60)), "at most 64"),
    ],
)
def test_wrong_aspects_get_a_sentence(train, content, message):
    with pytest.raises(UsageError, match=message):
        train("aspects", content)
