"""The archive: each review's last record, as Parquet on local disk or S3. `retrain` writes it.

    manifests/GENERATION.json             the greatest lists the files in force, and how far the topic is read
    reviews/GENERATION-RUN/NAME.parquet   never changed; a review is in exactly one listed file
    work/GENERATION-RUN/                  a running job's training shards

A change is committed by creating the next manifest, which only one writer can do.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from reviewpulse.errors import StaleError, UsageError
from reviewpulse.review import FIELDS, Review
from reviewpulse.storage import absolute, filesystem

FORMAT = 1
SCHEMA = pa.schema(
    {
        "product_id": pa.string(),
        "review_id": pa.string(),
        "text": pa.string(),
        "title": pa.string(),
        "timestamp": pa.timestamp("ms", "UTC"),
        "rating": pa.float64(),
        "category": pa.string(),
        "product_name": pa.string(),
        "deleted": pa.bool_(),
        "record_time": pa.timestamp("ms", "UTC"),
        "partition": pa.int32(),
        "offset": pa.int64(),
        # A hash of the two ids, so that a merge finds a review's file by reading eight bytes a row.
        "key": pa.uint64(),
    },
    metadata={"reviewpulse.archive": str(FORMAT)},
)
ORIGIN = ("record_time", "partition", "offset")
_MANIFEST = re.compile(r"\d{8}\.json")
_BATCH_RECORDS = 2000


class Record(msgspec.Struct, gc=False):
    """A review as `Codec.decode` gave it, and the time, partition and offset of its Kafka record."""

    review: Review
    timestamp: int
    partition: int
    offset: int


class File(msgspec.Struct):
    """`size` is in memory. `labelled` rows have a rating or a category."""

    name: str
    rows: int
    deleted: int
    labelled: int
    size: int


class Manifest(msgspec.Struct):
    """`positions` has the next offset of each partition by `partition_field`, and `fields` the mapping.

    The newest files come last. Since the archive began, `labels_seen` records had a label, `refused` were
    not reviews, and `lost` offsets had expired before they were read.
    """

    format: int
    id: str
    generation: int = 0
    positions: dict[str, int] = {}
    fields: dict[str, str] = {}
    labels_seen: int = 0
    refused: int = 0
    lost: int = 0
    files: list[File] = []

    @property
    def reviews(self) -> int:
        return sum(file.rows - file.deleted for file in self.files)


class Archive:
    def __init__(self, location: str) -> None:
        self.location = absolute(location)

    def manifest_path(self, generation: int) -> str:
        return f"{self.location}/manifests/{generation:08}.json"

    def names_in(self, folder: str) -> list[str]:
        with filesystem(self.location) as files, suppress(FileNotFoundError):
            paths = files.ls(f"{self.location}/{folder}".rstrip("/"), detail=False)
            return sorted(filter(None, (path.rpartition("/")[2] for path in paths)))
        return []

    def manifest(self) -> Manifest | None:
        """None if nothing was ever archived here."""
        while names := list(filter(_MANIFEST.fullmatch, self.names_in("manifests"))):
            path = f"{self.location}/manifests/{names[-1]}"
            # It is gone if a writer has just made the next one.
            with filesystem(path) as files, suppress(FileNotFoundError):
                return _decode(path, files.cat_file(path))
        return None

    def table(self, name: str, columns: Sequence[str] | None = None) -> Any:
        """One of a manifest's files as an Arrow table. Raises StaleError if a writer has replaced it."""
        with self._open(name) as file:
            return file.read(columns, use_threads=False)

    def records(self, name: str) -> Iterator[list[Record]]:
        """One of a manifest's files in batches. Raises StaleError if a writer has replaced it."""
        with self._open(name) as file:
            for batch in file.iter_batches(_BATCH_RECORDS, use_threads=False):
                reviews = map(Review, *(_values(batch[field]) for field in FIELDS))
                yield list(map(Record, reviews, *(_values(batch[column]) for column in ORIGIN)))

    def walk(self, done: set[str]) -> Iterator[list[Record]]:
        """The records of every file that is not in `done`, which gains each name as its file is finished.

        It follows a writer that replaces files meanwhile, so a review can come twice.
        """
        while (manifest := self.manifest()) and (left := [f for f in manifest.files if f.name not in done]):
            with suppress(StaleError):
                for file in left:
                    yield from self.records(file.name)
                    done.add(file.name)

    @contextmanager
    def _open(self, name: str) -> Iterator[Any]:
        path = f"{self.location}/{name}"
        with filesystem(path) as files:
            try:
                with files.open(path, "rb") as stream:
                    yield ParquetFile(stream, page_checksum_verification=True)
            except (OSError, pa.ArrowException) as error:
                if (manifest := self.manifest()) and all(file.name != name for file in manifest.files):
                    raise StaleError(f"Another run has replaced {path}.") from None
                reason = "it is missing" if isinstance(error, FileNotFoundError) else str(error).rstrip(".")
                raise UsageError(f"Can't read the archive's file {path}: {reason}.") from None


def _decode(path: str, content: bytes) -> Manifest:
    try:
        document = msgspec.json.decode(content, type=dict[str, Any])
        if document.get("format") != FORMAT:
            raise ValueError(f"its format is {document.get('format')!r}, and this release reads {FORMAT}")
        return msgspec.convert(document, Manifest)
    except ValueError as error:
        raise UsageError(f"Can't use the archive's manifest {path}: {error}.") from None


def _values(column: Any) -> list[Any]:
    values: list[Any] = (
        column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
    ).to_pylist()
    return values
