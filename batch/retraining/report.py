"""What a run says of itself, and what it leaves in the registry for the next one."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from models.registry import Registry
from reviewpulse.archive import Manifest
from reviewpulse.storage import filesystem, write_whole

Outcome = Literal["promoted", "inconclusive", "worse", "too_little_data", "busy", "failed"]
WORSE_STATUS = 4


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}"


class Report(msgspec.Struct):
    """Filled in as the run goes. What it didn't get to is None."""

    outcome: Outcome = "failed"
    reason: str = "It stopped on an unexpected error."
    run: str = msgspec.field(default_factory=_new_name)
    serving: str | None = None
    promoted: str | None = None
    archive: dict[str, int] | None = None
    prepared: dict[str, int] | None = None
    gate: dict[str, Any] | None = None
    rescore: dict[str, Any] | None = None
    seconds: dict[str, float] = {}

    def end(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason

    @property
    def status(self) -> int:
        if self.outcome == "failed" or (self.rescore or {}).get("outcome") == "failed":
            return 1
        return WORSE_STATUS if self.outcome == "worse" else 0

    def save(self, registry: Registry) -> None:
        write_whole(f"{registry.location}/retraining/runs/{self.run}.json", as_json(self))


def as_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


class _Attempt(msgspec.Struct):
    archive: str
    labels_seen: int
    models: list[str]


def note_attempt(registry: Registry, manifest: Manifest, report: Report) -> None:
    models = [version for version in (report.serving, report.promoted) if version]
    write_whole(_attempt_path(registry), as_json(_Attempt(manifest.id, manifest.labels_seen, models)))


def new_labels(registry: Registry, manifest: Manifest, serving: str) -> int:
    """Labelled records since the last candidate was judged. To a model from elsewhere, all are new."""
    with filesystem(registry.location) as files, suppress(FileNotFoundError, ValueError):
        last = msgspec.json.decode(files.cat_file(_attempt_path(registry)), type=_Attempt)
        if last.archive == manifest.id and serving in last.models:
            return max(0, manifest.labels_seen - last.labels_seen)
    return manifest.labels_seen


def _attempt_path(registry: Registry) -> str:
    return f"{registry.location}/retraining/last-attempt.json"
