"""A bundle on disk: a manifest, and each part's plain tensors and other files. Nothing here unpickles."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from models.card import write_card
from models.manifest import FORMAT, MANIFEST, PART_FILES, ROLES, Entry, Manifest, Part
from reviewpulse.errors import UsageError

SHIPPED = Path(__file__).parent / "shipped"
_FILES = {
    MANIFEST,
    "README.md",
    *(f"{role}.{ending}" for role in ROLES for ending in ("safetensors", *PART_FILES)),
}


def find_bundle(spec: str) -> Path:
    """The folder of a shipped model's name or of a path. `./fast` is a path."""
    names = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))
    folder = SHIPPED / spec if spec in names else Path(spec).expanduser()
    if not (folder / MANIFEST).is_file():
        raise UsageError(
            f"The model '{spec}' is neither a shipped model ({', '.join(names)}) nor a bundle's folder."
        )
    return folder


def bundle_files(spec: str) -> dict[str, Path]:
    """A bundle's files by name. A shipped model doesn't repeat those that it has in common with `fast`."""
    folder = find_bundle(spec)
    places = [SHIPPED / "fast", folder] if folder.resolve().parent == SHIPPED.resolve() else [folder]
    return {path.name: path for place in places for path in sorted(place.iterdir()) if path.is_file()}


def read_bundle(spec: str) -> tuple[str, dict[str, Part]]:
    """A bundle's version, and its parts by role, with every checksum verified."""
    folder = find_bundle(spec)
    try:
        document = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, Any])
        if document.get("format") != FORMAT:
            raise ValueError(f"its format is {document.get('format')!r}, and this release reads {FORMAT}")
        entries = msgspec.convert(document, Manifest).parts
        if set(entries) != set(ROLES):
            raise ValueError(f"its parts must be {', '.join(ROLES)}")
        paths = bundle_files(spec)
        return _version(entries), {role: _read_part(paths, role, entries[role]) for role in ROLES}
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise UsageError(f"Can't use the model in {folder}: {error}.") from None


def _read_part(paths: Mapping[str, Path], role: str, entry: Entry) -> Part:
    def read(ending: str, checksum: str) -> bytes:
        if (name := f"{role}.{ending}") not in paths:
            raise ValueError(f"{name} is missing")
        content = paths[name].read_bytes()
        if hashlib.sha256(content).hexdigest() != checksum:
            raise ValueError(f"{name} doesn't match its checksum")
        return content

    tensors = safetensors.numpy.load(read("safetensors", entry.sha256))
    files = {name: read(name, checksum) for name, checksum in entry.files.items()}
    return Part(entry.kind, tensors, entry.labels, entry.options, entry.training, files)


def _version(entries: Mapping[str, Entry]) -> str:
    """Covers all that decides a score, and nothing else."""
    content = {
        role: (e.kind, e.labels, e.options, e.sha256, *sorted(e.files.items())) for role, e in entries.items()
    }
    return hashlib.sha256(msgspec.json.encode([FORMAT, content], order="sorted")).hexdigest()[:12]


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a bundle. Call it before a long training run."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and a bundle is a folder.")
    names = {path.name for path in folder.glob("*")}
    if names and not (MANIFEST in names and names <= _FILES):
        raise UsageError(f"{folder} holds files that are no part of a bundle. Give a new or empty folder.")


def write_bundle(folder: Path, parts: Mapping[str, Part], base: str = "fast") -> str:
    """Save `parts` by role, the missing roles taken from `base`. Returns the bundle's version."""
    check_destination(folder)
    if not set(parts) >= set(ROLES):
        parts = read_bundle(base)[1] | dict(parts)
    folder.mkdir(parents=True, exist_ok=True)
    # Everything is written first and the manifest moved last, so a failure leaves what was there.
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        entries = {role: _write_part(Path(staging), role, parts[role]) for role in ROLES}
        manifest = Manifest(FORMAT, _version(entries), entries)
        write_card(Path(staging, "README.md"), manifest)
        Path(staging, MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        written = sorted((path.name for path in Path(staging).iterdir()), key=lambda name: name == MANIFEST)
        for name in written:
            shutil.move(Path(staging, name), folder / name)
    for name in _FILES.difference(written):
        (folder / name).unlink(missing_ok=True)
    return manifest.version


def _write_part(folder: Path, role: str, part: Part) -> Entry:
    tensors: dict[str, NDArray[Any]] = {k: np.ascontiguousarray(v) for k, v in part.tensors.items()}
    checksums = {}
    for ending, content in ({"safetensors": safetensors.numpy.save(tensors)} | part.files).items():
        (folder / f"{role}.{ending}").write_bytes(content)
        checksums[ending] = hashlib.sha256(content).hexdigest()
    return Entry(part.kind, checksums.pop("safetensors"), part.labels, part.options, part.training, checksums)
