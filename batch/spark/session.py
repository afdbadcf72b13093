"""Starting Spark, here or on a cluster, and turning its failures into sentences."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError

from reviewpulse.errors import ServiceError, UsageError
from reviewpulse.local.cache import java_home

# Executors reach S3 themselves. Spark hands these to its own S3 client too, and hides the secret ones.
_S3_VARIABLES = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 "
    "AWS_REGION AWS_DEFAULT_REGION AWS_EC2_METADATA_DISABLED"
)
_OUR_ERROR = re.compile(r"^reviewpulse\.errors\.\w+: (.+)$", re.MULTILINE)
_PYTHON_ERROR = re.compile(r"^(?!Py4J|py4j|org\.|java\.)[\w.]*Error: .+$", re.MULTILINE)


@contextmanager
def spark_context(job: str, master: str | None, settings: Sequence[str]) -> Iterator[SparkContext]:
    """`settings` are KEY=VALUE. Under spark-submit, whatever isn't given here is left to it."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    master = master or (None if submitted else "local[*]")
    options = {
        f"spark.executorEnv.{name}": os.environ[name] for name in _S3_VARIABLES.split() if name in os.environ
    }
    if not submitted:
        options["spark.app.name"] = f"reviewpulse {job}"
        if not any(setting.startswith("spark.log.level=") for setting in settings):
            # Set any later, the level would let through the warnings of Spark's start.
            os.environ["SPARK_SUBMIT_OPTS"] = f"-Dlog4j2.level=OFF {os.environ.get('SPARK_SUBMIT_OPTS', '')}"
        options["spark.ui.showConsoleProgress"] = str(sys.stderr.isatty()).lower()
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
            os.environ["JAVA_HOME"] = str(java_home())
    if master:
        options["spark.master"] = master
    if master and master.startswith("local"):
        # Spark's ports take no password, and nothing on another machine needs them.
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        options |= {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError("--conf takes KEY=VALUE, as in spark.executor.memory=4g.")
        options[key] = value
    try:
        with SparkContext(conf=SparkConf().setAll(list(options.items()))) as context:
            yield context
    except PySparkRuntimeError as error:
        if error.getCondition() != "JAVA_GATEWAY_EXITED":
            raise
        raise ServiceError("Spark didn't start. Check --master, and that Java is 17 or later.") from None
    except Py4JError as error:
        raise _explained(error) from None


def _explained(error: Py4JError) -> Exception:
    if not isinstance(error, Py4JJavaError):
        return ServiceError("Spark's driver died. If it lacked memory, add --conf spark.driver.memory=4g.")
    report = str(error.java_exception.toString())
    if ours := _OUR_ERROR.findall(report):
        return UsageError(ours[-1])
    reason = (_PYTHON_ERROR.findall(report) or report.splitlines()[:1])[-1]
    return ServiceError(f"Spark failed: {reason.rstrip('.')}. For its log, add --conf spark.log.level=WARN.")
