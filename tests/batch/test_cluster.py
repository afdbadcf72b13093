"""A real standalone master with two workers, and an S3-compatible server, all on loopback."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pyspark
import pytest

import batch
from reviewpulse.local import free_port
from reviewpulse.local.cache import java_home
from reviewpulse.local.child import Child
from tests.batch.made_up import json_lines
from tests.s3 import s3_bucket

SPARK = Path(pyspark.__file__).parent
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = [
    "--conf=spark.driver.host=127.0.0.1",
    "--conf=spark.ui.enabled=false",
    "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
    "--conf=spark.cores.max=2",
    f"--conf=spark.driver.extraJavaOptions={QUICK_JVM}",
    f"--conf=spark.executor.extraJavaOptions={QUICK_JVM}",
]


@pytest.fixture(scope="module")
def s3(untidy):
    with s3_bucket("shop") as shop:
        for path in untidy.folder.iterdir():
            shop.client.put_object(Bucket="shop", Key=f"reviews/{path.name}", Body=path.read_bytes())
        shop.read = lambda key: shop.client.get_object(Bucket="shop", Key=key)["Body"].read()
        yield shop


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port, page = tmp_path_factory.mktemp("spark"), free_port(), free_port()
    variables = {"SPARK_HOME": str(SPARK), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    variables["AWS_EC2_METADATA_DISABLED"] = "true"
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        variables["JAVA_HOME"] = str(java_home())
    # The workers have no credentials: the job must bring its own.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")} | variables
    environment["SPARK_DAEMON_JAVA_OPTS"] = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
    url = f"spark://127.0.0.1:{port}"

    def state():
        with urllib.request.urlopen(f"http://127.0.0.1:{page}/json/", timeout=10) as response:
            return json.load(response)

    def wait_for(workers):
        deadline = time.monotonic() + 240
        while time.monotonic() < deadline:
            with suppress(OSError, ValueError):
                if state()["aliveworkers"] == workers:
                    return
            time.sleep(0.2)
        pytest.fail((folder / "log").read_text())

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(role, *arguments):
            command = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
            stack.callback(
                Child([*command, *map(str, arguments)], env=environment, stdout=log, stderr=log).kill
            )

        start("master.Master", "--port", port, "--webui-port", page)
        wait_for(0)
        for name in "ab":
            start(
                "worker.Worker",
                "--cores",
                1,
                "--memory",
                "1g",
                "--webui-port",
                0,
                "--work-dir",
                folder / name,
                url,
            )
        wait_for(2)
        yield SimpleNamespace(url=url, env=variables, folder=folder)


def test_spark_submit_on_a_cluster_and_s3_gives_the_same_shards(cli, cluster, s3, prepared):
    job = [Path(batch.__file__).with_name("submit.py"), "prepare", "s3a://shop/reviews", "--shards", "3"]
    result = subprocess.run(
        [SPARK / "bin/spark-submit", "--master", cluster.url, *SETTINGS, *job, "--out", "s3://shop/shards"],
        env=cli.env | cluster.env | s3.env,
        cwd=cli.folder,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 3, result.stdout + result.stderr
    for worker in "ab":
        assert any(
            "Finished task" in log.read_text() for log in cluster.folder.glob(f"{worker}/app-*/*/stderr")
        )
    assert s3.read("shards/manifest.json") == (prepared.folder / "manifest.json").read_bytes()
    for path in prepared.folder.rglob("*.parquet"):
        key = f"shards/{path.relative_to(prepared.folder)}"
        assert pq.read_table(io.BytesIO(s3.read(key))).equals(pq.read_table(path))
    assert (
        json_lines(s3.read("shards/rejected/part-00000.jsonl").decode())[0]["file"]
        == "s3://shop/reviews/a.tsv.gz"
    )

    evaluation = json.loads(cli("evaluate", "s3://shop/shards", env=s3.env).stdout)
    assert evaluation["reviews"] == prepared.summary["test"]


def test_bulk_scores_equal_score(cli, cluster, s3, untidy):
    stale = cli.folder / "scores/part-00007.parquet"
    stale.parent.mkdir()
    stale.write_text("from an earlier, larger run")
    (stale.parent / "_reviewpulse").write_text("bulk-score")
    arguments = "s3://shop/reviews/", "--out", "scores", "--master", cluster.url, *SETTINGS
    result = cli("bulk-score", *arguments, env=cluster.env | s3.env, check=False)
    assert result.returncode == 3, result.stderr

    expected = json_lines(cli("score", untidy.folder, check=False).stdout)
    scores = pq.read_table(cli.folder / "scores").sort_by([("file", "ascending"), ("row", "ascending")])
    assert scores.drop_columns(["file", "row"]).to_pylist() == expected
    assert json.loads(result.stdout) == {
        "model": expected[0]["model"],
        "scored": len(expected),
        "rejected": 2,
    }


def test_a_missing_bucket_gets_a_sentence(cli, s3):
    result = cli("prepare", "s3://nowhere/reviews", "--out", "shards", env=s3.env, check=False)
    assert result.returncode == 1
    assert "s3://nowhere/reviews" in result.stderr and "Traceback" not in result.stderr
