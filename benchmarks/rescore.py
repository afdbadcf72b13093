"""What a rescore costs beside a consumer: python -m benchmarks.rescore DATA"""

import argparse
import json
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.pipeline import dated_reviews, own_stack, write_lines
from models.bundle import read_bundle, write_bundle
from reviewpulse.kafka import connect_admin
from reviewpulse.store.connection import connect
from reviewpulse.terminal import table
from tests.live import records_in
from tests.registry.test_rescore import write_archive
from tests.stack import Stack


def measure(stack: Stack, name: str, reviews: int, *arguments: str) -> list[str]:
    """The whole command, with its start and with deriving every rate at the end."""
    client = connect(stack.settings.redis)
    before, started = client.info(), time.monotonic()
    process = stack.start(*arguments, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, after, own = time.monotonic() - started, client.info(), usage.ru_utime + usage.ru_stime
    assert status == 0
    assert arguments[0] == "consume" or json.load(process.stdout)["rescored"] == reviews
    redis = sum(after[part] - before[part] for part in ("used_cpu_user", "used_cpu_sys"))
    rates = [f"{reviews / cost:,.0f}" if reviews else "" for cost in (own, redis)]
    return [name, f"{seconds:.1f}", f"{own:.1f}", *rates, f"{after['used_memory'] / 1e6:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    reviews = dated_reviews(parser.parse_args().data)
    with own_stack() as stack:
        stack.run("publish", write_lines(stack.folder / "reviews.jsonl", reviews))
        write_archive(stack.folder / "archive", records_in(stack.settings), 4)
        topic = read_bundle("fast")[1]["topic"]
        write_bundle(stack.folder / "other", {"topic": replace(topic, labels=topic.labels[::-1])})
        # The first use of an install compiles the kernel.
        stack.run("score", "-", input='{"text": "Good."}')
        size = len({(row["product_id"], row["review_id"]) for row in reviews})
        rows = [
            measure(stack, "consume", size, "consume", "--until-idle"),
            measure(stack, "rescore, from the topic", size, "rescore", "--model=other"),
            measure(stack, "rescore, nothing to do", 0, "rescore", "--model=other"),
        ]
        with connect_admin(stack.settings) as admin:
            admin.delete_topics([stack.settings.topic])
        arguments = "rescore", "--model=fast", "--archive=archive"
        rows.append(measure(stack, "rescore, from the archive", size, *arguments))
    header = ["", "Seconds", "CPU seconds", "Reviews a CPU second", "A CPU second of Redis", "Redis MB"]
    print(f"{size:,} reviews", table(header, rows, "<>>>>>"), sep="\n")


if __name__ == "__main__":
    main()
