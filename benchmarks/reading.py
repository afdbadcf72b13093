"""Speed and memory of the file reader and of `publish`, on real reviews written out in several layouts.

    python benchmarks/reading.py DATA [--rows N] [--no-kafka]

DATA holds reviews/train-*.jsonl.gz. Each case runs in a process of its own, at --rows and at a quarter of
that, so that growth in memory shows. Times include starting Python.
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from reviewpulse.local import KafkaServer, free_port

READ = """
import sys
from reviewpulse.files import BadRow, read_reviews
assert sum(type(row) is not BadRow for row in read_reviews([sys.argv[1]])) == int(sys.argv[2])
"""
MESSAGE = ["product_id", "review_id", "timestamp", "title", "text", "rating", "category"]
EXPORT = [
    "title",
    "body",
    "rating",
    "review_date",
    "curated",
    "reviewer_name",
    "reviewer_email",
    "product_id",
]


def messages(data):
    """The dated reviews, over and over with new ids."""
    for lap in range(10**6):
        for path in sorted(data.glob("reviews/train-*.jsonl.gz")) or sys.exit(f"No reviews in {data}."):
            with gzip.open(path) as lines:
                for row in map(json.loads, lines):
                    if "product_id" in row and "timestamp" in row:
                        yield {name: row.get(name) for name in MESSAGE} | {
                            "review_id": f"{row['review_id']}-{lap}"
                        }


def export_row(number, row):
    """As a review app writes it: no id, but an author, an exact time and a status."""
    moment = datetime.fromisoformat(row["timestamp"]) + timedelta(seconds=1 + number % 86_399)
    author = [f"Customer {number}", f"customer{number}@example.com"]
    return [row["title"], row["text"], row["rating"], f"{moment} UTC", "ok", *author, row["product_id"]]


def write_files(data, folder, count):
    names = ["messages.jsonl", "messages.csv", "review-app.csv", "no-ids.csv"]
    files = [(folder / name).open("w", encoding="utf-8", newline="") for name in names]
    plain, export, bare = map(csv.writer, files[1:])
    plain.writerow(MESSAGE)
    export.writerow(EXPORT)
    bare.writerow(["product", "date", "review"])
    for number, row in enumerate(islice(messages(data), count)):
        files[0].write(json.dumps(row) + "\n")
        plain.writerow(row.values())
        export.writerow(export_row(number, row))
        bare.writerow(
            [row["product_id"], f"{datetime.fromisoformat(row['timestamp']):%m/%d/%Y}", row["text"]]
        )
    for file in files:
        file.close()
    return [folder / name for name in names]


def measure(name, count, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"{name} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{name:24} {count:>10,} {count / wall:>10,.0f} {count / cpu:>12,.0f} {megabytes:>8.0f}", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-kafka", action="store_true", help="Leave out publish.")
    given = parser.parse_args()
    print(f"{'':24} {'rows':>10} {'rows/s':>10} {'rows/CPU s':>12} {'peak MB':>8}")
    for count in (given.rows // 4, given.rows):
        with tempfile.TemporaryDirectory() as scratch:
            paths = write_files(given.data, Path(scratch), count)
            for path in paths:
                measure(f"read {path.name}", count, "-c", READ, path, count)
            if not given.no_kafka:
                with KafkaServer(Path(scratch, "kafka"), free_port()) as kafka:
                    publish = ["-m", "reviewpulse", "publish", "--kafka", kafka.address, paths[0]]
                    measure(f"publish {paths[0].name}", count, *publish)


if __name__ == "__main__":
    main()
