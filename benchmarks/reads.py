"""Read latency, whole-shop passes and the alert watch's cost, with 500,000 products.

    python benchmarks/reads.py [--products 500000] [--data-dir DIR]

It starts a Redis and a `serve` of its own. Every product gets one review, and as many again go to products
drawn by a power law, all dated within a year. The texts are the demo's. --data-dir keeps the counts.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import psutil

from consumers.alerts import AlertWatch
from consumers.counting import Counter, labels_of
from models.loading import load_model
from reviewpulse.demo.sample import write_sample
from reviewpulse.local import RedisServer, free_port
from reviewpulse.local.child import Child
from reviewpulse.settings import Settings
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.writer import Step, Writer
from reviewpulse.wire import Codec

READS = 2000
BATCH = 2000


def product(number):
    return f"sku-{number:07}"


def fill(client, settings, samples, products):
    keys, model, now = Keys(settings.prefix), load_model("fast"), time.time()
    writer, draw = Writer(client, keys), random.Random(1)
    labels = writer.open(settings.windows, labels_of(model))
    counter = Counter(Codec(), model, labels)

    def record(offset):
        number = offset if offset < products else int(products ** draw.random()) - 1
        name = f"{samples[number % len(samples)]['product_name']} {number}"
        own = {"product_id": product(number), "review_id": offset, "product_name": name}
        message = draw.choice(samples) | own | {"timestamp": now - draw.random() * 365 * 86_400}
        return SimpleNamespace(
            key=None, value=json.dumps(message), timestamp=int(now * 1000), partition=0, offset=offset
        )

    for start in range(writer.checkpoints().get("0", 0), 2 * products, BATCH):
        changes = counter.count([record(offset) for offset in range(start, start + BATCH)]).changes
        writer.apply(changes, {"0": Step(start, start + BATCH)}, labels, now)
    refresher = Refresher(client, keys)
    while refresher.refresh(time.time()):
        pass


def ask(connection, path, body=None):
    """Asks again for as long as the server is working the answer out."""
    while True:
        connection.request("POST" if body else "GET", path, body)
        response = connection.getresponse()
        content = response.read()
        if response.status != 202:
            assert response.status == 200, content
            return content


def latency(name, read, times=READS, server=None):
    """With `server`, also its CPU time for each read, which other work on the machine doesn't inflate."""
    took, cpu = [], server and sum(server.cpu_times()[:2])
    for _ in range(times):
        start = time.perf_counter()
        read()
        took.append(1000 * (time.perf_counter() - start))
    used = f"   {1000 * (sum(server.cpu_times()[:2]) - cpu) / times:.2f} ms of CPU" if server else ""
    print(
        f"{name:<58} p50 {np.median(took):6.2f} ms   p99 {np.percentile(took, 99):6.2f} ms{used}", flush=True
    )


@contextmanager
def timed(name, process):
    start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    yield
    used = sum(process.cpu_times()[:2]) - cpu
    print(f"{name:<58} {time.perf_counter() - start:6.1f} s ({used:.1f} s of CPU)", flush=True)


@contextmanager
def meanwhile(port, request):
    """Keeps the server busy with `request`, from another connection."""
    done = threading.Event()

    def repeat():
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            while not done.is_set():
                request(connection)

    thread = threading.Thread(target=repeat)
    thread.start()
    yield
    done.set()
    thread.join()


def measure_server(server, samples, products):
    port = int(server.stdout.readline().rstrip("/\n").rpartition(":")[2])
    process, http, draw = psutil.Process(server.pid), HTTPConnection("127.0.0.1", port), random.Random(2)

    def rates():
        ask(http, f"/v1/rates?window=30d&product={product(draw.randrange(products))}")

    def survey(connection):
        ask(
            connection,
            f"/v1/rankings/falling?window=90d&as_of={date.today() - timedelta(draw.randrange(200))}",
        )

    def ranking():
        order, window = draw.choice(["best", "worst"]), draw.choice(["7d", "30d", "90d", "all"])
        ask(http, f"/v1/rankings/{order}?window={window}")

    latency("HTTP: a product's rates", rates, server=process)
    latency(
        "HTTP: the busiest product's rates",
        lambda: ask(http, f"/v1/rates?product={product(0)}"),
        server=process,
    )
    latency("HTTP: a ranking's first 20", ranking, server=process)
    texts = json.dumps({"texts": [draw.choice(samples)["text"] for _ in range(10_000)]})
    with meanwhile(port, lambda connection: ask(connection, "/v1/score", texts)):
        latency("HTTP: a product's rates, while scoring 10,000 texts", rates, 500)
    with timed("HTTP: falling, best and worst on a new as-of day", process):
        survey(http)
    with meanwhile(port, survey):
        latency("HTTP: a product's rates, during such a pass", rates, 500)
    with timed("HTTP: the first search", process):
        ask(http, "/v1/products?q=skillet")
    latency(
        "HTTP: later searches", lambda: ask(http, f"/v1/products?q={draw.randrange(products)}"), 200, process
    )
    with timed("HTTP: the CSV export", process):
        ask(http, "/v1/export.csv")
    print(f"The server's memory: {process.memory_info().rss >> 20} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--products", type=int, default=500_000)
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    with ExitStack() as held:
        scratch, products = Path(held.enter_context(TemporaryDirectory())), options.products
        samples = [json.loads(line) for line in write_sample(scratch / "sample").read_bytes().splitlines()]
        redis = held.enter_context(RedisServer(options.data_dir or scratch, free_port()))
        client, settings = connect(redis.url), Settings(prefix="reads", alert_webhook="")
        fill(client, settings, samples, products)

        keys, draw = Keys(settings.prefix), random.Random(3)
        latency(
            "Redis: a product's rates",
            lambda: client.get(keys.of(product(draw.randrange(products)), "rates")),
        )
        latency(
            "Redis: a ranking's first 20",
            lambda: client.zrange(keys.ranking("worst", "all"), 0, 19, withscores=True),
        )

        command = [
            sys.executable,
            "-m",
            "reviewpulse",
            "serve",
            "--port=0",
            "--redis",
            redis.url,
            "--prefix=reads",
        ]
        env = os.environ | {"REVIEWPULSE_TOKEN": "", "REVIEWPULSE_CONFIG": os.devnull}
        with Child(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            measure_server(server.process, samples, products)

        watch = AlertWatch(settings, client)
        for start in range(0, products, 10_000):
            client.sadd(keys.changed, *map(product, range(start, min(start + 10_000, products))))
        with timed("Alerts: a look at every product", psutil.Process()):
            while watch.check(True):
                pass
        latency("Alerts: a check with nothing new", lambda: watch.check(True))


if __name__ == "__main__":
    main()
