"""What retraining learns and what its gate lets through: python -m benchmarks.corrections DATA [PART...]

shops   A shop's 2,000 reviews: the gain on its later ones, and what the model still knows of all others.
nights  A shop that grows by 1,000 reviews a night, and then is retrained on the same ones.
gate    How often 400 held-out reviews promote a better, an equal and a worse model.

It needs no services. All of these sources were looked at while the method was worked out.
"""

import argparse
import gzip
import json
import tempfile
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from batch.retraining import gate
from batch.retraining.reviews import SPLIT_BY
from batch.retraining.sentiment import adapt_sentiment
from batch.retraining.trial import try_candidate
from batch.tables import NO_LABEL, is_held_out, sentiments_of, table_of, tokens_of, topic_numbers
from benchmarks.pipeline import dated_reviews
from benchmarks.retraining import SHOP, SHOP_REVIEWS, electronics_model, in_time_order
from models.loading import load_model
from models.pipeline import Pipeline
from reviewpulse.review import Review

HELD_OUT, TRIALS = 400, 400
# The electronics model is as good on this source as on its own.
ALREADY_KNOWN = "mcauley_2014"


def read(paths):
    return [
        json.loads(line) for path in sorted(paths) for line in gzip.decompress(path.read_bytes()).splitlines()
    ]


def as_table(rows):
    def review(row):
        stars = row.get("rating") or {"pos": 5, "neg": 1}[row["label"]]
        ids = row.get("product_id", "unknown"), row.get("review_id", "")
        return Review(*ids, row["text"], row.get("title", ""), None, stars, row.get("category"))

    table = table_of(list(map(review, rows)))
    return table.filter(sentiments_of(table) != NO_LABEL)


def retrained(model, table):
    held_out = is_held_out(table, by=SPLIT_BY)
    trial = try_candidate(model, table.filter(~held_out), table.filter(held_out))
    verdicts = ", ".join(f"{role} {own.verdict}" for role, own in trial.decisions.items())
    return Pipeline("", model.parts | trial.parts), verdicts


def corrected(model, table):
    return Pipeline("", model.parts | {"sentiment": adapt_sentiment(model, model.parts["sentiment"], table)})


def figures(model, table):
    scores, true = model.score_tokens(tokens_of(table)), sentiments_of(table)
    scored, topics = ~np.isnan(scores.probability), topic_numbers(table, model.topics)
    drift = scores.sentiment[scored].mean() - true[scored].mean()
    topic = f", topics {np.mean((scores.topic == topics)[topics >= 0]):.1%}" if (topics >= 0).any() else ""
    return f"{np.mean(scores.sentiment == true):.2%}, rate {100 * drift:+.2f}{topic}"


def shops(data, base, rows):
    tests = read(data.glob("reviews/test.jsonl.gz"))
    polarity = [row for row in read(data.glob("reviews/train-*")) if row["source"] == "amazon_polarity"]
    cases = [("fast", load_model("fast"), "amazon_polarity", polarity, polarity[4000:], None)]
    for source in SHOP, "amazon_us_books", "mcauley_2018", ALREADY_KNOWN:
        own = in_time_order(rows, source)
        cases.append(("electronics", base, source, own, own[SHOP_REVIEWS:][:10_000], "lara_amazon"))
    for name, model, source, stream, later, known in cases:
        shop, later = as_table(stream[:SHOP_REVIEWS]), as_table(later)
        others = as_table([row for row in tests if row["source"] == (known or row["source"]) != source])
        gated, verdicts = retrained(model, shop)
        print(
            f"{name} ({model.version}) on {source}: {verdicts}; {len(later):,} later, {len(others):,} others"
        )
        models = {"before": model, "after": gated}
        if gated.parts["sentiment"] is model.parts["sentiment"]:
            models["if promoted"] = corrected(model, shop.filter(~is_held_out(shop, by=SPLIT_BY)))
        for stage, each in models.items():
            print(
                f"  {stage:<12}later: {figures(each, later):<40}others: {figures(each, others)}", flush=True
            )


def nights(data, base, rows):
    for source in SHOP, ALREADY_KNOWN:
        print(source)
        grow(data, base, as_table([row | {"category": None} for row in in_time_order(rows, source)]))


def grow(data, model, stream):
    later = stream[4000:]
    others = as_table(
        [row for row in read(data.glob("reviews/test.jsonl.gz")) if row["source"] == "lara_amazon"]
    )
    print(f"{0:>6}{'':<26}later: {figures(model, later):<22}others: {figures(model, others)}")
    for size in *range(1000, 4001, 1000), 4000, 4000:
        model, verdict = retrained(model, stream[:size])
        print(f"{size:>6}  {verdict:<24}later: {figures(model, later):<22}others: {figures(model, others)}")


def simulate(_, base, rows):
    """The models are real corrections from more or fewer reviews. The pair nearest each gain is used."""
    shoes = as_table(in_time_order(rows, "amazon_us_shoes_jewelry_watches")).take(
        np.random.default_rng(0).permutation(25_000)
    )
    pool, spans = shoes[10_000:], [(0, 300), (300, 600), (600, 1200), (1200, 1800), (1800, 3400), (0, 10_000)]
    opinions = np.array(
        [corrected(base, shoes[a:b]).score_tokens(tokens_of(pool)).probability for a, b in spans]
    )
    scored = ~np.isnan(opinions[0])
    opinions, true = opinions[:, scored], sentiments_of(pool)[scored].astype(np.int64)
    right = (opinions >= 0.5) == true
    gains = {(a, b): 100 * (right[b].mean() - right[a].mean()) for a, b in permutations(range(len(spans)), 2)}
    equal = min(gains, key=lambda pair: abs(gains[pair]))
    for wanted in 1.4, 0.7, 0, -0.7, -1.4:
        pair = min(gains, key=lambda pair: abs(gains[pair] - wanted))
        random, counts = np.random.default_rng(0), Counter()
        for trial in range(TRIALS):
            # Of two all but equal models, each serves in half of the trials.
            old, new = pair if wanted else equal[:: 1 - 2 * (trial % 2)]
            drawn = random.choice(len(true), HELD_OUT, replace=False)
            answers = (gate.sentiment_answers(true[drawn], opinions[own, drawn]) for own in (old, new))
            counts[gate.judge(true[drawn], *answers, np.arange(HELD_OUT)).verdict] += 1
            won = right[new, drawn].astype(int) - right[old, drawn]
            counts["McNemar, one-sided 5%"] += won.sum() > 1.645 * np.abs(won).sum() ** 0.5
        shares = ", ".join(f"{name} {count / TRIALS:.1%}" for name, count in sorted(counts.items()))
        print(f"{gains[pair]:+.2f} points: {shares}", flush=True)


if __name__ == "__main__":
    parts = {"shops": shops, "nights": nights, "gate": simulate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--base", type=Path, help="Keeps the electronics model.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dated = dated_reviews(given.data)
        electronics = load_model(str(electronics_model(dated, given.base or Path(scratch))))
    for part in given.parts:
        parts[part](given.data, electronics, dated)
