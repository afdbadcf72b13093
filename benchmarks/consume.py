"""One consumer's speed, memory and latency, from Kafka to Redis: python -m benchmarks.consume DATA"""

import argparse
import os
import statistics
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.pipeline import dated_reviews, own_stack, write_lines
from producers.publisher import Delivery, Publisher
from reviewpulse.review import Review
from reviewpulse.store.connection import connect
from reviewpulse.terminal import table
from tests.live import changed, eventually
from tests.stack import Stack

_RATE = 1000
_LATENCY_SECONDS = 20


def workloads(reviews: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    now = datetime.now(UTC)
    fresh = [
        row | {"timestamp": (now - timedelta(seconds=n % 80_000)).isoformat()}
        for n, row in enumerate(reviews)
    ]
    return {
        "old": reviews,
        "fresh": fresh,
        "one-product": [row | {"product_id": "hot", "review_id": str(n)} for n, row in enumerate(reviews)],
    }


def run_once(stack: Stack, topic: str, records: int) -> list[float]:
    """The whole command is timed: start-up, joining the group, and deriving every rate at the end."""
    client = connect(stack.settings.redis)
    client.flushall()
    before, started = client.info(), time.monotonic()
    consumer = stack.start("consume", "--until-idle", "--topic", topic, stderr=subprocess.DEVNULL)
    peak, progress = 0, []
    # Read from /proc: a child's own resource usage starts at the size of this large process.
    while not (ended := os.wait4(consumer.pid, os.WNOHANG))[0]:
        lines = Path(f"/proc/{consumer.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        counted = sum(map(int, client.hvals(f"{stack.settings.prefix}:checkpoints")))
        if 0 < counted < records:
            progress.append((time.monotonic(), counted))
        time.sleep(0.05)
    seconds, after, (_, status, usage) = time.monotonic() - started, client.info(), ended
    assert status == 0
    assert sum(map(int, client.hvals(f"{stack.settings.prefix}:checkpoints"))) == records
    redis_seconds = sum(after[name] - before[name] for name in ("used_cpu_user", "used_cpu_sys"))
    return [
        records / seconds,
        (progress[-1][1] - progress[0][1]) / (progress[-1][0] - progress[0][0]),
        1e6 * (usage.ru_utime + usage.ru_stime) / records,
        1e6 * redis_seconds / records,
        peak * 1024 / 1e6,
        (after["used_memory"] - before["used_memory"]) / records,
    ]


def latencies(stack: Stack, reviews: list[dict[str, Any]]) -> list[float]:
    """Every tenth review has a product of its own, and is timed until that product's rates can be read."""
    settings = changed(stack.settings, topic="live")
    client, waiting, seconds = connect(settings.redis), {}, []
    client.flushall()
    consumer = stack.start("consume", "--topic", settings.topic, stderr=subprocess.DEVNULL)
    with Publisher(settings) as publisher:
        publisher.publish([Review("first", "1", "Good.")])
        eventually(lambda: client.exists(f"{settings.prefix}:{{p:first}}:rates"))
        delivery, started, sent, total = Delivery(publisher), time.monotonic(), 0, _RATE * _LATENCY_SECONDS
        while sent < total or waiting:
            while sent < min(total, (time.monotonic() - started) * _RATE):
                row = reviews[sent % len(reviews)]
                product = row["product_id"] if sent % 10 else f"probe{sent}"
                if not sent % 10:
                    waiting[f"{settings.prefix}:{{p:{product}}}:rates"] = time.monotonic()
                delivery.send([Review(product, str(sent), row["text"], timestamp=int(time.time() * 1000))])
                sent += 1
            for key, rates in zip(list(waiting), client.mget(list(waiting)) if waiting else [], strict=True):
                if rates:
                    seconds.append(time.monotonic() - waiting.pop(key))
            time.sleep(0.002)
    consumer.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    reviews = dated_reviews(arguments.data)
    with own_stack() as stack:
        results: dict[str, list[list[float]]] = {}
        for name, rows in workloads(reviews).items():
            stack.run("publish", "--topic", name, write_lines(stack.folder / "reviews.jsonl", rows))
            results[name] = []
        # The first use of an install compiles the kernel.
        stack.run("score", "-", input='{"text": "Good."}')
        for _ in range(arguments.runs):
            for name, own in results.items():
                own.append(run_once(stack, name, len(reviews)))
        header = [
            "Reviews",
            "A second",
            "While counting",
            "Consumer µs",
            "Redis µs",
            "Consumer MB",
            "Redis bytes",
        ]
        medians = [
            [name, *(f"{statistics.median(c):,.0f}" for c in zip(*own, strict=True))]
            for name, own in results.items()
        ]
        print(
            f"{len(reviews):,} reviews, medians of {arguments.runs} runs",
            table(header, medians, "<>>>>>>"),
            sep="\n",
            flush=True,
        )
        cuts = statistics.quantiles(latencies(stack, reviews), n=100)
        median, p99 = 1000 * cuts[49], 1000 * cuts[98]
        print(f"Publish to visible at {_RATE:,} a second: median {median:.0f} ms, p99 {p99:.0f} ms")


if __name__ == "__main__":
    main()
