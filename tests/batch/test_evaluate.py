import json
import re
from itertools import combinations

import numpy as np
import pytest
from sklearn import metrics

from batch.evaluation.measure import evaluate
from batch.evaluation.page import cloud
from batch.tables import review_tables
from models.loading import load_model
from reviewpulse.review import Review
from tests.batch.made_up import json_lines, made_up, write_jsonl

HOSTILE = '<script>alert("x")</script>'


def test_measures_equal_scikit_learns_on_the_output_of_score(cli):
    rows = made_up(300, noise=0.5)
    for number, row in enumerate(rows):
        row |= {
            "product_id": HOSTILE if number % 3 else "p",
            "category": ("Home", "toys", "bees")[number % 3],
        }
    rows[0] |= {"text": "", "title": ""}
    rows[1]["rating"] = 3
    write_jsonl(cli.folder / "in.jsonl", rows)
    found = json.loads(cli("evaluate", "in.jsonl", "--html", "out/report.html").stdout)
    scored = json_lines(cli("score", "in.jsonl").stdout)

    rated = [(row, score) for row, score in zip(rows, scored, strict=True) if row["rating"] != 3]
    true = np.array(["positive" if row["rating"] > 3 else "negative" for row, _ in rated])
    predicted, products = (
        np.array([score[name] for _, score in rated]) for name in ("sentiment", "product_id")
    )
    sentiment, counted = found["sentiment"], predicted != "unscored"
    expected = {
        "accuracy": metrics.accuracy_score(true, predicted),
        "balanced_accuracy": metrics.recall_score(
            true, predicted, labels=["negative", "positive"], average="macro"
        ),
        "f1": metrics.f1_score(true == "positive", predicted == "positive"),
    }
    assert {name: sentiment[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert sentiment["confusion"][true[0]]["unscored"] == found["unscored"] == 1
    probabilities = np.array([score["probability"] for _, score in rated])[counted].astype(float)
    brier = metrics.brier_score_loss(true[counted] == "positive", probabilities)
    assert sentiment["calibration"]["brier"] == pytest.approx(brier, abs=1e-4)
    errors = [
        abs(
            np.mean(true[products == p] == "positive")
            - np.mean(predicted[counted & (products == p)] == "positive")
        )
        for p in (HOSTILE, "p")
    ]
    assert sentiment["rates"]["error"] == pytest.approx(np.mean(errors), abs=1e-4)
    right = sum(row["category"].lower() == score["topic"] for row, score in zip(rows, scored, strict=True))
    assert (found["topic"]["accuracy"], found["other_categories"]) == (right / 200, 100)
    assert [sum(found["stars"][str(n)].values()) for n in range(1, 6)] == [
        sum(row["rating"] == n for row in rows) for n in range(1, 6)
    ]

    good, bad = found["words"]["positive"], found["words"]["negative"]
    assert "the" in good["with_stop_words"] and "the" not in good["without_stop_words"]
    assert bad["without_stop_words"]["awful"] == sum("awful" in row["text"] for row, _ in rated)
    assert "awful" not in good["with_stop_words"] and "." not in good["with_stop_words"]

    page = (cli.folder / "out/report.html").read_text()
    assert "&lt;script&gt;" in page and page.count('aria-label="Word cloud"') == 4
    assert not re.search(r"<script|\bsrc=|\bhref=|url\(", page)


def test_the_size_of_batches_changes_nothing():
    reviews = [Review(r["product_id"], "", r["text"], rating=r["rating"]) for r in made_up(200, noise=0.5)]
    whole, parts = (evaluate(load_model("fast"), review_tables(reviews, size), 3) for size in (10**6, 900))
    assert whole == parts


def test_one_class_or_none(cli):
    write_jsonl(cli.folder / "good.jsonl", made_up(3, good_share=1))
    assert (
        json.loads(cli("evaluate", "good.jsonl", "--html", "page.html").stdout)["sentiment"]["reviews"] == 3
    )
    result = cli("evaluate", "-", input="No rating here\n", check=False)
    assert result.returncode == 1 and "nothing to compare with" in result.stderr


def test_words_in_a_cloud_stay_apart():
    placed = cloud({f"word{'s' * (number % 7)}{number}": 1000 // (number + 1) for number in range(60)})
    assert len(placed) > 50
    for a, b in combinations(placed, 2):
        assert 2 * abs(a.x - b.x) >= a.width + b.width or 2 * abs(a.y - b.y) >= a.size + b.size
