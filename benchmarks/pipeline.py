"""What the benchmarks of the stream share: real reviews, and Kafka and Redis of their own."""

import gzip
import json
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from reviewpulse.local import Services, free_port
from tests.stack import Stack


def dated_reviews(data: Path) -> list[dict[str, Any]]:
    """The rows of reviews/train-* that have a product and a date."""
    rows = []
    for path in sorted(data.glob("reviews/train-*.jsonl.gz")):
        with gzip.open(path, "rb") as lines:
            rows += [row for row in map(json.loads, lines) if "product_id" in row and "timestamp" in row]
    if not rows:
        raise SystemExit(f"{data} has no reviews/train-*.jsonl.gz with products and dates.")
    return rows


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


@contextmanager
def own_stack() -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Services(Path(folder), free_port(), free_port()) as services,
        closing(Stack(Path(folder), services.kafka.address, services.redis.url)) as stack,
    ):
        yield stack


def publish(stack: Stack, topic: str, rows: Iterable[dict[str, Any]]) -> None:
    stack.run("publish", "--topic", topic, write_lines(stack.folder / "reviews.jsonl", rows))


def within_a_day(reviews: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The same reviews, dated so that they fall in every window."""
    now = int(time.time())
    return [row | {"timestamp": now - number % 80_000} for number, row in enumerate(reviews)]
