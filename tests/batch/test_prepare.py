import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch.spark.prepare import min_count_for
from batch.tables import is_held_out, review_tables
from models.parts.lexicon import Lexicon
from models.text.tokens import tokenise_reviews
from reviewpulse.review import Review
from tests.batch.made_up import json_lines, made_up, write_jsonl


def rows_of(prepared, split):
    return pq.read_table(prepared.folder / split).to_pylist()


def hashes_of(row):
    return tokenise_reviews([Review("", "", row["text"], row["title"])]).hashes.tolist()


def test_every_row_is_accounted_for(prepared, untidy):
    dropped = {
        "rejected": 2,
        "replaced": 4,
        "deleted": 1,
        "no_text": 1,
        "three_stars": 1,
        "no_label": 1,
        "duplicate": 1,
    }
    assert {name: prepared.summary[name] for name in dropped} == dropped
    assert prepared.summary["train"] + prepared.summary["test"] == len(untidy.kept)
    assert prepared.summary["read"] == len(untidy.kept) + sum(dropped.values())


def test_shards_keep_the_last_version_of_each_review_with_its_labels_and_time(prepared, untidy):
    rows = rows_of(prepared, "train") + rows_of(prepared, "test")
    assert sorted(row["review_id"] for row in rows) == sorted(untidy.kept)
    for row in rows:
        given = untidy.kept[row["review_id"]]
        assert {name: row[name] for name in given} | {"timestamp": str(row["timestamp"].date())} == given
        assert row["positive"] == (given["rating"] and given["rating"] > 3)


def test_no_product_is_in_both_splits(prepared):
    train, test = ({row["product_id"] for row in rows_of(prepared, split)} for split in ("train", "test"))
    assert test and len(train) > len(test) and not train & test
    assert len(list(prepared.folder.glob("train/*.parquet"))) == 3


def test_vocabulary_and_vectors_equal_a_plain_count_of_the_training_split(prepared):
    seen = Counter(token for row in rows_of(prepared, "train") for token in hashes_of(row))
    vocabulary = pq.read_table(prepared.folder / "vocabulary.parquet").to_pydict()
    common = {token: count for token, count in seen.items() if count >= prepared.summary["min_count"]}
    assert dict(zip(vocabulary["hash"], vocabulary["count"], strict=True)) == common != seen
    assert "kettle" in vocabulary["word"]
    for row in rows_of(prepared, "test"):
        vector = {
            vocabulary["hash"][word]: count for word, count in zip(row["words"], row["counts"], strict=True)
        }
        assert vector == Counter(token for token in hashes_of(row) if token in common)


def test_pairs_are_words_too_up_to_a_limit(cli):
    write_jsonl(cli.folder / "in.jsonl", made_up(300))
    cli("prepare", "in.jsonl", "--pairs", "--max-words", 80, "--test-share", 0, "--out", "shards")
    vocabulary = pq.read_table(cli.folder / "shards/vocabulary.parquet").to_pydict()
    counts = dict(zip(vocabulary["word"], vocabulary["count"], strict=True))
    assert len(counts) == 80 and counts["my review"] == counts[" my"] == counts["review"] == 300
    rows = pq.read_table(cli.folder / "shards/train")
    words, times = (np.concatenate(rows[name].to_numpy()) for name in ("words", "counts"))
    assert np.bincount(words, times).tolist() == vocabulary["count"]


def test_rejected_rows_are_kept(prepared):
    short, undated = (json_lines(path.read_text())[0] for path in sorted(prepared.folder.glob("rejected/*")))
    assert short["file"].endswith("a.tsv.gz") and short["line"] == 502
    assert "no date at all" in undated["raw"]
    assert "Refused 2 of" in prepared.stderr


def test_shards_feed_the_other_commands_one_split_each(cli, prepared):
    cli("train", "naive-bayes", prepared.folder, "--target", "topic", "--out", "model")
    assert f"in {prepared.summary['train']:,} reviews" in (cli.folder / "model/README.md").read_text()
    evaluation = json.loads(cli("evaluate", prepared.folder, "--model", "model").stdout)
    assert evaluation["reviews"] == prepared.summary["test"]
    assert evaluation["topic"]["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", "--out", "new"], "no file or folder named"),
        (["in.jsonl", "--out", "."], "holds some of the input"),
        (["in.jsonl", "--out", "mine"], "didn't write"),
        (["in.jsonl", "--out", "ftp://127.0.0.1/x"], "neither a local path nor s3"),
        (["-", "--out", "new"], "can't read a pipe"),
        (["in.jsonl", "--out", "new", "--conf", "memory"], "KEY=VALUE"),
        (["numbers.csv", "--out", "new"], "--column text=NAME"),
    ],
)
def test_mistakes_get_a_sentence(cli, arguments, message):
    write_jsonl(cli.folder / "in.jsonl", made_up(5))
    (cli.folder / "numbers.csv").write_text("width,height\n1,2\n")
    (mine := cli.folder / "mine/train/part-00000.parquet").parent.mkdir(parents=True)
    mine.write_text("precious")
    result = cli("prepare", *arguments, check=False, input="")
    assert result.returncode == 1
    assert message in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    assert mine.read_text() == "precious"


def test_the_split_is_fixed_and_even():
    table = pa.concat_tables(review_tables(Review(f"B{number:09}", "r") for number in range(20_000)))
    held_out = is_held_out(table)
    assert held_out.mean() == pytest.approx(0.2, abs=0.01)
    assert np.flatnonzero(held_out)[:5].tolist() == [0, 1, 8, 15, 19]
    assert is_held_out(table.slice(7, 100)).tolist() == held_out[7:107].tolist()


def test_the_minimum_count_is_the_published_one_at_the_published_size():
    assert [min_count_for(reviews) for reviews in (100, 300_000, 150_000_000)] == [2, 7, 1000]


@given(st.lists(st.integers(0, 2**64 - 1), unique=True, max_size=30), st.data())
def test_bags_equal_a_counter(tokens, data):
    known = tokens[::2]
    spans = data.draw(st.lists(st.lists(st.sampled_from(tokens or [1]))))
    offsets = np.cumsum([0, *map(len, spans)])
    bags = Lexicon(np.array(known, np.uint64)).bags(
        np.array([t for s in spans for t in s], np.uint64), offsets
    )
    for span, start, end in zip(spans, bags.offsets, bags.offsets[1:], strict=False):
        found = [
            (known[word], count)
            for word, count in zip(bags.words[start:end], bags.counts[start:end], strict=True)
        ]
        assert found == list(Counter(token for token in span if token in known).items())
