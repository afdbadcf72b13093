"""Serves metrics and health over HTTP. Every metric is declared here."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from consumers.stats import LATENCY_BOUNDS, Stats
from reviewpulse.errors import UsageError

Workers = Callable[[], Sequence[Stats]]

_COUNTERS = {
    "records": "Records that reached Redis or the dead-letter topic, replays included.",
    "dead_letters": "Records that were not valid reviews.",
    "unscored": "Reviews with no text, or in a language that the model doesn't know.",
    "rated": "Scored reviews that carried stars other than 3.",
    "agreeing": "Of the rated reviews, those whose score agreed with their stars.",
    "recoveries": "Times that a consumer started afresh from its checkpoints.",
}


class _Metrics(Collector):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def collect(self) -> Iterator[Metric]:
        workers = self._workers()
        for name, text in _COUNTERS.items():
            yield CounterMetricFamily(f"reviewpulse_{name}", text, sum(getattr(own, name) for own in workers))
        yield GaugeMetricFamily("reviewpulse_healthy", "1 while /healthz is 200.", not _problems(workers))

        lag = GaugeMetricFamily("reviewpulse_lag_records", "Records not yet counted.", labels=["partition"])
        for partition, waiting in {p: n for own in workers for p, n in own.lag.items()}.items():
            lag.add_metric([str(partition)], waiting)
        yield lag

        model = GaugeMetricFamily("reviewpulse_model_info", "The model that scores.", labels=["version"])
        for version in {own.model for own in workers}:
            model.add_metric([version], 1)
        yield model
        yield GaugeMetricFamily(
            "reviewpulse_model_refused",
            "1 while the registry or its current model can't be used, and another model scores.",
            any(own.model_refused for own in workers),
        )

        counts = [sum(own.latency_counts[index] for own in workers) for index in range(len(LATENCY_BOUNDS))]
        yield HistogramMetricFamily(
            "reviewpulse_latency_seconds",
            "From a record's time in Kafka to its count in Redis.",
            buckets=list(zip(map(floatToGoString, LATENCY_BOUNDS), accumulate(counts), strict=True)),
            sum_value=sum(own.latency_seconds for own in workers),
        )


def _problems(workers: Sequence[Stats]) -> list[str]:
    return sorted({problem for own in workers for problem in own.problems(time.time())})


@contextmanager
def monitoring(host: str, port: int, workers: Workers) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Metrics(workers))

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, CONTENT_TYPE_LATEST, generate_latest(registry))
            elif path == "/healthz":
                self._judge(_problems(workers()))
            elif path == "/livez":
                self._judge(["The consumer is hung." for own in workers() if own.is_hung(time.time())])
            else:
                self._answer(404, "text/plain", b"Try /metrics, /healthz or /livez.\n")

        def _judge(self, problems: list[str]) -> None:
            body = msgspec.json.encode({"healthy": not problems, "problems": problems})
            self._answer(503 if problems else 200, "application/json", body)

        def _answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes would drown the log."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise UsageError(f"Can't serve metrics on {host}:{port}: {error.strerror}.") from None
    with server:
        threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
