from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tests.stack import Cli


@contextmanager
def _client_of(process):
    import httpx

    ready, _, url = process.stdout.readline().strip().partition(" ")
    assert ready == "ready:"
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="session")
def client_of():
    """A client for a `serve --port 0` process, once it is ready."""
    return _client_of


@pytest.fixture(scope="session")
def served(redis_url, tmp_path_factory):
    """One server for all tests, over a store that they fill by hand. Its Kafka is down."""
    import socket

    from tests.store.counting_rig import Rig

    with (
        closing(Rig(redis_url)) as rig,
        closing(Cli(tmp_path_factory.mktemp("serve"))) as cli,
        socket.socket() as mute,
    ):
        # Ours, so that nothing else is there, and not listening, so that it refuses.
        mute.bind(("127.0.0.1", 0))
        kafka = f"--kafka=127.0.0.1:{mute.getsockname()[1]}"
        env = {"REVIEWPULSE_KAFKA_OPTIONS": '{"bootstrap_timeout_ms": 300}'}
        process = cli.start("serve", "--port=0", kafka, "--redis", redis_url, "--prefix", rig.prefix, env=env)
        with _client_of(process) as client:
            yield rig, client


@pytest.fixture
def shop(served):
    """The store, emptied. `shop.reviews(...)` makes messages for `shop.send`."""
    rig, ids = served[0], count()
    rig.restore({})
    rig.now, rig.sent, rig.log = datetime.now(UTC), 0, []
    rig.open(windows=("24h", "7d", "30d", "90d", "all"))

    def reviews(product, good, bad=0, days_ago=0, complaint="The battery is bad.", **fields):
        moment = None if days_ago is None else (rig.now - timedelta(days=days_ago)).isoformat()
        return [
            {"product_id": product, "review_id": next(ids), "text": text, "timestamp": moment, **fields}
            for text in ["The price is good."] * good + [complaint] * bad
        ]

    rig.reviews = reviews
    return rig


@pytest.fixture
def api(served):
    return served[1]
