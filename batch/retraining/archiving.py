"""Bringing the archive up to the end of the topic, in rounds that are each committed whole."""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from math import ceil
from pathlib import Path

import msgspec
from msgspec.structs import replace
from pyspark import SparkContext

from batch.retraining.merge import merge
from batch.retraining.topic import Extent, Spans, look_at, read_spans
from reviewpulse.archive import FORMAT, Archive, Manifest
from reviewpulse.errors import ReviewPulseError, StaleError, UsageError
from reviewpulse.files.tally import say
from reviewpulse.local.locks import lock
from reviewpulse.settings import Settings
from reviewpulse.storage import filesystem, is_remote, write_whole

# The driver holds a round's keys, and a killed run loses at most a round's work.
ROUND_RECORDS = 5_000_000
_RUN_FOLDER = re.compile(r"\d{8}-[0-9a-f]{12}")
_LOCK = ".lock"
_OVERTAKEN = "Another run has just changed {}."


class BusyError(ReviewPulseError):
    """Another run is doing the same work."""


@contextmanager
def writing(archive: Archive) -> Iterator["ArchiveWriter"]:
    """Commits are safe without a lock. On a disk there is one, which spares a second run the work."""
    # A new volume holds lost+found.
    if set(archive.names_in("")) - {"lost+found", "manifests", _LOCK} and not archive.manifest():
        raise UsageError(f"{archive.location} is not an archive. Give a new or empty folder.")
    held = nullcontext() if is_remote(archive.location) else lock(Path(archive.location, _LOCK))
    if held is None:
        raise BusyError(f"Another run is using {archive.location}.")
    with held:
        writer = ArchiveWriter(archive)
        try:
            yield writer
        except Exception:
            # Whatever failed, the likely cause is that the other run removed its files.
            if (latest := archive.manifest()) and latest.generation > writer.manifest.generation:
                raise BusyError(_OVERTAKEN.format(archive.location)) from None
            raise


class ArchiveWriter:
    """`manifest` is the last that this writer found or committed."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._run = uuid.uuid4().hex[:12]
        if not (manifest := archive.manifest()):
            self._commit(manifest := Manifest(FORMAT, self._run))
        self.manifest = manifest

    def catch_up(self, settings: Settings, spark: Callable[[], SparkContext]) -> int:
        """Returns how many records were read. Spark is asked for only if there are any."""
        extent, before = look_at(settings), self.manifest
        unread, read = self._unread(extent, settings), 0
        try:
            while unread:
                share = min(1, ROUND_RECORDS / sum(map(len, unread.values())))
                spans = {p: span[: ceil(len(span) * share)] for p, span in unread.items()}
                read += self._round(settings, spark(), extent, spans)
                unread = {p: rest for p, span in unread.items() if (rest := span[len(spans[p]) :])}
                say(f"Archived {read:,} records; {self.manifest.reviews:,} reviews are in the archive.")
        finally:
            self._sweep()
        if lost := self.manifest.lost - before.lost:
            say(f"Up to {lost:,} records expired before they were archived. Run `retrain` more often.")
        if refused := self.manifest.refused - before.refused:
            say(f"{refused:,} records are not reviews, and were left out. See: reviewpulse dead-letters")
        return read

    def _unread(self, extent: Extent, settings: Settings) -> Spans:
        """The positions that this moves are committed with the first round."""
        positions, lost = dict(self.manifest.positions), 0
        for partition, span in extent.spans.items():
            position = positions.get(field := extent.field(partition), 0)
            lost += max(0, span.start - position)
            # Past the end, Kafka has lost records and will reuse their offsets.
            again = position > span.stop or settings.fields != self.manifest.fields
            positions[field] = span.start if again else max(position, span.start)
        self.manifest = replace(
            self.manifest, positions=positions, fields=settings.fields, lost=self.manifest.lost + lost
        )
        spans = {p: range(positions[extent.field(p)], span.stop) for p, span in extent.spans.items()}
        if lost and not any(spans.values()):
            self._commit(replace(self.manifest, generation=self.manifest.generation + 1))
        return {partition: span for partition, span in spans.items() if span}

    def _round(self, settings: Settings, context: SparkContext, extent: Extent, spans: Spans) -> int:
        old = self.manifest
        folder = f"reviews/{old.generation + 1:08}-{self._run}"
        merged = merge(
            read_spans(context, settings, spans, extent.far_dated), self.archive, old.files, folder
        )
        if (after := look_at(settings)).id != extent.id:
            raise StaleError(f"The topic '{extent.name}' was made anew while it was read. Run this again.")
        expired = sum(len(range(s.start, min(s.stop, after.spans[p].start))) for p, s in spans.items())
        self._commit(
            replace(
                old,
                generation=old.generation + 1,
                positions=old.positions | {extent.field(p): span.stop for p, span in spans.items()},
                labels_seen=old.labels_seen + merged.counts["labelled"],
                refused=old.refused + merged.counts["refused"],
                lost=old.lost + expired,
                files=merged.files,
            )
        )
        self._sweep()
        return merged.counts["records"] + merged.counts["refused"]

    def _commit(self, manifest: Manifest) -> None:
        path = self.archive.manifest_path(manifest.generation)
        # A run that stood still for long can create a generation that was swept away meanwhile.
        if not write_whole(path, msgspec.json.encode(manifest), replace=False) or (
            self.archive.manifest() != manifest
        ):
            raise BusyError(_OVERTAKEN.format(self.archive.location))
        self.manifest = manifest

    @contextmanager
    def workspace(self) -> Iterator[str]:
        """A folder that executors can reach. If this run is killed, the next commit's sweep removes it."""
        folder = f"work/{self.manifest.generation:08}-{self._run}"
        try:
            yield f"{self.archive.location}/{folder}"
        finally:
            self._remove(folder)

    def _sweep(self) -> None:
        """Remove all that can hold a deleted review's text. What a later commit may list stays."""
        latest = self.archive.manifest() or self.manifest
        listed, now = {file.name for file in latest.files}, f"{latest.generation:08}"
        folders = {name.rpartition("/")[0] for name in listed}
        for run in filter(_RUN_FOLDER.fullmatch, self.archive.names_in("reviews")):
            if (folder := f"reviews/{run}") in folders:
                for name in {f"{folder}/{name}" for name in self.archive.names_in(folder)} - listed:
                    self._remove(name)
            elif run[:8] <= now:
                self._remove(folder)
        for folder in "work", "manifests":
            for name in self.archive.names_in(folder):
                if name[:8].isdigit() and name[:8] < now:
                    self._remove(f"{folder}/{name}")

    def _remove(self, name: str) -> None:
        path = f"{self.archive.location}/{name}"
        with filesystem(path) as files, suppress(FileNotFoundError):
            if not is_remote(path) and files.isdir(path):
                files.rm(path, recursive=True)
                return
            # On S3 `rm` would take the path for a pattern.
            for found in files.find(path):
                files.rm_file(found)
