"""Consumers and serve follow a registry."""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import httpx

from models.registry import Registry
from models.serving import Served, serving
from reviewpulse.local import free_port
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.rescoring import leftovers
from tests.live import (
    assert_exact,
    consuming,
    eventually,
    last_reviews,
    records_in,
    send,
    shipped_model,
    some_messages,
    wait_until_counted,
)
from tests.recount import assert_reports, score_rows
from tests.registry.traffic import models_in, traffic
from tests.store.word_model import WordModel


def test_two_consumers_switch_and_switch_back_under_load(stack, registry, other):
    settings, fast, history = stack.settings, shipped_model(), some_messages(500)
    send(settings, history)
    with (
        serving(registry.location) as served,
        consuming(settings, served) as one,
        consuming(settings, served) as two,
    ):
        with traffic(settings, history):
            eventually(lambda: models_in(settings))
            registry.promote(registry.add(other.folder))
            eventually(lambda: {one.stats.model, two.stats.model} == {other.version})
            eventually(lambda: models_in(settings).get(other.version, 0) > 20)
            registry.rollback()
            eventually(lambda: {one.stats.model, two.stats.model} == {fast.version})
        wait_until_counted(settings)

    # Each review is counted once, by the model that its ledger entry names.
    with closing(connect(settings.redis)) as client:
        switched = {
            (r.product_id, r.review_id) for r in leftovers(client, Keys(settings.prefix), fast.version)
        }
        reviews = last_reviews(records_in(settings))
        rows = score_rows(other.model, [r for r in reviews if (r.product_id, r.review_id) in switched])
        rows += score_rows(fast, [r for r in reviews if (r.product_id, r.review_id) not in switched])
        assert 0 < len(switched) < len(rows)
        assert_reports(client, settings.prefix, rows, datetime.now(UTC), windows=["all"])
    assert "counts mix models" in stack("report").stdout


def test_a_corrupt_bundle_is_refused_by_running_and_starting_commands(stack, registry, other, tmp_path):
    fast, port = shipped_model().version, free_port()
    send(stack.settings, some_messages(50))
    stack.start("consume", "--model", registry.location, "--metrics-port", port)
    url = stack.start("serve", "--model", registry.location, "--port", 0).stdout.readline().split()[1]
    wait_until_counted(stack.settings)

    def assert_serving(version, refused):
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        assert f'model_info{{version="{version}"}} 1' in metrics and f"model_refused {refused:d}" in metrics
        assert httpx.get(f"{url}healthz", trust_env=False).json()["model_refused"] == refused
        scored = httpx.post(f"{url}v1/score", json={"texts": ["Good."]}, trust_env=False, timeout=60)
        assert scored.json()["model"] == version
        return True

    # Promotion checks a bundle, so the damage happens to a copy of the registry.
    source = Registry(str(tmp_path / "source"))
    source.promote(source.add(other.folder))
    Path(source.location, "bundles", other.version, "topic.safetensors").write_bytes(b"rot")
    shutil.copytree(Path(source.location, "bundles"), Path(registry.location, "bundles"))
    Path(source.location, "pointers").rename(Path(registry.location, "pointers"))
    eventually(lambda: assert_serving(fast, refused=True))
    send(stack.settings, some_messages(50, seed=1))
    assert_exact(stack.settings)
    with serving(registry.location) as restarted:
        assert restarted.model.version == fast and "checksum" in restarted.problem

    registry.rollback()
    registry.promote(registry.add(other.folder))
    eventually(lambda: assert_serving(other.version, refused=False))


def test_a_model_with_more_labels_than_redis_can_hold_is_refused(stack):
    served = Served(shipped_model())
    with consuming(stack.settings, served) as consumer:
        served.model = WordModel("huge", tuple(map(str, range(9000))))
        eventually(lambda: consumer.stats.model_refused)
        send(stack.settings, some_messages(50))
        assert_exact(stack.settings)
