"""How long the other commands take, small and ten times as large: python -m benchmarks.commands DATA"""

import argparse
import statistics
import time
from pathlib import Path

import httpx

from benchmarks.costs import REVIEWPULSE, cost_of, median
from benchmarks.pipeline import dated_reviews, own_stack, publish, write_lines
from reviewpulse.terminal import table

SIZES = 2_000, 20_000


def http_rows(stack, reviews):
    url = stack.start("serve", "--port", 0).stdout.readline().split()[1]
    with httpx.Client(base_url=url, trust_env=False) as client:

        def seconds(texts):
            started = time.monotonic()
            client.post("/v1/score", json={"texts": texts}).raise_for_status()
            return time.monotonic() - started

        for size in 1, 100, 1000:
            middle = statistics.median(
                seconds([row["text"] for row in reviews[n : n + size]]) for n in range(0, 11_000, 1000)
            )
            yield f"POST /v1/score, {size:,} texts", f"{middle:.3f}", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    reviews = dated_reviews(parser.parse_args().data)[::10]
    with own_stack() as stack:

        def row(name, *arguments, runs=5):
            cost = median([cost_of([*REVIEWPULSE, *arguments], stack.env) for _ in range(runs)])
            return name, f"{cost.seconds:.2f}", f"{cost.peak / 1e6:,.0f}"

        publish(stack, stack.settings.topic, reviews)
        stack.run("consume", "--until-idle")
        rows = [
            row("--help", "--help"),
            row("report", "report", "--window", "all"),
            row("score, one review", "score", write_lines(stack.folder / "one.jsonl", reviews[:1])),
            row("demo --exit", "demo", "--exit", runs=1),
        ]
        for size in SIZES:
            file = write_lines(stack.folder / "some.jsonl", reviews[:: len(reviews) // size][:size])
            rows.append(row(f"evaluate, {size:,} reviews", "evaluate", file, runs=1))
            out = stack.folder / "model"
            rows.append(row(f"train fast, {size:,} reviews", "train", "fast", file, "--out", out, runs=1))
        rows += http_rows(stack, reviews)
    print(table(["Command", "Seconds", "MB"], rows, "<>>"))


if __name__ == "__main__":
    main()
