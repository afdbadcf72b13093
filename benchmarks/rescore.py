"""What a rescore costs beside a consumer: python -m benchmarks.rescore DATA"""

import argparse
import json
import os
import subprocess
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.pipeline import dated_reviews, own_stack, write_lines
from models.bundle import read_bundle, write_bundle
from reviewpulse.kafka import connect_admin
from reviewpulse.store.connection import connect
from reviewpulse.terminal import table
from tests.live import records_in
from tests.registry.test_rescore import write_archive
from tests.stack import Stack


def measure(stack: Stack, reviews: int, *arguments: str) -> list[float]:
    """The whole command, with its start and with deriving every rate at the end."""
    client = connect(stack.settings.redis)
    before, started = client.info(), time.monotonic()
    process = stack.start(*arguments, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, after, own = time.monotonic() - started, client.info(), usage.ru_utime + usage.ru_stime
    assert status == 0
    assert arguments[0] == "consume" or json.load(process.stdout)["rescored"] == reviews
    redis = sum(after[part] - before[part] for part in ("used_cpu_user", "used_cpu_sys"))
    return [seconds, own, reviews / own, 1e6 * redis / reviews if reviews else 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    reviews = dated_reviews(arguments.data)
    size, results = len({(row["product_id"], row["review_id"]) for row in reviews}), defaultdict(list)
    with own_stack() as stack:
        stack.run("publish", write_lines(stack.folder / "reviews.jsonl", reviews))
        write_archive(stack.folder / "archive", records_in(stack.settings), 4)
        topic = read_bundle("fast")[1]["topic"]
        write_bundle(stack.folder / "other", {"topic": replace(topic, labels=topic.labels[::-1])})
        # The first use of an install compiles the kernel.
        stack.run("score", "-", input='{"text": "Good."}')
        prefixes = [f"--prefix=run{number}" for number in range(arguments.runs)]
        for prefix in prefixes:
            results["consume"].append(measure(stack, size, "consume", "--until-idle", prefix))
            for name, count in (("rescore, from the topic", size), ("rescore, nothing to do", 0)):
                results[name].append(measure(stack, count, "rescore", "--model=other", prefix))
        with connect_admin(stack.settings) as admin:
            admin.delete_topics([stack.settings.topic])
        results["rescore, from the archive"] = [
            measure(stack, size, "rescore", "--model=fast", "--archive=archive", own) for own in prefixes
        ]
    header = ["", "Seconds", "CPU seconds", "Reviews a CPU second", "Redis µs a review"]
    rows = [[name, *(f"{median(c):,.1f}" for c in zip(*own, strict=True))] for name, own in results.items()]
    print(f"{size:,} reviews, medians of {arguments.runs} runs", table(header, rows, "<>>>>"), sep="\n")


if __name__ == "__main__":
    main()
