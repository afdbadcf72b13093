import json

from reviewpulse.review import MAX_CHARACTERS


def test_score_prints_a_line_for_each_review_in_order_and_reports_the_rest(cli, model):
    rows = [
        {"product_id": "p1", "review_id": "r1", "text": "The battery died in a day."},
        {"product_id": "p1", "review_id": "r2", "text": "x" * (MAX_CHARACTERS + 1)},
        *({"product_id": "p2", "review_id": str(n), "text": "Lovely."} for n in range(2500)),
        {"text": "..."},
    ]
    result = cli("score", "-", input="".join(json.dumps(row) + "\n" for row in rows), check=False)
    first, *middle, last = map(json.loads, result.stdout.splitlines())
    (sentence,) = first.pop("sentences")

    assert max(first.pop("probability"), sentence.pop("probability")) < 0.5
    assert {first.pop("topic"), sentence.pop("topic")} <= set(model.topics)
    assert first == {"product_id": "p1", "review_id": "r1", "sentiment": "negative", "model": model.version}
    assert sentence == {
        "field": "text",
        "start": 0,
        "end": 26,
        "text": "The battery died in a day.",
        "sentiment": "negative",
        "aspects": ["battery"],
        "praises": [],
        "faults": ["battery"],
    }
    assert [line["review_id"] for line in middle] == list(map(str, range(2500)))
    assert (last["product_id"], last["sentiment"], last["probability"]) == (None, "unscored", None)
    assert result.returncode == 3
    assert "line 2" in result.stderr and "longer than" in result.stderr


def test_an_unknown_model_gets_a_sentence(cli):
    result = cli("score", "-", "--model", "fats", input="", check=False)
    assert result.returncode == 1
    assert "'fats' is neither a shipped model (accurate, fast)" in result.stderr
