"""`rescore` on real Kafka and Redis."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kafka import TopicPartition

from consumers.rescoring.run import rescore
from models.serving import serving
from reviewpulse.archive import FORMAT, SCHEMA, File, Manifest
from reviewpulse.errors import UsageError
from reviewpulse.kafka import connect_admin
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.roll import Roll
from reviewpulse.wire import Codec
from tests.live import (
    assert_exact,
    changed,
    consume_until_idle,
    consuming,
    eventually,
    last_reviews,
    records_in,
    send,
    shipped_model,
    some_messages,
    wait_until_counted,
)
from tests.registry.traffic import models_in, traffic


def run(settings, model, archive=None, wait=120):
    return rescore(changed(settings, model=model), archive and str(archive), wait, None)


def write_archive(folder, records, files):
    """What retrain would make of the records. Returns the files' paths."""
    last = {}
    for record in sorted(records, key=lambda record: (record.timestamp, record.partition, record.offset)):
        review = Codec().decode(record.key, record.value, record.timestamp)
        origin = {"record_time": record.timestamp, "partition": record.partition, "offset": record.offset}
        last[review.product_id, review.review_id] = msgspec.structs.asdict(review) | origin
    (folder / "manifests").mkdir(parents=True)
    manifest = Manifest(FORMAT, "made-up", 1, {f"{records[0].topic}/id/0": 0})
    for number in range(files):
        rows = list(last.values())[number::files]
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), folder / f"{number}.parquet")
        manifest.files.append(File(f"{number}.parquet", len(rows), 0, 0, 0))
    (folder / "manifests/00000001.json").write_bytes(msgspec.json.encode(manifest))
    return [folder / file.name for file in manifest.files]


def expire(settings, records):
    with connect_admin(settings) as admin:
        admin.delete_records({TopicPartition(r.topic, r.partition): r.offset + 1 for r in records})


def test_under_live_edits_and_deletions_and_after_a_rollback(stack, registry, other):
    settings, history = stack.settings, some_messages(2500)
    send(settings, [*history, b"rubbish"])
    with serving(registry.location) as served, consuming(settings, served):
        wait_until_counted(settings)
        with traffic(settings, history):
            registry.promote(registry.add(other.folder))
            result = run(settings, registry.location)
            assert (result.outcome, result.model, result.remaining) == ("complete", other.version, 0)
        assert_exact(settings, model=other.model)
        assert run(settings, registry.location).read == 0

        with traffic(settings, history):
            registry.rollback()
            assert run(settings, registry.location).outcome == "complete"
        assert_exact(settings)


def test_a_consumer_with_the_old_model_is_reported_and_its_replays_undo_nothing(stack, other):
    settings, fast = stack.settings, shipped_model().version
    send(settings, some_messages(200))
    with consuming(settings):
        wait_until_counted(settings)
        result = run(settings, other.folder, wait=0)
    assert (result.outcome, result.other_consumers, result.missing_text) == ("incomplete", [fast], None)
    with closing(connect(settings.redis)) as client:
        client.delete(f"{settings.prefix}:checkpoints")
    assert consume_until_idle(settings).records == 200
    assert_exact(settings, model=other.model)

    send(settings, some_messages(30, seed=1))
    consume_until_idle(settings)
    result = run(settings, other.folder)
    assert (result.outcome, result.read) == ("complete", 30)
    assert_exact(settings, model=other.model)


def test_it_turns_back_with_a_rollback(stack, registry, other):
    send(stack.settings, some_messages(100))
    registry.promote(registry.add(other.folder))
    # This consumer never switches, so the rescore is still waiting when the rollback comes.
    with consuming(stack.settings), ThreadPoolExecutor(1) as pool:
        wait_until_counted(stack.settings)
        running = pool.submit(run, stack.settings, registry.location)
        eventually(lambda: list(models_in(stack.settings)) == [other.version])
        fast = registry.rollback().version
        assert (running.result().outcome, running.result().model) == ("complete", fast)
    assert_exact(stack.settings)


def test_it_names_missing_texts_and_after_a_kill_goes_on_through_the_archive(stack, other, tmp_path):
    settings = stack.settings
    send(settings, some_messages(300))
    old = records_in(settings)
    send(settings, some_messages(50, seed=1))
    records = records_in(settings)
    consume_until_idle(settings)
    expire(settings, old)

    ended = stack("rescore", "--model", other.folder, "--missing", "gone.jsonl", check=False)
    result, gone = json.loads(ended.stdout), {(r.product_id, r.review_id) for r in last_reviews(old)}
    assert (ended.returncode, result["outcome"], result["missing_text"]) == (3, "incomplete", len(gone))
    listed = map(json.loads, (tmp_path / "gone.jsonl").read_text().splitlines())
    assert sorted((line["product_id"], line["review_id"]) for line in listed) == sorted(gone)

    # Opening a pipe blocks, so the run can't get past the third file.
    last = write_archive(tmp_path / "archive", old, 3)[-1]
    kept = last.rename(tmp_path / "kept")
    os.mkfifo(last)
    process = stack.start("rescore", "--model", other.folder, "--archive", "archive")
    left = sum(not row["deleted"] for row in pq.read_table(kept).to_pylist())
    eventually(lambda: models_in(settings)[shipped_model().version] == left)
    process.kill()
    process.wait()
    assert "A rescore is under way" in stack("report").stdout

    kept.rename(last)
    result = run(settings, other.folder, tmp_path / "archive")
    assert (result.outcome, result.rescored) == ("complete", left)
    assert result.read < len(gone)
    assert_exact(settings, records, other.model)


def test_the_archive_restores_what_kafka_lost_before_it_was_counted(stack, tmp_path):
    settings, history = stack.settings, some_messages(200)
    send(settings, history)
    old = records_in(settings)
    write_archive(tmp_path / "archive", old, 2)
    send(settings, [message | {"deleted": True} for message in history[:30]] + some_messages(20, seed=1))
    records = records_in(settings)
    expire(settings, old)
    consume_until_idle(settings)
    assert run(settings, "fast", tmp_path / "archive").outcome == "complete"
    assert_exact(settings, records)
    assert run(settings, "fast", tmp_path / "archive").read == 0

    with pytest.raises(UsageError, match="archive of the topic"):
        run(changed(settings, topic="another"), "fast", tmp_path / "archive")
    with pytest.raises(UsageError, match="no archive"):
        run(settings, "fast", tmp_path / "mistyped")


def test_a_forgotten_setting_rewrites_nothing(stack, registry, other):
    with closing(connect(stack.settings.redis)) as client:
        Roll(client, Keys(stack.settings.prefix), "a consumer", {"text": "body"}).attend(other.version)
    with pytest.raises(UsageError, match="--field text=body"):
        run(stack.settings, other.folder)
    mapped = changed(stack.settings, fields={"text": "body"})
    for settings in (mapped, changed(mapped, model=registry.location)):
        with pytest.raises(UsageError, match="the default model"):
            rescore(settings, None, 0, None)
