"""`retrain` against real Kafka, Redis and Spark. One file, so that Spark and TensorFlow start once."""

import json
import random
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from kafka import TopicPartition

from batch.retraining import archiving, merge
from batch.retraining.archiving import BusyError, writing
from batch.retraining.report import Report
from batch.retraining.run import Options, run
from batch.spark.session import kafka_jars, spark_context
from models.bundle import write_bundle
from models.loading import load_model
from models.pipeline import Pipeline
from models.registry import Registry
from reviewpulse.archive import Archive, Record
from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.kafka import connect_admin, describe_topic, ensure_topic, find_or_create_topic
from reviewpulse.wire import Codec
from tests.live import (
    as_bytes,
    changed,
    consume_until_idle,
    eventually,
    plain_producer,
    records_in,
    send,
    shipped_model,
    some_messages,
)
from tests.retraining.broker import PASSWORD, secured_kafka
from tests.retraining.shop import as_table, restarred, slangy
from tests.s3 import s3_bucket

SECRET = {"product_id": "p", "review_id": "secret", "text": "My neighbour is Ermintrude."}


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket("archives"):
        yield "s3://archives"


@pytest.fixture(scope="module")
def spark(bucket):
    """Started after the bucket's variables are set, which its workers inherit."""
    quick = ["spark.driver.extraJavaOptions=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"]
    with spark_context("test", "local[1]", quick, kafka_jars) as context:
        yield lambda: context


@pytest.fixture
def settings(stack):
    return changed(stack.settings, partitions=2)


def catch_up(archive, settings, spark):
    with writing(archive) as writer:
        return writer.catch_up(settings, spark)


def assert_holds(archive, records, fields=None):
    """The design's rule, worked out the slow way."""
    last = {}
    for own in sorted(records, key=lambda record: (record.timestamp, record.partition, record.offset)):
        with suppress(InvalidReviewError):
            review = Codec(fields).decode(own.key, own.value, own.timestamp)
            last[review.product_id, review.review_id] = Record(
                review, own.timestamp, own.partition, own.offset
            )
    found = [record for batch in archive.walk(set()) for record in batch]
    assert len(found) == len(last) > 0
    assert {(own.review.product_id, own.review.review_id): own for own in found} == last


def produce(producer, settings, value, **options):
    producer.send(settings.topic, value and as_bytes(value), **options).get(60)


def test_the_archive_has_each_last_committed_record_and_no_deleted_text(
    settings, spark, tmp_path, monkeypatch
):
    monkeypatch.setattr(archiving, "ROUND_RECORDS", 200)
    monkeypatch.setattr(merge, "SMALL_BYTES", 0)
    with connect_admin(settings) as admin:
        find_or_create_topic(admin, settings.topic, 2, {"message.timestamp.after.max.ms": str(2**63 - 1)})
    folder = tmp_path / "an [odd] name"
    archive, edited = Archive(str(folder)), {"product_id": 7, "review_id": "é/1", "rating": 4.35}
    send(settings, [SECRET, b"rubbish", edited | {"text": "newer"}, *some_messages(300)])
    with closing(
        plain_producer(settings, transactional_id=settings.topic, transaction_timeout_ms=900_000)
    ) as producer:
        producer.init_transactions()
        for name, finish in ("kept", producer.commit_transaction), ("aborted", producer.abort_transaction):
            producer.begin_transaction()
            produce(producer, settings, SECRET | {"review_id": name, "text": name}, partition=0)
            finish()
        eventually(lambda: len(records_in(settings)) == 304)
        producer.begin_transaction()
        produce(producer, settings, SECRET | {"review_id": "open", "text": "open"}, partition=0)
        assert catch_up(archive, settings, spark) == 304
        assert_holds(archive, records_in(settings))
        producer.commit_transaction()
    before, [old_copy] = archive.manifest(), (p for p in folder.rglob("*.parquet") if has_secret(p))
    assert (before.generation, before.refused, len(before.files)) == (2, 1, 2)

    # What a killed run leaves: a file that it never committed, and its training shards.
    for left in "reviews/00000003-0123456789ab/.draft", "work/00000002-0123456789ab/train/part-0.parquet":
        (folder / left).parent.mkdir(parents=True)
        (folder / left).write_bytes(old_copy.read_bytes())
    with closing(plain_producer(settings)) as producer:
        produce(producer, settings, None, key=b"p/secret", partition=0)
        produce(producer, settings, edited | {"text": "older"}, timestamp_ms=10**12, partition=1)
        produce(producer, settings, edited | {"text": "nanoseconds"}, timestamp_ms=18 * 10**17, partition=1)
    eventually(lambda: len(records_in(settings)) == 308)
    done = set()
    reader = archive.walk(done)
    next(reader)
    assert catch_up(archive, settings, spark) == 4
    assert_holds(archive, records_in(settings))
    after = archive.manifest()
    on_disk = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert on_disk == {".lock", "manifests/00000003.json", *(file.name for file in after.files)}
    assert not any(map(has_secret, folder.rglob("*.parquet")))
    assert before.files[1] in after.files, "a file with none of the new records' reviews was written again"
    assert list(reader)
    assert done >= {file.name for file in after.files}
    assert catch_up(archive, settings, None) == 0

    damaged = folder / after.files[0].name
    damaged.write_bytes(damaged.read_bytes()[:100] + bytes(50) + damaged.read_bytes()[150:])
    with pytest.raises(UsageError, match="Can't read the archive's file"):
        list(archive.walk(set()))


def has_secret(path):
    return SECRET["text"] in pq.ParquetFile(path).read()["text"].to_pylist()


def test_on_s3_history_outlives_the_topic_and_one_of_two_writers_wins(settings, spark, bucket):
    archive, fields = Archive(f"{bucket}/shop"), {"text": "review.body"}
    settings = changed(settings, partitions=1)

    def nested(messages):
        return [message | {"text": None, "review": {"body": message.get("text")}} for message in messages]

    send(settings, nested(some_messages(60)))
    with connect_admin(settings) as admin:
        admin.delete_records({TopicPartition(settings.topic, 0): 10})
        catch_up(archive, settings, spark)
        # The mapping had been forgotten.
        settings, history = changed(settings, fields=fields), records_in(settings)
        assert catch_up(archive, settings, spark) == 50
        assert_holds(archive, history, fields)
        admin.delete_topics([settings.topic])
        eventually(lambda: describe_topic(admin, settings.topic) is None)
    eventually(lambda: ensure_topic(settings))
    send(settings, nested([*some_messages(70, seed=1), *(m | {"deleted": True} for m in some_messages(20))]))

    with pytest.raises(BusyError), writing(archive) as slower:
        assert catch_up(archive, settings, spark) == 90
        slower.catch_up(settings, spark)
    assert_holds(archive, history + records_in(settings), fields)
    assert archive.manifest().lost == 10
    assert len(archive.names_in("reviews")) == len(archive.manifest().files) == 1


def test_spark_logs_in_with_the_consumers_settings_and_rights(settings, spark, tmp_path):
    with secured_kafka(tmp_path, settings) as (owner, reader):
        send(owner, some_messages(20))
        archive = Archive(str(tmp_path / "archive"))
        assert eventually(lambda: catch_up(archive, reader, spark)) == 20
        assert_holds(archive, records_in(owner))
    assert PASSWORD.encode() not in Path(archive.manifest_path(1)).read_bytes()


def retrain(settings, spark, folder, archive="archive", min_new=200):
    options, report = (
        Options(str(folder / "registry"), str(folder / archive), min_new, 200_000, False),
        Report(),
    )
    run(settings, options, lambda: nullcontext(spark()), report)
    return report


def accuracy(model, reviews):
    from batch.evaluation.measure import evaluate

    found = evaluate(model, [as_table(reviews)])
    return found["sentiment"]["accuracy"], (found["topic"] or {}).get("accuracy")


def test_a_gain_is_promoted_once_and_rescored_and_a_rollback_holds(stack, settings, spark, tmp_path):
    shop, later, registry = slangy(900), slangy(500, seed=1), Registry(str(tmp_path / "registry"))
    send(settings, shop)
    consume_until_idle(settings)
    report = retrain(settings, spark, tmp_path)
    assert (report.outcome, report.status, report.promoted) == ("promoted", 0, registry.current()), report
    model = registry.load(report.promoted)
    assert accuracy(shipped_model(), later)[0] < 0.9
    assert min(accuracy(model, later)) > 0.95
    assert model.topics == (*shipped_model().topics, "garden", "kitchen")
    kept = json.loads((tmp_path / "registry/bundles" / report.promoted / "evaluation.json").read_text())
    assert kept["sentiment"]["reviews"] == kept["gate"]["sentiment"]["reviews"] == report.prepared["test"]
    assert not list((tmp_path / "archive/work").iterdir())

    # That run was as if killed before its rescore. The flags, not the variables, must reach the child.
    flags = ["--registry", "registry", "--archive", "archive", "--prefix", settings.prefix]
    again = json.loads(stack.run("retrain", *flags, env={"REVIEWPULSE_PREFIX": "another"}).stdout)
    assert (again["outcome"], again["archive"]["new_labels"]) == ("too_little_data", 0)
    assert (again["rescore"]["outcome"], again["rescore"]["rescored"]) == ("complete", 900)
    assert json.loads((tmp_path / f"registry/retraining/runs/{again['run']}.json").read_text()) == again

    registry.rollback()
    assert retrain(settings, None, tmp_path).outcome == "too_little_data"
    (tmp_path / "registry/retraining/last-attempt.json").unlink()
    report = retrain(settings, spark, tmp_path)
    assert (report.outcome, registry.current()) == ("inconclusive", shipped_model().version)
    assert report.reason == f"The candidate is {model.version}, which was rolled back."


def test_shuffled_stars_are_refused_although_the_categories_are_sound(settings, spark, tmp_path):
    shop = slangy(700)
    send(settings, restarred(shop, random.Random(0).sample([review["rating"] for review in shop], len(shop))))
    report = retrain(settings, spark, tmp_path)
    assert (report.outcome, report.status, report.gate["topic"]["verdict"]) == ("worse", 4, "better")
    assert Registry(str(tmp_path / "registry")).pointer().number == 0


def stars_only(reviews):
    table = as_table([review | {"category": None} for review in reviews])
    return table[150:], table[:150]


def test_a_second_night_on_the_same_reviews_gives_the_same_model(tmp_path):
    from batch.retraining.origin import origin_of
    from batch.retraining.sentiment import adapt_sentiment
    from batch.retraining.trial import try_candidate

    base, (train, test) = shipped_model(), stars_only(slangy(600))
    first = base.parts | {"sentiment": adapt_sentiment(base, base.parts["sentiment"], train)}
    decision = try_candidate(Pipeline("first", first), train, test).decisions["sentiment"]
    assert decision.verdict == "inconclusive"
    assert all((own.gain, own.noise) == (0, 0) for own in decision.measures.values())
    assert write_bundle(tmp_path, first | {"sentiment": origin_of(first["sentiment"])}) == base.version


def test_accurate_learns_the_slang_and_keeps_its_encoder(tmp_path):
    from batch.retraining.trial import try_candidate

    base = load_model("accurate")
    write_bundle(tmp_path, try_candidate(base, *stars_only(slangy(500))).parts, "accurate")
    model, later = load_model(str(tmp_path)), slangy(150, seed=1)
    assert model.parts["sentiment"].files == base.parts["sentiment"].files
    assert accuracy(base, later)[0] < 0.9 < accuracy(model, later)[0]


def test_too_few_reviews_or_foreign_ones_train_nothing():
    from batch.retraining.trial import try_candidate

    german = [r | {"title": "", "text": "Das Gerät ist leider nach zwei Tagen kaputt."} for r in slangy(600)]
    all_good = restarred(slangy(600), np.full(600, 5.0))
    for train, test in stars_only(german), stars_only(all_good), stars_only(slangy(90)):
        assert not try_candidate(shipped_model(), train, test).decisions


def test_mistakes_and_a_second_start_are_named(settings, spark, tmp_path):
    def outcome(*arguments, **options):
        report = retrain(*arguments, tmp_path, **options)
        return f"{report.outcome} {report.status}: {report.reason}"

    assert outcome(settings, None).startswith("failed 1: Kafka at")
    send(settings, slangy(5))
    assert "one inside the other" in outcome(settings, None, archive="registry/archive")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    assert "is not an archive" in outcome(settings, None, archive="mine")
    with writing(Archive(str(tmp_path / "archive"))):
        assert outcome(settings, None).startswith("busy 0")

    topic = shipped_model().parts["topic"]
    tensors = {name: own[..., : 2 + (name == "rows")] for name, own in topic.tensors.items()}
    write_bundle(
        tmp_path / "other", {"sentiment": replace(topic, tensors=tensors, labels=("negative", "positive"))}
    )
    other = changed(settings, model=str(tmp_path / "other"))
    assert "'ngram-linear', which can't be retrained" in outcome(other, spark, min_new=1)
    assert Archive(str(tmp_path / "archive")).manifest().reviews == 5

    (tmp_path / "archive/manifests/00000009.json").write_text('{"format": 2}')
    assert "its format is 2, and this release reads 1" in outcome(settings, None)
