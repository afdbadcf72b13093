"""The input files and output folders of batch jobs, on local disk or S3."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from glob import escape
from pathlib import Path, PurePosixPath

from reviewpulse.errors import UsageError
from reviewpulse.files.sources import find_sources
from reviewpulse.storage import absolute, filesystem, is_remote

_MARKER = "_reviewpulse"
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")


@dataclass(frozen=True)
class Input:
    path: str
    size: int

    @property
    def unpacked_size(self) -> int:
        """A guess, good enough to size the work by."""
        return self.size * (3 if self.path.lower().endswith((".gz", ".parquet", ".xlsx")) else 1)

    @contextmanager
    def local_copy(self) -> Iterator[str]:
        """The reader goes through a file more than once, so an object on S3 is fetched first."""
        if not is_remote(self.path):
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = str(Path(folder, PurePosixPath(self.path).name))
            with filesystem(self.path) as files:
                files.get_file(self.path, copy)
            yield copy


def find_inputs(paths: Sequence[str]) -> list[Input]:
    """Each file, and the review files in each folder or under each S3 prefix, in order."""
    inputs = []
    for path in paths:
        if is_remote(located := absolute(path)):
            inputs += _objects(located)
            continue
        for source in find_sources([path.removeprefix("file://")]):
            if source.is_pipe:
                raise UsageError(f"Spark can't read a pipe, as {source.name} is. Save it to a file first.")
            # Not `absolute`: a link's own name tells the format, and its target's may not.
            inputs.append(Input(str(Path(source.name).absolute()), Path(source.name).stat().st_size))
    return inputs


def _objects(url: str) -> list[Input]:
    with filesystem(url) as files:
        listing = files.glob(url, detail=True) if "*" in url else files.find(url, detail=True)
    found = []
    for key, details in sorted(listing.items()):
        inner = f"s3://{key}".removeprefix(url)
        hidden = any(part.startswith((".", "_")) for part in inner.split("/"))
        if not inner or (not hidden and inner.lower().removesuffix(".gz").endswith(_TABLES)):
            found.append(Input(f"s3://{key}", details["size"]))
    if not found:
        raise UsageError(f"{url} is neither a file nor a prefix with files that end in {', '.join(_TABLES)}.")
    return found


def check_output(folder: str, job: str, inputs: Sequence[Input]) -> None:
    """Refuse a folder that holds anything but an earlier run of the same job."""
    if any(f"{absolute(file.path)}/".startswith(f"{folder}/") for file in inputs):
        raise UsageError(f"{folder} holds some of the input. Give another folder to --out.")
    with filesystem(folder) as files:
        if files.isfile(folder):
            raise UsageError(f"{folder} is a file. Give a folder to --out.")
        marker, in_use = f"{folder}/{_MARKER}", files.exists(folder) and files.ls(folder)
        if in_use and not (files.exists(marker) and files.cat_file(marker) == job.encode()):
            raise UsageError(f"{folder} holds files that `{job}` didn't write. Give a new or empty folder.")


def clear_output(folder: str, job: str, names: Sequence[str]) -> None:
    """Mark a checked folder as this job's, and remove the files that match `names`, in that order."""
    with filesystem(folder) as files:
        files.pipe_file(f"{folder}/{_MARKER}", job.encode())
        for name in names:
            for path in files.glob(f"{escape(folder)}/{name}"):
                files.rm_file(path)


def check_shared(folder: str, names: Sequence[str]) -> None:
    """Refuse to call a job done if its executors wrote these files to disks of their own."""
    with filesystem(folder) as files:
        if not all(files.exists(f"{folder}/{name}") for name in names):
            raise UsageError(
                f"The executors don't share {folder} with this machine. Use S3 or a shared disk."
            )
