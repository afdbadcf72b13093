"""A bundle on disk: a manifest, and one file of plain tensors for each part. Nothing here unpickles."""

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
from models.manifest import FORMAT, MANIFEST, ROLES, Entry, Manifest, Part
from reviewpulse.errors import UsageError

SHIPPED = Path(__file__).parent / "shipped"


def find_bundle(spec: str) -> Path:
    """The folder of a shipped model's name or of a path. `./fast` is a path."""
    names = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))
    folder = SHIPPED / spec if spec in names else Path(spec).expanduser()
    if not (folder / MANIFEST).is_file():
        raise UsageError(
            f"The model '{spec}' is neither a shipped model ({', '.join(names)}) nor a bundle's folder."
        )
    return folder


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
        return _version(entries), {role: _read_part(folder, role, entries[role]) for role in ROLES}
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise UsageError(f"Can't use the model in {folder}: {error}.") from None


def _read_part(folder: Path, role: str, entry: Entry) -> Part:
    path = folder / f"{role}.safetensors"
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise ValueError(f"{path.name} doesn't match its checksum")
    return Part(entry.kind, safetensors.numpy.load(content), entry.labels, entry.options, entry.training)


def _version(entries: Mapping[str, Entry]) -> str:
    """Covers all that decides a score, and nothing else."""
    content = {role: (e.kind, e.labels, e.options, e.sha256) for role, e in entries.items()}
    return hashlib.sha256(msgspec.json.encode([FORMAT, content], order="sorted")).hexdigest()[:12]


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a bundle. Call it before a long training run."""
    ours = {MANIFEST, "README.md", *(f"{role}.safetensors" for role in ROLES)}
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and a bundle is a folder.")
    names = {path.name for path in folder.glob("*")}
    if names and not (MANIFEST in names and names <= ours):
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
        for path in sorted(Path(staging).iterdir(), key=lambda path: path.name == MANIFEST):
            shutil.move(path, folder / path.name)
    return manifest.version


def _write_part(folder: Path, role: str, part: Part) -> Entry:
    tensors: dict[str, NDArray[Any]] = {k: np.ascontiguousarray(v) for k, v in part.tensors.items()}
    content = safetensors.numpy.save(tensors)
    (folder / f"{role}.safetensors").write_bytes(content)
    return Entry(part.kind, hashlib.sha256(content).hexdigest(), part.labels, part.options, part.training)
