import json
import re
from itertools import pairwise, product

import numpy as np
import pytest
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from batch.published.bayes import Examples, Variant, train_bayes
from batch.tables import review_tables
from models.bundle import write_bundle
from models.loading import load_model
from reviewpulse.review import Review
from tests.batch.made_up import json_lines, made_up, write_csv, write_jsonl


@pytest.mark.parametrize("options", list(product((1, 2), *[(False, True)] * 3)))
def test_a_served_bundle_equals_scikit_learn_from_end_to_end(tmp_path, options):
    variant = Variant(*options)

    def terms(text):
        words = re.findall(r"\w+" if variant.drop_punctuation else r"\w+|\S", text.lower())
        words = [word for word in words if not (variant.drop_stop_words and word in ENGLISH_STOP_WORDS)]
        return words if variant.ngram == 1 else list(map(" ".join, pairwise(words)))

    train, test = (
        [Review("", "", r["text"], rating=r["rating"]) for r in made_up(80, s, noise=0.5)] for s in (0, 1)
    )
    test.append(Review("", "", "Good"))
    vectoriser = (TfidfVectorizer if variant.tf_idf else CountVectorizer)(analyzer=terms)
    reference = make_pipeline(vectoriser, MultinomialNB()).fit(
        [r.text for r in train], [r.rating > 3 for r in train]
    )
    part = train_bayes(Examples.read(review_tables(train)), None, "sentiment", variant, [])
    write_bundle(tmp_path, {"sentiment": part})
    expected = reference.predict_proba([review.text for review in test])[:, 1]
    np.testing.assert_allclose(load_model(str(tmp_path)).score(test).probability, expected, atol=1e-4)


def test_the_table_from_blitzers_lines(cli):
    lines = [
        f"{r['category']} {'pos' if r['rating'] > 3 else 'neg'} {number}.txt {r['text'].lower()}\n"
        for number, r in enumerate(made_up(400))
    ]
    (cli.folder / "all.txt").write_text("".join(lines))
    header, *rows = cli("train", "naive-bayes", "all.txt", "--table").stdout.splitlines()
    assert header.split("  ")[-1] == "TF-IDF"
    assert [row.split()[:2] for row in rows] == [[task, n] for task in ("sentiment", "topic") for n in "12"]
    assert all(len(row.split()) == 7 and float(row.split()[2]) > 90 for row in rows)


def test_any_column_can_be_the_target(cli):
    rows = [{"text": r["text"], "Aisle": 7 if r["category"] == "garden" else 12} for r in made_up(200)]
    write_csv(cli.folder / "train.csv", rows[:150])
    write_csv(cli.folder / "test.csv", rows[150:])
    result = cli(
        "train", "naive-bayes", "train.csv", "--target", "Aisle", "--test", "test.csv", "--out", "model"
    )
    assert json.loads(result.stdout)["accuracy"] == 1
    scored = json_lines(cli("score", "-", "--model", "model", input="A good hose\nA good kettle\n").stdout)
    assert [review["topic"] for review in scored] == ["7", "12"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--out DIR"),
        (["--out", "model"], "different sentiment labels, and found 1"),
        (["--out", "model", "--target", "colour"], "no column 'colour'"),
    ],
)
def test_mistakes_get_a_sentence(cli, arguments, message):
    write_jsonl(cli.folder / "good.jsonl", made_up(20, good_share=1))
    result = cli("train", "naive-bayes", "good.jsonl", *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
