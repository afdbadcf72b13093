"""A prepared folder: what `prepare` writes and the trainers read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from batch.storage import find_inputs
from reviewpulse.errors import UsageError
from reviewpulse.files import BadRow, ReadOptions, read_reviews
from reviewpulse.review import Review
from reviewpulse.storage import absolute, filesystem, is_remote, open_file

MANIFEST = "manifest.json"
VOCABULARY = "vocabulary.parquet"
Split = Literal["train", "test"]


class Shard(msgspec.Struct):
    file: str
    reviews: int
    negative: int
    positive: int


class ShardManifest(msgspec.Struct):
    """`tokeniser` is the bundle format, which changes with token hashes. `rows` says what became of each."""

    tokeniser: int
    data: list[str]
    rows: dict[str, int]
    test_share: float
    min_count: int
    words: int
    pairs: bool
    train: list[Shard]
    test: list[Shard]


class Prepared:
    def __init__(self, folder: str) -> None:
        self.folder = absolute(folder)
        with filesystem(self.folder) as files:
            found = files.isfile(f"{self.folder}/{MANIFEST}")
            content = files.cat_file(f"{self.folder}/{MANIFEST}") if found else b""
        try:
            self.manifest = msgspec.json.decode(content, type=ShardManifest)
        except ValueError:
            raise UsageError(f"{folder} is not a folder that `reviewpulse prepare` has finished.") from None

    def read(self, file: str, columns: Sequence[str] | None = None) -> Any:
        """A shard or the vocabulary, as an Arrow table."""
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        with open_file(f"{self.folder}/{file}") as stream:
            try:
                return ParquetFile(stream).read(columns, use_threads=False)
            except pa.ArrowException:
                raise UsageError(f"{self.folder}/{file} is damaged. Run `prepare` again.") from None


def is_prepared(path: str) -> bool:
    """Whether `prepare` has written to this folder, even if it didn't finish."""
    if not is_remote(path):
        return Path(path, VOCABULARY).is_file()
    with filesystem(absolute(path)) as files:
        return bool(files.isfile(f"{absolute(path)}/{VOCABULARY}"))


def split_paths(paths: Sequence[str], split: Split) -> list[str]:
    """The paths, with each prepared folder replaced by its shards of that split, for the file reader."""
    found = []
    for path in paths:
        if is_prepared(path):
            prepared = Prepared(path)
            found += [f"{prepared.folder}/{shard.file}" for shard in getattr(prepared.manifest, split)]
        else:
            found.append(path)
    return found


def read_split(paths: Sequence[str], split: Split, options: ReadOptions) -> Iterator[Review | BadRow]:
    """Like `read_reviews`, but also from S3. A prepared folder stands for its shards of `split`."""
    paths = split_paths(paths, split)
    if not any(map(is_remote, paths)):
        yield from read_reviews(paths, options)
        return
    for file in find_inputs(paths):
        with file.local_copy() as path:
            yield from read_reviews([path], options)
