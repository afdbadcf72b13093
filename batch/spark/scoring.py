"""`bulk-score`: what `score` gives, from Spark and as Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import inspect
from pyspark import Broadcast, SparkContext

from batch.spark.exchange import shuffle
from batch.spark.reading import ROW_BITS, Reading, partitions_for
from batch.storage import Input, check_shared, clear_output
from batch.tables import Table
from models.manifest import Part
from models.output import ScoredReview, describe
from models.pipeline import Pipeline
from reviewpulse.files import ReadOptions
from reviewpulse.review import Review
from reviewpulse.storage import filesystem, open_file

JOB = "bulk-score"
_BATCH_REVIEWS = 5000
_PARTITION_BYTES = 16_000_000


def _arrow_type(kind: Any) -> Any:
    """Columns follow the output of `score`, so that a field added there appears here."""
    if isinstance(kind, inspect.StructType):
        return pa.struct({field.name: _arrow_type(field.type) for field in kind.fields})
    if isinstance(kind, inspect.CollectionType):
        return pa.list_(_arrow_type(kind.item_type))
    if isinstance(kind, inspect.UnionType):
        return _arrow_type(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
    plain: dict[type, str] = {
        inspect.StrType: "string",
        inspect.IntType: "int64",
        inspect.FloatType: "float64",
    }
    return pa.type_for_alias(plain[type(kind)])


SCORES = pa.schema(
    [*_arrow_type(inspect.type_info(ScoredReview)), ("file", pa.string()), ("row", pa.int64())]
)


def bulk_score(
    context: SparkContext, inputs: Sequence[Input], options: ReadOptions, out: str, model: Pipeline
) -> dict[str, int]:
    """`out` must have passed `check_output`. The file _SUCCESS is written last, and says that it is whole."""
    clear_output(out, JOB, ["_SUCCESS", "part-*", "_rejected/part-*"])
    reading = Reading(context, inputs, options, f"{out}/_rejected")
    # One file is read by one task. Dealing its rows out lets all the executors score them.
    dealt = shuffle(reading.tables, "position", partitions_for(inputs, _PARTITION_BYTES))
    # The bundle travels with the job, so only the driver needs its folder.
    bundle = context.broadcast((model.version, dict(model.parts)))
    paths = [file.path for file in inputs]
    written = dealt.mapPartitionsWithIndex(partial(_score, bundle, paths, out)).collect()
    accepted, rejected = reading.report()
    check_shared(out, written)
    with filesystem(out) as files:
        files.pipe_file(f"{out}/_SUCCESS", b"")
    return {"scored": accepted, "rejected": rejected}


def _score(
    bundle: "Broadcast[tuple[str, dict[str, Part]]]",
    paths: list[str],
    out: str,
    partition: int,
    tables: Iterable[Table],
) -> Iterator[str]:
    for table in tables:
        model, name = Pipeline(*bundle.value), f"part-{partition:05}.parquet"
        ordered = table.select(["product_id", "review_id", "text", "title", "position"]).sort_by("position")
        with (
            open_file(f"{out}/{name}", "wb") as file,
            pq.ParquetWriter(file, SCORES, compression="zstd") as writer,
        ):
            for start in range(0, len(ordered), _BATCH_REVIEWS):
                *fields, positions = ordered.slice(start, _BATCH_REVIEWS).to_pydict().values()
                reviews = list(map(Review, *fields))
                rows = msgspec.to_builtins(describe(model, reviews, model.score(reviews)))
                for row, position in zip(rows, positions, strict=True):
                    number, place = divmod(position, 1 << ROW_BITS)
                    row["file"], row["row"] = paths[number], place + 1
                writer.write_table(pa.Table.from_pylist(rows, SCORES))
        yield name
