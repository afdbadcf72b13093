"""One run of `retrain`. Any step may be killed: each changes what others see by creating one file."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from pyspark import SparkContext

from batch.retraining.archiving import ArchiveWriter, BusyError, writing
from batch.retraining.report import Report, as_json, new_labels, note_attempt
from batch.retraining.rescoring import rescore
from batch.retraining.reviews import Labelled, prepare_newest
from batch.spark.prepare import NothingToLearnError
from batch.tables import chunks
from models.bundle import write_bundle
from models.loading import is_registry
from models.pipeline import Pipeline
from models.registry import DEFAULT, MovedError, Registry
from reviewpulse.archive import Archive
from reviewpulse.errors import ReviewPulseError, UsageError
from reviewpulse.settings import Settings
from reviewpulse.storage import absolute

if TYPE_CHECKING:
    from batch.retraining.trial import Trial

RETRAINED_KINDS = ("ngram-network", "encoder-cascade")

StartSpark = Callable[[], AbstractContextManager[SparkContext]]


@dataclass(frozen=True)
class Options:
    registry: str
    archive: str
    min_new: int
    max_reviews: int
    rescore: bool


def run(settings: Settings, options: Options, start_spark: StartSpark, report: Report) -> None:
    """Whatever happens is put in `report`, and a copy is kept in the registry."""
    registry = None
    try:
        archive = Archive(options.archive)
        outer, inner = sorted(f"{place}/" for place in (archive.location, absolute(options.registry)))
        if inner.startswith(outer):
            raise UsageError("The registry and the archive need a folder each, and not one inside the other.")
        registry = Registry(options.registry)
        _Run(settings, options, registry, archive, report).run(start_spark)
    except (ReviewPulseError, OSError) as error:
        if report.promoted:
            report.rescore = {"outcome": "failed", "reason": str(error)}
        else:
            report.end("busy" if isinstance(error, BusyError | MovedError) else "failed", str(error))
    finally:
        if registry:
            with suppress(ReviewPulseError, OSError):
                report.save(registry)


@dataclass(frozen=True)
class _Run:
    settings: Settings
    options: Options
    registry: Registry
    archive: Archive
    report: Report

    def run(self, start_spark: StartSpark) -> None:
        with writing(self.archive) as writer:
            # Spark is started only if there is work for it, and stopped before training.
            with ExitStack() as stack:
                found = self._gather(writer, cache(lambda: stack.enter_context(start_spark())))
            if found:
                self._train(*found)
            if self.report.gate:
                note_attempt(self.registry, writer.manifest, self.report)
            # Every run does this, and so finishes a rescore that was killed, or follows a rollback.
            if self.options.rescore and self.registry.pointer().number:
                with self._timed("rescore"):
                    self.report.rescore = rescore(
                        self.settings, self.registry.location, self.archive.location
                    )

    def _gather(
        self, writer: ArchiveWriter, spark: Callable[[], SparkContext]
    ) -> tuple[Pipeline, Labelled] | None:
        # First, so that history is kept even while something else is wrong.
        with self._timed("archive"):
            read = writer.catch_up(self.settings, spark)
        manifest, serving = writer.manifest, self._serving()
        new = min(
            new_labels(self.registry, manifest, serving.version), sum(f.labelled for f in manifest.files)
        )
        self.report.archive = {
            "records_read": read,
            "reviews": manifest.reviews,
            "new_labels": new,
            "refused": manifest.refused,
            "lost": manifest.lost,
        }
        if new < self.options.min_new:
            reason = (
                f"{new:,} new reviews have a rating or a category, and it takes {self.options.min_new:,}."
            )
            self.report.end("too_little_data", reason)
            return None
        if (kind := serving.parts["sentiment"].kind) not in RETRAINED_KINDS:
            raise UsageError(
                f"The serving model's sentiment is of the kind '{kind}', which can't be retrained. "
                "Promote `fast`, `accurate`, or a model made by `train fast`."
            )
        try:
            with self._timed("prepare"), writer.workspace() as folder:
                labelled = prepare_newest(spark(), self.archive, manifest, self.options.max_reviews, folder)
        except NothingToLearnError:
            self.report.end("too_little_data", "The labelled reviews have no words to learn from.")
            return None
        self.report.prepared = labelled.rows
        return serving, labelled

    def _serving(self) -> Pipeline:
        registry, named = self.registry, self.settings.model
        is_bundle = not is_registry(named) and absolute(named) != registry.location
        if is_bundle and named != DEFAULT and not (pointer := registry.pointer()).number:
            registry.promote(registry.add(named), expected=pointer.version, note="first model")
        serving = registry.load(registry.pointer().version)
        self.report.serving = serving.version
        return serving

    def _train(self, serving: Pipeline, labelled: Labelled) -> None:
        from batch.retraining.trial import NEEDED, try_candidate

        with self._timed("train"):
            trial = try_candidate(serving, labelled.train, labelled.test)
        report, decisions = self.report, trial.decisions
        report.gate = msgspec.to_builtins(decisions)
        reason = " ".join(f"{role.capitalize()}: {own.reason}." for role, own in decisions.items())
        if not decisions:
            report.end("too_little_data", NEEDED)
        # Stars that are wrong cast doubt on the whole feed, so they hold back new topics too.
        elif (decisions.get("sentiment") or decisions["topic"]).verdict == "worse":
            report.end("worse", reason)
        elif not trial.parts:
            report.end("inconclusive", reason)
        else:
            with self._timed("promote"):
                self._promote(serving, trial, labelled, reason)

    def _promote(self, serving: Pipeline, trial: "Trial", labelled: Labelled, reason: str) -> None:
        from batch.evaluation import measure, page

        report, registry, parts = self.report, self.registry, {**serving.parts, **trial.parts}
        with tempfile.TemporaryDirectory() as folder:
            version = write_bundle(Path(folder), parts)
            if version in registry.pointer().rolled_back:
                report.end("inconclusive", f"The candidate is {version}, which was rolled back.")
                return
            evaluation = measure.evaluate(Pipeline(version, parts), chunks(labelled.test))
            against = {"run": report.run, "replaces": serving.version, "gate": report.gate}
            reports = {
                "evaluation.json": as_json(evaluation | against),
                "evaluation.html": page.render(evaluation).encode(),
            }
            registry.add(folder, reports)
        note = f"retrain {report.run}"
        if registry.promote(version, expected=serving.version, note=note).note != note:
            raise BusyError(f"Another run has just promoted {version}.")
        report.promoted = version
        report.end("promoted", reason)

    @contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.report.seconds[step] = round(time.monotonic() - started, 1)
