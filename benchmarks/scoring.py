"""Reviews scored per CPU second, with no reading or output: python -m benchmarks.scoring DATA [--model M]."""

import argparse
import statistics
import time
from pathlib import Path

from models.loading import load_model
from reviewpulse.files import ReadOptions, read_reviews


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1, 100, 1000, 10_000])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    model = load_model(arguments.model)
    reviews = list(read_reviews([str(arguments.data / "reviews/test.jsonl.gz")], ReadOptions(need_ids=False)))
    model.score(reviews[:100])
    print(f"mean length {statistics.mean(len(r.title) + len(r.text) for r in reviews):.0f} characters")
    for size in arguments.sizes:
        seconds, count = [], min(1000 * size, len(reviews))
        for _ in range(arguments.runs):
            started = time.process_time()
            for first in range(0, count, size):
                model.score(reviews[first : min(first + size, count)])
            seconds.append(time.process_time() - started)
        print(f"batches of {size:>6,}: {count / statistics.median(seconds):>7,.0f} reviews per CPU second")


if __name__ == "__main__":
    main()
