import json
import re
import signal
import socket
import time
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest

from reviewpulse.demo.sample import write_sample
from reviewpulse.files import read_reviews
from reviewpulse.review import Review
from tests.local.processes import descendants, listening_hosts, survivors

SAMPLE_PRODUCT = re.compile("wren", re.IGNORECASE)


def test_the_sample_is_valid_varied_and_recent(tmp_path):
    reviews = list(read_reviews([str(write_sample(tmp_path / "sample.jsonl"))]))
    assert all(isinstance(review, Review) for review in reviews)
    assert len({(review.product_id, review.review_id) for review in reviews}) == len(reviews) >= 300
    texts = [review.text for review in reviews if review.text]
    assert len(set(texts)) == len(texts)
    ages = sorted(timedelta(seconds=time.time() - review.timestamp / 1000) for review in reviews)
    assert timedelta(0) < ages[0] < timedelta(hours=1)
    assert timedelta(days=85) < ages[-1] < timedelta(days=90)


def test_the_sample_is_reported_whatever_the_users_settings_say(cli):
    (cli.folder / "reviewpulse.toml").write_text('model = "no-such-model"\n')
    (cli.folder / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        address = f"127.0.0.1:{theirs.getsockname()[1]}"
        env = {"REVIEWPULSE_KAFKA": address, "reviewpulse_redis": f"redis://{address}"}
        result = cli.run("demo", "--exit", "--data-dir", "kept", env=env | {"TMPDIR": cli.folder / "tmp"})
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()
    assert SAMPLE_PRODUCT.search(result.stdout)
    assert "model-written" in result.stderr
    assert not (cli.folder / "kept").exists()
    assert list((cli.folder / "tmp").glob("reviewpulse-demo-*")) == []


def test_a_data_folder_gathers_exports_and_serves_them_until_interrupted(cli):
    def row(product, **fields):
        today = datetime.now(UTC).isoformat()
        review = {"product_id": product, "review_id": "r1", "text": "I love it.", "timestamp": today}
        return json.dumps(review | fields) + "\n"

    (cli.folder / "week-1.jsonl").write_text(row("teapot") + row("kettle", timestamp="the other day"))
    first = cli.run("demo", "week-1.jsonl", "--exit", "--data-dir", "kept", check=False)
    assert first.returncode == 3, first.stderr
    assert "teapot" in first.stdout

    flags = "--exit", "--data-dir", "kept", "--column", "text=said"
    second = cli.run("demo", "-", *flags, input=row("toaster", said="It broke."))
    assert "teapot" in second.stdout
    assert "toaster" in second.stdout

    reopened = cli.start("demo", "--data-dir", "kept")
    output = ""
    for line in reopened.stdout:
        output += line
        if "http://" in line:
            break
    assert "toaster" in output
    assert not SAMPLE_PRODUCT.search(output)
    dashboard = HTTPConnection(re.search(r"http://([^/]+)/", output)[1])
    dashboard.request("GET", "/")
    assert dashboard.getresponse().status == 200
    dashboard.close()
    started = descendants(reopened)
    assert listening_hosts(started) == {"127.0.0.1"}
    reopened.send_signal(signal.SIGINT)
    assert reopened.wait(60) == 0
    assert survivors(started, seconds=10) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reveiws.csv"], "reveiws.csv"),
        (["reviews.csv", "--column", "text=Comments"], "Comments"),
        (["--product", "teapot"], "none was given"),
    ],
)
def test_a_mistake_is_named_before_anything_is_fetched(cli, arguments, message):
    (cli.folder / "reviews.csv").write_text("product_id,review_id,text\nteapot,r1,I love it.\n")
    result = cli.run("demo", *arguments, check=False, env={"REVIEWPULSE_CACHE": "cache"})
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not (cli.folder / "cache").exists()
