"""`retrain` on real Kafka, Redis and Spark: python -m benchmarks.retraining DATA [loop|costs]

loop   A model that knows only electronics serves another shop: it is retrained, promoted, switched to and
       rolled back under live traffic, and runs on bad labels are refused. Exits with 1 if any of that fails.
costs  The time, memory and disk of a first run on the whole corpus, and of the next night's.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.pipeline import dated_reviews, own_stack, write_lines
from benchmarks.prepare import measure
from models.loading import load_model
from reviewpulse.review import Review
from reviewpulse.store.connection import connect
from reviewpulse.wire import Codec
from tests.live import changed, records_in, send, wait_until_counted
from tests.recount import assert_dashboard_view, assert_reports, score_rows

SHOP_REVIEWS = 2000
SHOP = "blitzer_raw"


def electronics_model(rows, folder):
    """A `fast` model from a quarter of one source, to which the other sources are foreign."""
    if not (folder / "manifest.json").exists():
        known = [row for row in rows if row["source"] == "lara_amazon"][3::4]
        lines = "".join(json.dumps(row) + "\n" for row in known)
        command = [sys.executable, "-m", "reviewpulse", "train", "fast", "-", "--out", folder]
        subprocess.run(command, input=lines, text=True, check=True, stdout=subprocess.DEVNULL)
    return folder


def in_time_order(rows, source):
    return sorted(
        (r for r in rows if r["source"] == source and r["rating"] != 3), key=lambda r: r["timestamp"]
    )


@contextmanager
def traffic(settings, old, new):
    """Unrated new reviews, edits of them and deletions of old ones, about 50 a second."""
    stop, chance = threading.Event(), random.Random(0)

    def message():
        if chance.random() < 0.005:
            return chance.choice(old) | {"deleted": True}
        return chance.choice(new) | {"text": chance.choice(new)["text"], "rating": None, "category": None}

    def flow():
        while not stop.wait(1):
            send(settings, [message() for _ in range(50)])

    with ThreadPoolExecutor(1) as pool:
        flowing = pool.submit(flow)
        try:
            yield
        finally:
            stop.set()
        flowing.result()


def check_exact(settings, model):
    last: dict[tuple[str, str], Review] = {}
    records = sorted(records_in(settings), key=lambda r: (r.timestamp, r.partition, r.offset))
    for record in records:
        review = Codec().decode(record.key, record.value, record.timestamp)
        last[review.product_id, review.review_id] = review
    rows = score_rows(model, [review for review in last.values() if not review.deleted])
    wait_until_counted(settings)
    with closing(connect(settings.redis)) as client:
        assert_reports(client, settings.prefix, rows, datetime.now(UTC))
        assert_dashboard_view(client, settings.prefix, rows, datetime.now(UTC))
    print(
        f"  Redis equals a recount with {model.version}: {len(rows):,} reviews from {len(records):,} records"
    )


def show_accuracy(stack, path, model):
    found = json.loads(stack.run("evaluate", path, "--model", model).stdout)
    sentiment = found["sentiment"]
    print(
        f"  {found['model']}, {sentiment['reviews']:,} later reviews: accuracy {sentiment['accuracy']:.2%}, "
        f"rate error {100 * sentiment['rates']['pooled']['error']:.2f} points"
    )
    return sentiment["accuracy"]


def retrain(stack, *flags, expect):
    done = stack.run("retrain", "--registry", "registry", *flags, check=False)
    report = json.loads(done.stdout)
    print(
        f"  {report['outcome']} (status {done.returncode}): {report['reason']} {report['seconds']}",
        flush=True,
    )
    assert report["outcome"] == expect, done.stderr
    return report


def loop(data, base):
    rows = dated_reviews(data)
    stream = in_time_order(rows, SHOP)
    shop, later = stream[:SHOP_REVIEWS], stream[SHOP_REVIEWS:]
    with own_stack() as stack:
        settings, registry = stack.settings, stack.folder / "registry"
        base = electronics_model(rows, base or stack.folder / "base")
        stack.run("models", "promote", base, "--registry", registry)
        stack.run("publish", write_lines(stack.folder / "shop.jsonl", shop))
        consumer = stack.start("consume", "--model", registry, stderr=subprocess.DEVNULL)
        wait_until_counted(settings)

        print(f"Retraining on a shop's first {len(shop):,} reviews, under live traffic:")
        with traffic(settings, shop, later[:1000]):
            report = retrain(stack, "--archive", "archive", expect="promoted")
        print(f"  gate: {report['gate']['sentiment']}\n  rescore: {report['rescore']}")
        check_exact(settings, load_model(str(registry)))
        path = write_lines(stack.folder / "later.jsonl", later)
        assert show_accuracy(stack, path, base) < show_accuracy(stack, path, registry)

        print("The same again:")
        retrain(stack, "--archive", "archive", expect="too_little_data")

        stars = [row["rating"] for row in shop]
        faults = {
            "shuffled": random.Random(0).sample(stars, len(stars)),
            "inverted": [6 - own for own in stars],
        }
        for fault, ratings in faults.items():
            print(f"With the stars {fault}:")
            send(
                changed(settings, topic=fault),
                [r | {"rating": s} for r, s in zip(shop, ratings, strict=True)],
            )
            retrain(stack, "--topic", fault, "--archive", fault, "--no-rescore", expect="worse")
        assert load_model(str(registry)).version == report["promoted"]

        print("A rollback and `rescore`, under live traffic:")
        with traffic(settings, shop, later[1000:2000]):
            stack.run("models", "rollback", "--registry", registry)
            print("  " + stack.run("rescore", "--model", registry, "--archive", "archive").stdout.strip())
        check_exact(settings, load_model(str(base)))
        assert consumer.poll() is None
        print("One consumer process served throughout.")


def costs(data, copies):
    rows = dated_reviews(data)
    night = [row | {"review_id": f"new-{row['review_id']}"} for row in rows[::100]]
    night += [row | {"deleted": True} for row in rows[1::10_000]]
    with own_stack() as stack:
        os.environ |= stack.env
        archive = stack.folder / "archive"
        command = ["reviewpulse", "retrain", "--registry", stack.folder / "registry", "--archive", archive]
        print(f"{'':<26}{'records':>10}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")

        def timed(name, *flags):
            output, wall, cpu, peak = measure(*command, "--no-rescore", *flags)
            report = json.loads(output)
            read = report["archive"]["records_read"]
            print(f"{name:<26}{read:>10,}{wall:>8.0f}{cpu:>8.0f}{peak / 1e6:>9,.0f}", flush=True)
            return report

        for copy in range(copies):
            marked = (row | {"review_id": f"{copy}-{row['review_id']}"} if copy else row for row in rows)
            stack.run("publish", write_lines(stack.folder / "reviews.jsonl", marked))
        only_archive = "--min-new", 10**12
        reviews = timed("archive, first run", *only_archive)["archive"]["reviews"]
        sizes = [path.stat().st_size for path in archive.rglob("*.parquet")]
        stack.run("publish", write_lines(stack.folder / "night.jsonl", night))
        timed("archive, a night's records", *only_archive)
        report = timed("prepare, train and judge")
        print(f"{sum(sizes) / reviews:.0f} bytes a review, in {len(sizes)} files")
        print(report["outcome"], report["reason"], report["prepared"], report["seconds"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=["loop", "costs"], default="loop")
    parser.add_argument("--base", type=lambda text: Path(text).resolve(), help="Keeps the electronics model.")
    parser.add_argument("--copies", type=int, default=1, help="Copies of the corpus, for costs.")
    given = parser.parse_args()
    loop(given.data, given.base) if given.part == "loop" else costs(given.data, given.copies)
