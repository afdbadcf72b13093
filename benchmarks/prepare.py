"""`prepare` against a Python UDF plus CountVectorizer: python -m benchmarks.prepare DATA [--copies 1 10].

The two take turns at each size. Both read the same JSON Lines and write Parquet with text and count vectors,
on a local master. Only `prepare` also checks rows and removes duplicates.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

# The changes that make a copy of a review another review.
MARKED = (b'"review_id": "', b'"product_id": "', b'"text": "')


def write_copies(data, folder, copies):
    folder.mkdir()
    for source in sorted(data.glob("reviews/train*.jsonl.gz")):
        original = gzip.decompress(source.read_bytes())
        for copy in range(copies):
            content = original
            for start in MARKED:
                content = content.replace(start, start + b"v%d " % copy)
            (folder / f"{copy}-{source.stem}").write_bytes(content)


def baseline(source, out, master, words):
    from pyspark import StorageLevel
    from pyspark.ml.feature import CountVectorizer
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as sql

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    # It runs out of memory in the default 1 GB, which is enough for `prepare`.
    settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g"}
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    columns = "product_id review_id title text timestamp category label"
    schema = ", ".join(f"{name} string" for name in columns.split()) + ", rating float"
    find_words = re.compile(r"\w+|[^\w\s]").findall
    tokenise = sql.udf(lambda text: find_words(text.lower()), "array<string>")
    reviews = (
        spark.read.json(source, schema)
        .where("rating is null or rating != 3")
        .withColumn("positive", sql.expr("coalesce(rating > 3, label = 'pos')"))
        .withColumn("held_out", sql.expr("pmod(xxhash64(coalesce(product_id, text)), 5) = 0"))
        .withColumn("tokens", tokenise(sql.concat_ws(" ", "title", "text")))
        # So that the UDF runs once, not once for the vocabulary and once for the vectors.
        .persist(StorageLevel.DISK_ONLY)
    )
    vectoriser = CountVectorizer(inputCol="tokens", outputCol="counts", vocabSize=int(words))
    vectors = vectoriser.fit(reviews.where("not held_out")).transform(reviews)
    vectors.drop("tokens").write.partitionBy("held_out").parquet(out)
    spark.stop()


def measure(*command):
    """A command's output, wall seconds, and the CPU seconds and peak bytes of its whole process tree."""
    started, seconds, peak = time.monotonic(), {}, 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, "-m", *map(str, command)], stdout=subprocess.PIPE, stderr=log)
        while process.poll() is None:
            resident = 0
            with suppress(psutil.NoSuchProcess):
                for member in process, *process.children(recursive=True):
                    seconds[member.pid] = sum(member.cpu_times()[:2])
                    resident += member.memory_info().rss
            peak = max(peak, resident)
            time.sleep(0.5)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return process.stdout.read(), time.monotonic() - started, sum(seconds.values()), peak


def show(name, copies, rows, wall, cpu, peak):
    print(
        f"{name:<22}{copies:>6}{rows:>11,}{wall:>8.0f}{cpu:>8.0f}{rows / cpu:>14,.0f}{peak / 1e6:>9,.0f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--master", default="local[*]")
    parser.add_argument("--alone", action="store_true", help="Leave out the slower side.")
    arguments = parser.parse_args()
    print(f"{'':<22}{'copies':>6}{'rows':>11}{'wall s':>8}{'CPU s':>8}{'rows/CPU s':>14}{'peak MB':>9}")
    for copies in arguments.copies:
        with tempfile.TemporaryDirectory() as scratch:
            source, master = Path(scratch, "in"), arguments.master
            write_copies(arguments.data, source, copies)
            output, *ours = measure(
                "reviewpulse", "prepare", source, "--out", f"{scratch}/a", "--master", master
            )
            made = json.loads(output)
            show("prepare", copies, made["read"], *ours)
            if arguments.alone:
                continue
            _, *theirs = measure(
                "benchmarks.prepare", "baseline", source, f"{scratch}/b", master, made["words"]
            )
            show("UDF + CountVectorizer", copies, made["read"], *theirs)
            print(
                f"speed-up: {theirs[1] / ours[1]:.1f} in CPU time, {theirs[0] / ours[0]:.1f} in wall time",
                flush=True,
            )


if __name__ == "__main__":
    baseline(*sys.argv[2:]) if sys.argv[1:2] == ["baseline"] else main()
