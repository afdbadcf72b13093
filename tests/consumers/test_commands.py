"""From a file to a report, through the commands that users run."""

import base64
import json
import signal
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest

from reviewpulse.kafka import connect_admin, describe_topic
from reviewpulse.local import free_port
from reviewpulse.store.connection import connect
from tests.live import assert_exact, consume_until_idle, eventually, records_in, send, some_messages
from tests.recount import Scored, flatten_report, recount


def write_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def report(stack, *arguments):
    return json.loads(stack.run("report", "--json", "--limit", "0", *arguments).stdout)


def committed(settings):
    with connect_admin(settings) as admin:
        return sum(own.offset for own in admin.list_group_offsets(settings.group)[settings.group].values())


def members(settings):
    with connect_admin(settings) as admin:
        return admin.describe_groups([settings.group])[settings.group]["members"]


def test_report_equals_a_recount_of_score_also_after_publishing_again(stack, tmp_path):
    messages = some_messages(600)
    last = [
        m for m in {(m["product_id"], m["review_id"]): m for m in messages}.values() if "deleted" not in m
    ]
    lines = stack.run("score", write_lines(tmp_path / "last.jsonl", last)).stdout.splitlines()
    rows = [
        Scored(json.loads(line), m["timestamp"] and datetime.fromisoformat(m["timestamp"]), m["rating"])
        for line, m in zip(lines, last, strict=True)
    ]
    now = datetime.now(UTC)
    day = (now - timedelta(days=3)).date()
    for published in (600, 1200):
        stack.run("publish", write_lines(tmp_path / "all.jsonl", messages))
        stack.run("consume", "--until-idle")
        assert flatten_report(report(stack)) == recount(rows, "all", now)
        assert flatten_report(report(stack, "--window", "7d", "--as-of", day)) == recount(
            rows, "7d", now, day
        )
        assert committed(stack.settings) == published


def test_report_shows_users_text_as_text(stack):
    text = "The battery is awful \x1b[2J and died at once."
    send(
        stack.settings,
        [{"product_id": "[red]\x1b[0m", "review_id": 1, "text": text, "product_name": "Lamp\nX"}],
    )
    consume_until_idle(stack.settings)
    ranking, product = stack.run("report").stdout, stack.run("report", "[red]\x1b[0m").stdout
    assert "[red]\\x1b[0m  Lamp\\nX" in ranking
    assert "0 positive, 1 negative" in product
    assert "The battery is awful" in product
    assert "\x1b" not in ranking + product
    [unknown] = report(stack, "nothing")["products"]
    assert (unknown["positive"], unknown["positive_rate"], unknown["interval"]) == (0, None, None)


def test_a_companys_own_topic_is_read_through_the_field_mapping(stack, tmp_path):
    send(
        stack.settings,
        [{"item": {"skus": [42]}, "id": 7, "review": {"body": "I love it."}, "text": "Awful."}],
    )
    unmapped = stack.run("consume", "--dry-run", check=False)
    assert unmapped.returncode == 1
    assert "product_id is missing" in unmapped.stdout
    assert "--field" in unmapped.stderr

    (tmp_path / "reviewpulse.toml").write_text(
        '[fields]\nproduct_id="item.skus.0"\nreview_id="id"\ntext="review.body"'
    )
    assert "I love it." in stack.run("consume", "--dry-run").stdout
    assert not list(connect(stack.settings.redis).scan_iter(f"{stack.settings.prefix}:*", 10_000))
    with connect_admin(stack.settings) as admin:
        assert describe_topic(admin, stack.settings.dead_letter_topic) is None

    stack.run(
        "publish",
        write_lines(tmp_path / "more.jsonl", [{"product_id": "42", "review_id": "8", "text": "Awful."}]),
    )
    stack.run("consume", "--until-idle")
    [product] = report(stack)["products"]
    assert (product["product_id"], product["positive"], product["negative"]) == ("42", 1, 1)


def test_dead_letters_are_listed_once_and_go_back_through_publish(stack, tmp_path):
    misdated = {"product_id": "p", "review_id": "1", "text": "I love it.", "timestamp": "last week"}
    send(stack.settings, [misdated, b"\xff{", {"product_id": "p", "review_id": "2", "text": "I love it."}])
    for _ in range(2):
        consume_until_idle(stack.settings)
        assert report(stack)["dead_letters"] == 2
        connect(stack.settings.redis).delete(
            f"{stack.settings.prefix}:checkpoints", f"{stack.settings.prefix}:meta"
        )
    assert len(records_in(stack.settings, stack.settings.dead_letter_topic)) == 4

    letters = [json.loads(line) for line in stack.run("dead-letters", "--json").stdout.splitlines()]
    originals = {(r.partition, r.offset): r.value for r in records_in(stack.settings)}
    assert len(letters) == 2
    assert all(
        base64.b64decode(own["value"]) == originals[own["partition"], own["offset"]] for own in letters
    )
    assert "timestamp is neither ISO 8601" in stack.run("dead-letters").stdout

    path = tmp_path / "letters.jsonl"
    stack.run("dead-letters", "--export", path)
    path.write_text(path.read_text().replace("last week", "2024-05-01"))
    assert stack.run("publish", path, check=False).returncode == 3
    consume_until_idle(stack.settings)
    assert report(stack, "--window", "1d", "--as-of", "2024-05-01")["shop"]["positive"] == 1


def test_workers_share_the_topic_report_their_health_and_leave_on_sigterm(stack, tmp_path):
    address = f"http://127.0.0.1:{(port := free_port())}"

    def get(path):
        try:
            return httpx.get(address + path, trust_env=False)
        except httpx.ConnectError:
            raise AssertionError from None

    def metric(name):
        lines = [line for line in get("/metrics").text.splitlines() if line.startswith(f"reviewpulse_{name}")]
        assert lines
        return sum(float(line.split()[-1]) for line in lines)

    with (tmp_path / "log").open("w") as log:
        service = stack.start("consume", "--workers", 2, "--metrics-port", port, stderr=log)
    eventually(lambda: get("/healthz").status_code == 200 and len(members(stack.settings)) == 2)
    send(stack.settings, some_messages(500))
    assert_exact(stack.settings)
    eventually(lambda: metric("records_total") >= 500 and metric("lag_records") == 0)
    assert metric("latency_seconds_count") >= 500
    assert 0 < metric("agreeing_total") < metric("rated_total")
    assert (metric("model_info"), metric("healthy")) == (1, 1)

    next(
        child for child in psutil.Process(service.pid).children() if "spawn_main" in str(child.cmdline())
    ).kill()
    send(stack.settings, [b"rubbish"] * 1000 + some_messages(100, seed=1))
    assert_exact(stack.settings)
    eventually(lambda: "dead letters" in get("/healthz").text)
    assert (get("/healthz").status_code, get("/livez").status_code, metric("healthy")) == (503, 200, 0)

    eventually(lambda: len(members(stack.settings)) == 2)
    service.send_signal(signal.SIGTERM)
    assert service.wait(60) == 0
    assert not members(stack.settings)
    assert committed(stack.settings) == 1600
    assert all(json.loads(line)["level"] for line in (tmp_path / "log").read_text().splitlines())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["consume", "--kafka", "127.0.0.1:{port}"], "Can't reach Kafka at 127.0.0.1:"),
        (
            ["consume", "--workers", "2", "--redis", "redis://:hunter2@127.0.0.1:{port}"],
            "Can't reach Redis at 127.0.0.1:",
        ),
        (["report", "--redis", "redis://:hunter2/x@127.0.0.1:{port}"], "percent-encode"),
        (["report", "--window", "week"], "'week' is not a window"),
        (["report", "--window", "6h", "--as-of", "2024-01-01"], "History is kept by day"),
        (["consume", "--field", "body=text"], "FIELD is one of"),
    ],
)
def test_a_mistake_gets_one_sentence(stack, arguments, words):
    result = stack.run(*(argument.format(port=free_port()) for argument in arguments), check=False)
    assert result.returncode == 1
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert "hunter2" not in result.stderr
