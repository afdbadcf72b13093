"""Starting Spark, here or on a cluster, and turning its failures into sentences."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.errors.exceptions.captured import CapturedException

from reviewpulse.errors import ServiceError, UsageError
from reviewpulse.local.cache import java_home, spark_kafka_jars

# Executors reach S3 themselves. Spark hands these to its own S3 client too, and hides the secret ones.
_S3_VARIABLES = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 "
    "AWS_REGION AWS_DEFAULT_REGION AWS_EC2_METADATA_DISABLED"
)
_OUR_ERROR = re.compile(r"^reviewpulse\.errors\.\w+: (.+)$", re.MULTILINE)
_PYTHON_ERROR = re.compile(r"^(?!Py4J|py4j|org\.|java\.)[\w.]*Error: .+$", re.MULTILINE)


@contextmanager
def spark_context(
    job: str, master: str | None, settings: Sequence[str], jars: Callable[[], list[Path]] = list
) -> Iterator[SparkContext]:
    """`settings` are KEY=VALUE. Under spark-submit, `jars` and whatever isn't given here are left to it."""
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
        find_java()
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
    if not submitted and (needed := [jar.as_uri() for jar in jars()]):
        options["spark.jars"] = ",".join(filter(None, [options.get("spark.jars"), *needed]))
    try:
        with SparkContext(conf=SparkConf().setAll(list(options.items()))) as context:
            yield context
    except PySparkRuntimeError as error:
        if error.getCondition() != "JAVA_GATEWAY_EXITED":
            raise
        raise ServiceError("Spark didn't start. Check --master, and that Java is 17 or later.") from None
    except Py4JJavaError as error:
        raise _explained(str(error.java_exception.toString())) from None
    except CapturedException as error:
        raise _explained(str(error).strip()) from None
    except Py4JError:
        raise ServiceError(
            "Spark's driver died. If it lacked memory, add --conf spark.driver.memory=4g."
        ) from None


def kafka_jars() -> list[Path]:
    return spark_kafka_jars(version("pyspark"))


def find_java() -> None:
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        os.environ["JAVA_HOME"] = str(java_home())


def _explained(report: str) -> Exception:
    if ours := _OUR_ERROR.findall(report):
        return UsageError(ours[-1])
    reason = (_PYTHON_ERROR.findall(report) or report.splitlines()[:1])[-1]
    return ServiceError(f"Spark failed: {reason.rstrip('.')}. For its log, add --conf spark.log.level=WARN.")
