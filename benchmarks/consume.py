"""One consumer on other shapes of stream, at a steady rate and idle: python -m benchmarks.consume DATA"""

import argparse
import statistics
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import psutil

from benchmarks.costs import HEADER, figures, our_cost
from benchmarks.pipeline import dated_reviews, own_stack, publish
from producers.publisher import Delivery, Publisher
from reviewpulse.review import Review
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.refresher import Refresher
from reviewpulse.terminal import table
from tests.live import changed, eventually
from tests.stack import Stack

_RATE = 1000
_LATENCY_SECONDS = _IDLE_SECONDS = 20
_WARM_UP_REVIEWS = 2 * _RATE
_DAY = 86_400
# Reviews, products and days.
SHAPES = {
    "one-product": (250_000, 1, 1826),
    "five-years": (1_000_000, 20_000, 1826),
    "many-products": (1_000_000, 500_000, 1826),
}


def spread(reviews: list[dict[str, Any]], count: int, products: int, days: int) -> Any:
    """Real texts in time order, with each product's reviews scattered over the stream."""
    now, owners = time.time(), Random(0).sample(range(count), count)
    for number, row in enumerate(islice(cycle(Random(0).sample(reviews, len(reviews))), count)):
        timestamp = int(now - days * _DAY * (1 - number / count))
        ids = {"product_id": f"B{owners[number] % products:09}", "review_id": f"R{number:013}"}
        yield row | ids | {"timestamp": timestamp}


def idle_share(stack: Stack, topic: str) -> float:
    """Of a core, once the topic is counted."""
    consumer = stack.start("consume", "--topic", topic, stderr=subprocess.DEVNULL)
    time.sleep(_IDLE_SECONDS / 2)
    before = sum(psutil.Process(consumer.pid).cpu_times()[:2])
    time.sleep(_IDLE_SECONDS)
    share = (sum(psutil.Process(consumer.pid).cpu_times()[:2]) - before) / _IDLE_SECONDS
    consumer.terminate()
    consumer.wait()
    return share


def midnight(stack: Stack) -> tuple[int, float]:
    """How many products' windows move within a day, and the seconds that deriving them takes."""
    refresher = Refresher(connect(stack.settings.redis), Keys(stack.settings.prefix))
    started, tomorrow, products = time.monotonic(), time.time() + _DAY, 0
    while refresher.is_due(tomorrow):
        products += refresher.refresh(tomorrow)
    return products, time.monotonic() - started


def latencies(stack: Stack, reviews: list[dict[str, Any]]) -> list[float]:
    """Every tenth review has a product of its own, and is timed until that product's rates can be read.

    Redis still holds the last stream.
    """
    settings = changed(stack.settings, topic="live")
    client, waiting, seconds = connect(settings.redis), {}, []
    consumer = stack.start("consume", "--topic", settings.topic, stderr=subprocess.DEVNULL)
    with Publisher(settings) as publisher:
        publisher.publish([Review("first", "1", "Good.")])
        eventually(lambda: client.exists(f"{settings.prefix}:{{p:first}}:rates"))
        delivery, started, sent, total = Delivery(publisher), time.monotonic(), 0, _RATE * _LATENCY_SECONDS
        while sent < total or waiting:
            while sent < min(total, (time.monotonic() - started) * _RATE):
                row = reviews[sent % len(reviews)]
                product = row["product_id"] if sent % 10 else f"probe{sent}"
                if not sent % 10 and sent >= _WARM_UP_REVIEWS:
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
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    reviews = dated_reviews(arguments.data)
    with own_stack() as stack:
        publish(stack, "one", reviews[:1])
        # The first use of an install compiles the kernel.
        start_up, rows = min(our_cost(stack, "one", 1) for _ in range(2)), []
        for name in arguments.shapes:
            count = SHAPES[name][0]
            publish(stack, name, spread(reviews, *SHAPES[name]))
            rows.append(
                [name, *(f"{n:,.0f}" for n in figures(our_cost(stack, name, count), start_up, count))]
            )
        if rows:
            print(table(["Stream", *HEADER], rows, "<>>>>>>"), flush=True)
            print(f"Idle after {name}: {idle_share(stack, name):.1%} of a core")
            print("A day's roll of the windows: {:,} products in {:.1f} s".format(*midnight(stack)))
        cuts = statistics.quantiles(
            latencies(stack, reviews[:: len(reviews) // _RATE // _LATENCY_SECONDS]), n=100
        )
        median, p99 = 1000 * cuts[49], 1000 * cuts[98]
        print(f"Publish to visible at {_RATE:,} a second: median {median:.0f} ms, p99 {p99:.0f} ms")


if __name__ == "__main__":
    main()
