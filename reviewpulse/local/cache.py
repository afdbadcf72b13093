"""Java, Redis and Kafka's jars at pinned versions, fetched once into the user's cache."""

import os
import shutil
import sys
from pathlib import Path

import platformdirs

from reviewpulse.errors import ServiceError
from reviewpulse.local.child import Child
from reviewpulse.local.locks import lock

JAVA_VERSION = "21.0.10"
REDIS_VERSION = "8.8.0"
KAFKA_VERSION = "4.3.2"


def cache_dir() -> Path:
    chosen = os.environ.get("REVIEWPULSE_CACHE") or platformdirs.user_cache_dir("reviewpulse")
    return Path(chosen).expanduser().absolute()


def java_home() -> Path:
    return _fetched("Java", JAVA_VERSION, "conda", f"openjdk=={JAVA_VERSION}") / "lib" / "jvm"


def redis_executable() -> Path:
    folder = _fetched("Redis", REDIS_VERSION, "conda", f"redis-server=={REDIS_VERSION}")
    return folder / "bin" / "redis-server"


def kafka_classpath() -> str:
    coordinates = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36"
    jars = _fetched("Kafka", KAFKA_VERSION, "maven", *coordinates).glob("*.jar")
    return os.pathsep.join(sorted(map(str, jars)))


def spark_kafka_jars(spark_version: str) -> list[Path]:
    """Spark's Kafka source, and those of its dependencies that Spark doesn't ship."""
    connector = f"org.apache.spark:spark-sql-kafka-0-10_2.13:{spark_version}"
    jars = _fetched("Spark-Kafka", spark_version, "maven", connector).glob("*.jar")
    return sorted(jar for jar in jars if "kafka" in jar.name or jar.name.startswith("commons-pool2"))


def _fetched(name: str, version: str, source: str, *packages: str) -> Path:
    folder = cache_dir() / f"{name.lower()}-{version}"
    # Conda packages can't be moved once installed, so a marker, not a rename, says that a folder is whole.
    marker = folder / ".complete"
    if marker.exists():
        return folder
    lock_path = folder.with_name(f"{folder.name}.lock")
    if not (held := lock(lock_path)):
        print(f"Waiting for another process to fetch {name} {version}.", file=sys.stderr)
        held = lock(lock_path, wait=True)
    assert held
    with held:
        if not marker.exists():
            print(f"Fetching {name} {version} into {folder} (first run only).", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            command = [sys.executable, "-P", "-m", "reviewpulse.local.download", source]
            with Child([*command, folder, *packages], stdout=2, pass_fds=[held.fileno()]) as download:
                if download.process.wait():
                    raise ServiceError(
                        f"Can't fetch {name} {version}. Check the network and run this again. Behind a "
                        "firewall, set HTTPS_PROXY, or name mirrors in REVIEWPULSE_CONDA_CHANNEL and "
                        "REVIEWPULSE_MAVEN_REPOSITORY."
                    )
            marker.touch()
    return folder
