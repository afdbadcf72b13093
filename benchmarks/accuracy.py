"""A model's accuracy on the public data: python -m benchmarks.accuracy DATA [--model M] [--split dev]."""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from batch.fast.aspects import SHIPPED_ASPECTS, read_aspects, true_labels
from batch.fast.boundaries import boundary_f1
from batch.fast.labelled import Paragraph, Sentence, read_records
from models.loading import load_model
from models.scores import NEGATIVE, NEUTRAL, POSITIVE, UNSCORED
from models.text.passages import Passages
from models.text.tokens import tokenise_reviews
from reviewpulse.files import ReadOptions, read_reviews
from reviewpulse.review import Review

LEFT_OUT = "amazon_polarity"
SCORED_ASPECTS = ("price", "shipping", "service", "battery", "size")


def show(name, value):
    print(f"{name:<58}{value:7.2f}")


def reviews(model, path):
    rows = list(read_reviews([str(path)], ReadOptions(need_ids=False)))
    scores = model.score(rows)
    ratings = np.array([row.rating for row in rows])
    rated, true = ratings != 3, ratings > 3
    right = scores.sentiment == true
    show("reviews: accuracy (unscored is wrong)", 100 * right[rated].mean())
    show("reviews: balanced accuracy", 50 * (right[true].mean() + right[ratings < 3].mean()))
    show("reviews: unscored, %", 100 * (scores.sentiment == UNSCORED).mean())

    counted = rated & (scores.sentiment != UNSCORED)
    bins = np.minimum(scores.probability[counted] * 10, 9).astype(int)
    gaps = np.bincount(bins, scores.probability[counted] - true[counted])
    show("reviews: calibration error in 10 bins, points", 100 * np.abs(gaps).sum() / counted.sum())
    show(
        "reviews: predicted less true rate, points",
        100 * (scores.sentiment[counted].mean() - true[counted].mean()),
    )
    products = np.array([row.product_id for row in rows])
    names, sizes = np.unique(products[rated & (products != "")], return_counts=True)
    errors = [
        abs(scores.sentiment[counted & (products == name)].mean() - true[rated & (products == name)].mean())
        for name in names[sizes >= 50]
    ]
    show(f"reviews: rate error over {len(errors)} products, points", 100 * np.mean(errors))
    topics = (*model.topics, None)
    pairs = [
        (row.category, topics[topic]) for row, topic in zip(rows, scores.topic, strict=True) if row.category
    ]
    show("reviews: topic accuracy", 100 * np.mean([true == found for true, found in pairs]))


def left_out(model, folder):
    rows = []
    for path in folder.glob("train-*.jsonl.gz"):
        with gzip.open(path) as file:
            rows += [row for row in map(json.loads, file) if row["source"] == LEFT_OUT]
    found = model.score([Review("", "", row["text"], row.get("title", "")) for row in rows]).sentiment
    true = [row["label"] == "pos" for row in rows]
    show(f"{LEFT_OUT}, left out of `fast`: accuracy ({len(rows):,})", 100 * np.mean(found == true))


def blitzer(model, path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        topics, labels, _, texts = zip(*(line.split(" ", 3) for line in file), strict=True)
    rows = [Review("", "", text) for text in texts]
    show(
        "blitzer: sentiment accuracy",
        100 * np.mean(model.score(rows).sentiment == (np.array(labels) == "pos")),
    )
    six = np.unique(topics)
    logits = model.classifiers["topic"].classify(model.split(tokenise_reviews(rows))).reviews
    found = six[logits[:, [model.topics.index(name) for name in six]].argmax(axis=1)]
    show("blitzer: topic accuracy among its six", 100 * np.mean(found == topics))


def sentences(model, path):
    rows = read_records([str(path)], Sentence)
    # Each row is scored as the one sentence that it was labelled as.
    passages = Passages(tokenise_reviews([Review("", "", row.text) for row in rows]))
    rows = [rows[number] for number in passages.sentence_review]
    logits = model.classifiers["sentiment"].classify(passages).sentences
    codes = {"neg": NEGATIVE, "pos": POSITIVE, "neu": NEUTRAL}
    true = np.array([codes.get(row.label, -1) for row in rows])
    chosen = np.isin([row.source for row in rows], ("vader_amazon", "uci_amazon"))
    if not chosen.any():
        chosen = (true >= 0) & np.array([row.label_source != "no_annotation" for row in rows])
    polar = chosen & (true != NEUTRAL)
    show("sentences: polarity accuracy", 100 * np.mean(logits[polar, :NEUTRAL].argmax(axis=1) == true[polar]))
    show(
        "sentences: 3-class macro-F1",
        100 * f1_score(true[chosen], logits[chosen].argmax(axis=1), average="macro"),
    )

    found, scores = model.classifiers["aspects"].classify(passages).sentences > 0, []
    for name in SCORED_ASPECTS:
        true = true_labels(read_aspects(SHIPPED_ASPECTS)[name], rows)
        scores.append(100 * f1_score(true[true >= 0], found[true >= 0, model.aspects.index(name)]))
        show(f"aspects: F1 of {name} ({np.sum(true > 0)} mentions)", scores[-1])
    show("aspects: mean F1", np.mean(scores))


def boundaries(model, folder, split):
    def read(*names):
        return read_records([str(folder / f"{name}.jsonl.gz") for name in names], Paragraph)

    show(f"boundaries: F1 on ewt_{split}", 100 * boundary_f1(model.splitter, read(f"ewt_{split}")))
    web_reviews = [row for row in read(*{"ewt_dev", f"ewt_{split}"}) if row.genre == "reviews"]
    show("boundaries: F1 on EWT reviews", 100 * boundary_f1(model.splitter, web_reviews))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    arguments = parser.parse_args()
    model, data, split = load_model(arguments.model), arguments.data, arguments.split
    print(f"model {model.version}, {split} split")
    reviews(model, data / f"reviews/{split}.jsonl.gz")
    if split == "test":
        left_out(model, data / "reviews")
        blitzer(model, data / "blitzer/test.txt.gz")
    sentences(model, data / f"sentences/{split}.jsonl.gz")
    boundaries(model, data / "boundaries", split)


if __name__ == "__main__":
    main()
