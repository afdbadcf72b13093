import json
import math
import time
from collections import Counter
from contextlib import closing
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from batch.published.batches import bags_of, balanced_batches
from batch.shards import Prepared
from models.bundle import read_bundle, write_bundle
from models.loading import load_model
from reviewpulse.review import Review
from tests.batch.made_up import TAGGED, json_lines, made_up, write_jsonl
from tests.stack import Cli

SMALL = "--hidden", 48, 16, "--epochs", 16


@pytest.fixture(scope="module")
def trained(prepared, tmp_path_factory):
    with closing(Cli(tmp_path_factory.mktemp("dense"))) as cli:
        measured = json.loads(cli("train", "dense", prepared.folder, *SMALL, "--out", "model").stdout)
    return cli.folder / "model", measured


def test_batches_are_balanced_and_go_through_every_review(prepared):
    def vectors(rows, positive):
        return Counter((*r["words"], *r["counts"]) for r in rows.to_pylist() if r["positive"] is positive)

    everything = pq.read_table(prepared.folder / "train")
    good, bad = vectors(everything, True), vectors(everything, False)
    drawn = pa.concat_tables(islice(balanced_batches(Prepared(str(prepared.folder)), 2), good.total()))
    assert drawn["positive"].to_pylist() == [False, True] * good.total()
    assert vectors(drawn, True) == good and vectors(drawn, False).keys() == bad.keys()


def test_it_learns_and_its_rates_follow_the_true_prior(trained):
    folder, measured = trained
    assert measured["accuracy"] > 0.85
    # Three in four are good, and these say nothing either way. Balanced training alone would give a half.
    silent = [Review("", "", r["text"], r["title"]) for r in made_up(500, seed=1, noise=1)]
    assert load_model(str(folder)).score(silent).probability.mean() == pytest.approx(0.75, abs=0.1)


def test_with_enough_data_the_rate_is_set_on_reviews_kept_from_training(prepared, tmp_path, monkeypatch):
    from batch.published import dense

    monkeypatch.setattr(dense, "_FEWEST_TO_RESERVE", 100)
    monkeypatch.setattr(dense, "_RESERVED_SHARE", 0.5)
    recipe = dense.Recipe(16, 8, epochs=1, batch_size=64, precision="float32")
    part = dense.train_dense(Prepared(str(prepared.folder)), recipe, tmp_path / "checkpoint", math.inf)
    write_bundle(tmp_path, {"sentiment": part})
    # Calling every silent review good, which is the likeliest for each, would be 7.5 points too high.
    rows = made_up(3000, seed=1, noise=0.3)
    scores = load_model(str(tmp_path)).score([Review("", "", r["text"], r["title"]) for r in rows])
    assert scores.sentiment.mean() == pytest.approx(np.mean([r["rating"] > 3 for r in rows]), abs=0.04)


def test_serving_matches_keras(trained, prepared):
    from batch.published.network import Network, network_inputs

    data, tensors = Prepared(str(prepared.folder)), read_bundle(str(trained[0]))[1]["sentiment"].tensors
    network = Network(*tensors["first"].shape, len(tensors["second_bias"]))
    for name, variable in network.layer_weights().items():
        variable.assign(tensors[name])
    rows = data.read(data.manifest.test[0].file)
    expected = 1 / (1 + np.exp(-np.asarray(network(network_inputs(bags_of(rows))))))
    served = load_model(str(trained[0])).score(
        [Review("", "", r["text"], r["title"]) for r in rows.to_pylist()]
    )
    np.testing.assert_allclose(served.probability, expected, atol=1e-5)


def test_a_step_in_mixed_precision_changes_only_the_rows_of_its_words():
    import keras

    from batch.published.network import Network, network_inputs
    from models.parts.lexicon import Bags

    keras.utils.set_random_seed(0)
    network = Network(78_133, 32, 32, "mixed_bfloat16")
    network.prepare_for(10, np.full(78_133, 0.01, np.float32))
    before = network.tensors()["first"].copy()
    # The last review has no known word.
    bags = Bags(np.array([5, 78_132, 9], np.int32), np.ones(3, np.int32), np.array([0, 2, 3, 3]))
    assert math.isfinite(network.train_on_batch(network_inputs(bags), np.array([0, 1, 1], np.float32)))
    assert np.flatnonzero((network.tensors()["first"] != before).any(axis=1)).tolist() == [5, 9, 78_132]


def test_a_killed_run_resumes_to_the_same_model(cli, prepared, trained):
    command = "train", "dense", prepared.folder, *SMALL, "--out", "model"
    process, checkpoint = cli.start(*command, "--checkpoint-seconds", 0), cli.folder / "model.checkpoint"
    while not checkpoint.exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    other = cli(*command, "--batch-size", 8, check=False)
    assert other.returncode == 1 and "other data or options" in other.stderr
    resumed = cli(*command)
    assert "Resuming from step" in resumed.stderr and not checkpoint.exists()
    assert json.loads(resumed.stdout) == trained[1]


def test_files_must_be_prepared_first(cli):
    result = cli(
        "train", "dense", write_jsonl(cli.folder / "in.jsonl", made_up(5)), "--out", "model", check=False
    )
    assert result.returncode == 1 and "reviewpulse prepare" in result.stderr


def test_all_three_methods_in_one_bundle_are_served_without_their_libraries(stack, prepared, trained):
    (stack.folder / "ca01").write_text(TAGGED)
    stack("train", "boundary-forest", "ca01", "--base", trained[0], "--out", "two")
    stack("train", "naive-bayes", prepared.folder, "--target", "topic", "--base", "two", "--out", "three")
    kinds = {part.kind for part in read_bundle(str(stack.folder / "three"))[1].values()}
    assert kinds >= {"bag-dense", "naive-bayes", "boundary-forest"}

    (missing := stack.folder / "missing").mkdir()
    for name in "tensorflow", "keras", "sklearn", "pyspark":
        (missing / f"{name}.py").write_text("raise ImportError")
    serving = {"PYTHONPATH": missing, "REVIEWPULSE_MODEL": "three"}
    reviews = made_up(60, seed=2)
    write_jsonl(stack.folder / "new.jsonl", reviews)
    scored = json_lines(stack("score", "new.jsonl", env=serving).stdout)
    assert [(s["sentiment"] == "positive", s["topic"], len(s["sentences"])) for s in scored] == [
        (review["rating"] > 3, review["category"], 3) for review in reviews
    ]
    stack("publish", "new.jsonl")
    stack("consume", "--until-idle", env=serving)
    products = json.loads(stack("report", "--window", "all", "--limit", 0, "--json").stdout)["products"]
    counted = Counter(
        {(p["product_id"], side): p[side] for p in products for side in ("positive", "negative")}
    )
    assert counted == Counter((s["product_id"], s["sentiment"]) for s in scored)
