import json
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch.published.forest import read_tagged, train_forest, word_features
from models.bundle import write_bundle
from models.loading import load_model
from models.parts.forest import HAS_MARK, IS_ABBREVIATION, IS_LAST, LOWER_BEFORE_CAPITAL
from reviewpulse.review import Review
from tests.batch.made_up import TAGGED


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forest")
    (folder / "ca01").write_text(TAGGED)
    write_bundle(folder / "model", {"boundaries": train_forest(read_tagged([folder]), 2, [])})
    return load_model(str(folder / "model"))


def sentences(model, text):
    scores = model.score([Review("", "", text)])
    return [text[start:end] for start, end in zip(scores.sentence_start, scores.sentence_end, strict=True)]


def test_only_the_end_of_a_pair_is_last():
    tagged = [[(word, "") for word in text.split()] for text in ("ask Mr. Li .", "So ;", "Done")]
    assert word_features(tagged).tolist() == [
        *(LOWER_BEFORE_CAPITAL, HAS_MARK | IS_ABBREVIATION, 0, HAS_MARK),
        *(0, HAS_MARK | IS_LAST),
        IS_LAST,
    ]


@pytest.mark.parametrize(
    "expected",
    [
        ["It works.", "Dr. Rao and J. Smith agree!", "Do you?"],
        ['He said "never again."', "Why?!", "It leaks;", "it rattles."],
        ["It was $3.50 at shop.com, e.g. on sale.", "Good"],
    ],
)
def test_ordinary_text(model, expected):
    assert sentences(model, " ".join(expected)) == expected


def test_a_lost_space(model):
    assert sentences(model, "It is great.Would buy again") == ["It is great.", "Would buy again"]


@given(st.lists(st.text('aM .;?"\n', max_size=12), max_size=4))
def test_a_split_never_depends_on_its_batch(model, texts):
    together = model.score([Review("", "", text) for text in texts]).sentence_start.tolist()
    assert together == [
        start for text in texts for start in model.score([Review("", "", text)]).sentence_start
    ]


def test_training_from_an_archive(cli):
    (cli.folder / "ca01").write_text(TAGGED)
    (cli.folder / "README").write_text("Words and/or tags.\n")
    with tarfile.open(cli.folder / "brown.tar.gz", "w:gz") as archive:
        for name in "ca01", "README":
            archive.add(cli.folder / name, name)
    measured = json.loads(cli("train", "boundary-forest", "brown.tar.gz", "--out", "model").stdout)
    assert (
        measured["boundary_f1"]
        == measured["token_accuracy"]
        == 1
        > measured["token_accuracy_of_never_splitting"]
    )
    refusal = cli("train", "boundary-forest", "README", "--out", "model", check=False)
    assert refusal.returncode == 1 and "word/tag" in refusal.stderr
