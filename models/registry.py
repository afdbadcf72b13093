"""A folder or S3 prefix of bundles, and a pointer to the current one.

    bundles/VERSION/     a bundle's files and its reports; the manifest is written last
    pointers/NUMBER.json the greatest is in force

A version is a checksum of the checksums of its files, so a bundle can't change unnoticed. A pointer is never
rewritten: moving it means creating the next number, which only one writer can do. Nothing is locked, so
nothing is left to clean up after a crash.
"""

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from models.bundle import bundle_files, find_bundle, read_bundle
from models.loading import is_registry, load_bundle, warmed_up
from models.manifest import MANIFEST
from models.pipeline import Pipeline
from reviewpulse.errors import UsageError
from reviewpulse.storage import absolute, filesystem, is_remote, write_whole

log = logging.getLogger(__name__)

# What a registry serves until its first promotion.
DEFAULT = "fast"
VERSION = re.compile(r"[0-9a-f]{12}")
_POINTER = re.compile(r"\d{8}\.json")


class MovedError(UsageError):
    """Someone else moved the pointer first."""


class Pointer(msgspec.Struct, frozen=True):
    """`earlier` is where rollbacks lead, the next one first. Number 0 is a new registry's, and not stored."""

    number: int
    version: str
    earlier: tuple[str, ...] = ()
    rolled_back: tuple[str, ...] = ()
    time: datetime | None = None
    note: str = ""


class Listed(msgspec.Struct):
    version: str
    state: Literal["current", "earlier", "rolled back", "candidate"]
    added: datetime | None
    path: str
    reports: list[str]


class Registry:
    def __init__(self, location: str) -> None:
        """A local folder need not exist yet."""
        self.location = absolute(location)
        self.is_remote = is_remote(self.location)
        if not is_registry(self.location) and Path(self.location).exists():
            raise UsageError(f"{location} is not a registry. Give a registry, or a new or empty folder.")

    def pointer(self, *, warn: bool = False) -> Pointer:
        names = [name for name in self._list("pointers") if _POINTER.fullmatch(name)]
        if not names:
            if warn:
                log.warning("Nothing has been promoted in %s, so the model is '%s'.", self.location, DEFAULT)
            return Pointer(0, _default_version())
        path = f"{self.location}/pointers/{max(names)}"
        with filesystem(path) as files:
            content = files.cat_file(path)
        try:
            pointer = msgspec.json.decode(content, type=Pointer)
        except ValueError as error:
            raise UsageError(f"{path} is damaged ({error}). Delete it to return to the one before.") from None
        return msgspec.structs.replace(pointer, number=int(max(names).removesuffix(".json")))

    def current(self) -> str:
        return self.pointer(warn=True).version

    def holds(self, version: str) -> bool:
        return bool(VERSION.fullmatch(version)) and MANIFEST in self._list(f"bundles/{version}")

    def bundles(self) -> list[Listed]:
        """The newest first."""
        pointer, found = self.pointer(), []
        for version in filter(VERSION.fullmatch, self._list("bundles")):
            if MANIFEST in (names := self._list(f"bundles/{version}")):
                details, path = names[MANIFEST], self._path(version)
                added = details.get("LastModified") or datetime.fromtimestamp(details["mtime"], UTC)
                reports = sorted(f"{path}/{name}" for name in names if name.startswith("evaluation"))
                found.append(Listed(version, _state(version, pointer), added.astimezone(UTC), path, reports))
        found.sort(key=lambda listed: listed.added or 0, reverse=True)
        if not pointer.number and not self.holds(pointer.version):
            found.append(Listed(pointer.version, "current", None, DEFAULT, []))
        return found

    def load(self, version: str) -> Pipeline:
        """The model, verified and tried out. Raises UsageError if it is missing, corrupt or incompatible."""
        with self._local(version) as folder:
            return _tried(folder, version)

    def fetch(self, version: str, folder: Path) -> Path:
        """Copy a bundle and its reports into a local folder, and verify the copy."""
        self._copy(version, folder)
        _tried(folder, version)
        return folder

    def add(self, bundle: str, reports: Mapping[str, bytes] | None = None) -> str:
        """Store a bundle's folder or a shipped model, with `reports` by file name. Returns its version.

        A version that is there already stays as it is, unless it is damaged. Its reports are replaced.
        """
        version, contents = _tried(find_bundle(bundle)).version, dict(reports or {})
        if not self._is_sound(version):
            contents = {name: path.read_bytes() for name, path in bundle_files(bundle).items()} | contents
        for name in sorted(contents, key=lambda name: name == MANIFEST):
            write_whole(f"{self._path(version)}/{name}", contents[name])
        return version

    def promote(self, version: str, *, expected: str | None = None, note: str = "") -> Pointer:
        """Make a stored version current. Raises MovedError if the current one is not `expected`."""
        if not self.holds(version) and version == _default_version():
            self.add(DEFAULT)
        self.load(version)
        while True:
            old = self.pointer()
            if old.number and old.version == version:
                return old
            if expected not in (None, old.version):
                raise MovedError(f"The current model is {old.version}, not {expected}, so it stays.")
            if not old.number:
                # A rollback must find it even after an upgrade has replaced the shipped weights.
                self.add(DEFAULT)
            earlier = tuple(other for other in (old.version, *old.earlier) if other != version)
            rolled_back = tuple(other for other in old.rolled_back if other != version)
            if self._move(new := Pointer(old.number + 1, version, earlier, rolled_back, _now(), note)):
                return new

    def rollback(self, *, note: str = "") -> Pointer:
        """Return to the model before the current one. Each rollback goes one further back."""
        old = self.pointer()
        if not old.earlier:
            raise UsageError(f"{self.location} has no model before {old.version} to go back to.")
        version, *earlier = old.earlier
        self.load(version)
        new = Pointer(old.number + 1, version, tuple(earlier), (old.version, *old.rolled_back), _now(), note)
        # No second try: two people who undo the same model must not go back two.
        if not self._move(new):
            raise MovedError("Someone else changed the current model just now, so nothing was rolled back.")
        return new

    def _move(self, pointer: Pointer) -> bool:
        path = f"{self.location}/pointers/{pointer.number:08}.json"
        return write_whole(path, msgspec.json.encode(pointer) + b"\n", replace=False)

    def _path(self, version: str) -> str:
        return f"{self.location}/bundles/{version}"

    def _list(self, folder: str) -> dict[str, dict[str, Any]]:
        with filesystem(self.location) as files:
            with suppress(FileNotFoundError):
                listing = files.ls(f"{self.location}/{folder}", detail=True)
                return {details["name"].rpartition("/")[2]: details for details in listing}
            if self.is_remote:
                # S3 has no empty folders, but a missing bucket must not pass for a new registry.
                bucket, prefix, _ = files.split_path(f"{self.location}/{folder}")
                files.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/", MaxKeys=1)
        return {}

    def _is_sound(self, version: str) -> bool:
        with suppress(UsageError):
            return self.holds(version) and bool(self.load(version))
        return False

    @contextmanager
    def _local(self, version: str) -> Iterator[Path]:
        if not self.holds(version):
            if version != _default_version():
                raise UsageError(f"{self.location} holds no model {version}.")
            yield find_bundle(DEFAULT)
        elif self.is_remote:
            with tempfile.TemporaryDirectory() as folder:
                self._copy(version, Path(folder))
                yield Path(folder)
        else:
            yield Path(self._path(version))

    def _copy(self, version: str, folder: Path) -> None:
        source = self._path(version)
        if not self.holds(version):
            with self._local(version) as shipped:
                source = str(shipped)
        folder.mkdir(parents=True, exist_ok=True)
        with filesystem(source) as files:
            for details in files.ls(source, detail=True):
                if details["type"] == "file" and (name := details["name"].rpartition("/")[2]):
                    (folder / name).write_bytes(files.cat_file(f"{source}/{name}"))


def _tried(folder: Path, version: str | None = None) -> Pipeline:
    model = load_bundle(str(folder.absolute()))
    if version not in (None, model.version):
        raise UsageError(f"Can't use the model {version}: its manifest has been changed.")
    return warmed_up(model)


@cache
def _default_version() -> str:
    return read_bundle(DEFAULT)[0]


def _state(version: str, pointer: Pointer) -> Literal["current", "earlier", "rolled back", "candidate"]:
    if version == pointer.version:
        return "current"
    if version in pointer.rolled_back:
        return "rolled back"
    return "earlier" if version in pointer.earlier else "candidate"


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
