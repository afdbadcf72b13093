import json
import threading
import time
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

from consumers.alerts import AlertWatch
from reviewpulse.settings import Settings
from reviewpulse.store.alerts import AlertStore
from tests.store.counting_rig import Rig


class Webhook(ThreadingHTTPServer):
    """Answers with the statuses in `answers`, then with 200, and only while `awake` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://bot:pass%20word@127.0.0.1:{self.server_port}/secret-path"
        self.answers, self.posts, self.awake = [], [], threading.Event()
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def bodies(self):
        return [body for _, body in self.posts]

    def close(self):
        self.awake.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.headers, body))
        self.server.awake.wait()
        self.send_response(self.server.answers.pop(0) if self.server.answers else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Watched(Rig):
    """A shop whose reviews are counted and watched."""

    def __init__(self, redis_url, webhook):
        super().__init__(redis_url)
        self.webhook, self.store = webhook, AlertStore(self.client, self.keys)
        self.watch = self.another_watch()
        self._ids = count()

    def another_watch(self, url=None):
        settings = Settings(prefix=self.prefix, alert_webhook=self.webhook.url if url is None else url)
        return AlertWatch(settings, self.client, lambda: self.now.timestamp())

    def reviews(self, days_ago, good, bad, product="lamp", complaint="The battery is bad.", **fields):
        """So many good and bad reviews on each of the days."""
        return [
            {
                "product_id": product,
                "review_id": next(self._ids),
                "text": text,
                "timestamp": (self.now - timedelta(days=day)).isoformat(),
                **fields,
            }
            for day in days_ago
            for text in ["The price is good."] * good + [complaint] * bad
        ]

    def past(self, product="lamp", **fields):
        return self.reviews(range(60, 0, -1), 5, 1, product, "The price is bad.", **fields)

    def check(self, caught_up=True):
        self.refresh()
        self.watch.check(caught_up)
        while (
            any(thread.name == "webhook" for thread in threading.enumerate()) and self.webhook.awake.is_set()
        ):
            time.sleep(0.002)

    def settle(self, *messages, after=timedelta(0)):
        """Count the messages, and watch until any fall has become an alert. Returns the products' alerts."""
        self.now += after
        self.send(*messages)
        for _ in range(3):
            self.check()
            self.now += timedelta(seconds=4)
        return self.alerts()

    def alerts(self):
        return [alert for alert in self.store.open_alerts(0, 5000) if alert.product_id]

    def notices(self):
        return [body for body in self.webhook.bodies if body["product_id"]]

    def wipe(self):
        self.restore({})
        self.sent = 0
        self.open()


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server


@pytest.fixture
def shop(redis_url, webhook):
    with closing(Watched(redis_url, webhook)) as watched:
        yield watched
