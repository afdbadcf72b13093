"""The shipped `accurate` model, and a tiny encoder of the same make taken through training."""

import json
from random import Random

import numpy as np
import pytest
import safetensors.numpy

from models.bundle import find_bundle, write_bundle
from models.loading import load_model
from models.text.tokens import tokenise_reviews
from reviewpulse.cli import build_shell
from reviewpulse.errors import UsageError
from reviewpulse.review import Review

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "kettle", "is", "zorp", "blick", "."]


@pytest.fixture(scope="module")
def accurate():
    return load_model("accurate")


def mixed_reviews(count):
    random = Random(0)
    good = ["The sound is lovely", "I expected to love it", "Great price", "It looks nice"]
    bad = ["it broke in a week", "the lid is loose", "I wouldn't buy it again", "it is a bit slow"]
    return [
        Review("", "", f"{random.choice(good)}, and {random.choice(bad)}." * random.randint(1, 2))
        for _ in range(count)
    ]


def test_a_score_does_not_depend_on_its_batch(accurate, model):
    reviews = mixed_reviews(40)
    together = accurate.score(reviews).probability
    assert np.sum(together != model.score(reviews).probability) >= 3, "the encoder was hardly asked"
    assert together.tolist() == [accurate.score([review]).probability[0] for review in reviews]
    assert together.tolist() == accurate.score(reviews[::-1]).probability[::-1].tolist()


def test_what_fast_is_sure_of_or_cannot_read_stays(accurate, read):
    for text in (
        "Excellent, I love it. Highly recommended!",
        "Junk. Waste of money.",
        "Das Gerät ist sehr gut.",
        "",
    ):
        ours, theirs = read(text, model=accurate), read(text)
        assert (ours.probability, ours.sentences) == (theirs.probability, theirs.sentences)


def test_the_encoder_reads_word_order(accurate):
    encoder = accurate.classifiers["sentiment"]
    texts = "I thought it would be bad but it is good.", "I thought it would be good but it is bad."
    better, worse = encoder.opinions(
        accurate.split(tokenise_reviews([Review("", "", t) for t in texts])), [0, 1]
    )
    assert better > 0 > worse


@pytest.mark.parametrize("text", ["so " * 60_000, "a" * 150_000, "[SEP] <br/> \ud83d ok", "é😀 " * 999])
def test_any_text_becomes_a_bounded_run_of_pieces(accurate, text):
    encoder = accurate.classifiers["sentiment"]
    ids = encoder.pieces.of_review(tokenise_reviews([Review("", "", text, text[:300])]), 0, 128)
    assert 2 < len(ids) <= 128 and ids[-1] not in ids[:-1]
    assert np.isfinite(encoder.ask(ids))


def test_it_is_small_and_can_be_copied_whole(accurate, model, tmp_path):
    assert sum(path.stat().st_size for path in find_bundle("accurate").iterdir()) < 40_000_000
    assert write_bundle(tmp_path, {}, "accurate") == load_model(str(tmp_path)).version == accurate.version
    assert (tmp_path / "README.md").read_bytes() == (find_bundle("accurate") / "README.md").read_bytes()
    (tmp_path / "sentiment.encoder.onnx").write_bytes(b"")
    with pytest.raises(UsageError, match=r"encoder\.onnx doesn't match"):
        load_model(str(tmp_path))
    assert write_bundle(tmp_path, {}) == model.version
    assert not list(tmp_path.glob("*.onnx"))


def write_tiny_bert(folder, width=16):
    random, weights = np.random.default_rng(0), {}

    def dense(name, outputs, inputs):
        weights[f"{name}.weight"] = random.normal(0, 0.15, (outputs, inputs))
        weights[f"{name}.bias"] = random.normal(0, 0.1, outputs)

    for kind, rows in ("word", len(WORDS)), ("position", 512), ("token_type", 2):
        weights[f"embeddings.{kind}_embeddings.weight"] = random.normal(
            0, 1 if kind == "word" else 0.1, (rows, width)
        )
    layer = "encoder.layer.0"
    for part in "self.query", "self.key", "self.value", "output.dense":
        dense(f"{layer}.attention.{part}", width, width)
    dense(f"{layer}.intermediate.dense", 2 * width, width)
    dense(f"{layer}.output.dense", width, 2 * width)
    for name in "embeddings", f"{layer}.attention.output", f"{layer}.output":
        weights[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, width)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, width)
    folder.mkdir()
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    config = {"num_attention_heads": 2, "num_hidden_layers": 1, "max_position_embeddings": 512}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "bert", "layer_norm_eps": 1e-12}))
    tokenizer = json.loads((find_bundle("accurate") / "sentiment.tokenizer.json").read_bytes())
    tokenizer["model"]["vocab"] = {word: number for number, word in enumerate(WORDS)}
    tokenizer |= {"added_tokens": [], "post_processor": None}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def test_a_fine_tuned_encoder_is_served_as_keras_has_it_and_can_teach(tmp_path):
    from batch.accurate.encoder import load_encoder
    from batch.accurate.tuning import Bert, padded
    from batch.fast.teacher import taught_sentences

    rows = [
        {"text": f"The kettle is {word}.", "rating": stars} for word, stars in [("zorp", 5), ("blick", 1)]
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows * 1000)))
    write_tiny_bert(tmp_path / "tiny")

    def train(*flags):
        arguments = ["train", "accurate", tmp_path / "in.jsonl", "--out", tmp_path / "model", *flags]
        build_shell("train")(list(map(str, arguments)), standalone_mode=False)
        return load_model(str(tmp_path / "model"))

    with pytest.raises(UsageError, match="not been fine-tuned"):
        train("--encoder", tmp_path / "tiny", "--examples", 0)
    trained = train("--encoder", tmp_path / "tiny", "--keep-encoder", tmp_path / "kept")
    assert train("--encoder", tmp_path / "kept", "--examples", 0).version == trained.version
    assert str(tmp_path) not in (tmp_path / "model/README.md").read_text("utf-8")

    sequences = [[4, 5, 6, 7, 9], [4, 5, 6, 8, 9], [7] * 20]
    served = [trained.classifiers["sentiment"].ask(ids) for ids in sequences]
    assert served[0] > 0 > served[1]
    in_keras = np.array(Bert(load_encoder(str(tmp_path / "kept")))(padded(sequences)))[:, 0]
    assert served == pytest.approx(in_keras, abs=0.01)

    reviews = [Review("", "", f"The great kettle is {word}. Ok") for word in ("zorp", "blick")]
    taught = {sentence.text: sentence.positive for sentence in taught_sentences(reviews, trained)}
    assert taught["The great kettle is zorp."] > taught["The great kettle is blick."] and len(taught) == 2
