"""Paths on local disk or S3, treated alike."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from reviewpulse.errors import ServiceError, UsageError, require_extra


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(path: str) -> str:
    """The path as another process or machine would have to name it."""
    if not is_remote(path := path.removeprefix("file://")):
        return str(Path(path).expanduser().resolve())
    scheme, _, rest = path.partition("://")
    if scheme not in ("s3", "s3a") or not rest.strip("/"):
        raise UsageError(f"{path} is neither a local path nor s3://BUCKET/KEY.")
    require_extra("s3", "s3fs")
    return f"s3://{rest.rstrip('/')}"


@contextmanager
def filesystem(path: str) -> Iterator[Any]:
    """The fsspec filesystem of an `absolute` path. What S3's client raises becomes a sentence."""
    if not is_remote(path):
        yield fsspec.filesystem("file", auto_mkdir=True)
        return
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        # Other processes write where this one has listed, so a listing can't be kept.
        yield fsspec.filesystem("s3", use_listings_cache=False)
    except (BotoCoreError, ClientError, OSError) as error:
        raise ServiceError(f"Can't use {path}: {str(error).rstrip('.')}.") from None


@contextmanager
def open_file(path: str, mode: str = "rb") -> Iterator[Any]:
    with filesystem(path) as files, files.open(path, mode) as file:
        yield file


def write_whole(path: str, content: bytes, *, replace: bool = True) -> bool:
    """Write a file that nobody can see in part, even after a crash.

    Without `replace`, only one of several writers succeeds, and the others get False.
    """
    with filesystem(path) as files:
        try:
            if is_remote(path):
                files.pipe_file(path, content, mode="overwrite" if replace else "create")
            else:
                _write_local(Path(path), content, replace)
        except FileExistsError:
            return False
    return True


def _write_local(path: Path, content: bytes, replace: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
