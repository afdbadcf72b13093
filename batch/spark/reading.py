"""Review files to Arrow tables on the executors, by the reader that every other command uses."""

import dataclasses
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from pyspark import RDD, SparkContext

from batch.spark.exchange import Notes
from batch.storage import Input
from batch.tables import Table, review_tables
from reviewpulse.errors import UsageError
from reviewpulse.files import BadRow, ReadOptions, read_reviews
from reviewpulse.files.tally import counted, say
from reviewpulse.review import Review
from reviewpulse.storage import open_file

# A task holds one partition in memory, and needs several times this.
PARTITION_BYTES = 48_000_000
# A row's `position` is its file's number, and in these low bits its number among the file's reviews.
ROW_BITS = 40
_ROWS_SHOWN = 10


def partitions_for(inputs: Sequence[Input], size: int = PARTITION_BYTES) -> int:
    return max(1, ceil(sum(file.unpacked_size for file in inputs) / size))


@dataclass
class _FileReport:
    layout: str = ""
    accepted: int = 0
    rejected: int = 0
    examples: list[str] = field(default_factory=list)


class Reading:
    """Reads `inputs` as `tables`, and keeps the rows that aren't reviews in the folder `rejected`."""

    def __init__(
        self, context: SparkContext, inputs: Sequence[Input], options: ReadOptions, rejected: str
    ) -> None:
        self._rejected = rejected
        self._notes = notes = Notes(context)
        # Small files share a task: starting one costs more than reading them.
        tasks = min(len(inputs), max(partitions_for(inputs) * 4, context.defaultParallelism))
        self.tables: RDD[Table] = context.parallelize(list(enumerate(inputs)), tasks).flatMap(
            lambda numbered: _read(*numbered, options, rejected, notes)
        )

    def report(self) -> tuple[int, int]:
        """After a job has run: show what was read, and return the numbers of rows accepted and rejected."""
        reports: list[_FileReport] = self._notes.collect()
        for layout in {
            r.layout.rpartition(": ")[2]: r.layout for r in reversed(reports) if r.layout
        }.values():
            say(layout)
        for example in [example for report in reports for example in report.examples][:_ROWS_SHOWN]:
            say(example)
        accepted, rejected = sum(r.accepted for r in reports), sum(r.rejected for r in reports)
        if rejected:
            say(f"Refused {rejected:,} of {counted(accepted + rejected, 'row')}, kept in {self._rejected}.")
        if not accepted:
            raise UsageError("No reviews were found.")
        return accepted, rejected


def _read(number: int, file: Input, options: ReadOptions, rejected: str, notes: Notes) -> Iterator[Table]:
    report = _FileReport()
    with file.local_copy() as path, redirect_stderr(io.StringIO()) as said:
        try:
            rows = read_reviews([path], options)
        except UsageError as error:
            raise UsageError(str(error).replace(path, file.path)) from None
        for table in review_tables(_sift(rows, file, f"{rejected}/part-{number:05}.jsonl", report)):
            first = (number << ROW_BITS) + report.accepted
            report.accepted += len(table)
            yield table.append_column("position", [np.arange(first, first + len(table))])
    report.layout = said.getvalue().replace(path, file.path).partition("\n")[0]
    notes.add(number, report)


def _sift(
    rows: Iterator[Review | BadRow], file: Input, kept_in: str, report: _FileReport
) -> Iterator[Review]:
    with ExitStack() as stack:
        for row in rows:
            if not isinstance(row, BadRow):
                yield row
                continue
            if not report.rejected:
                kept = stack.enter_context(open_file(kept_in, "wb"))
            report.rejected += 1
            bad = dataclasses.replace(row, file=file.path)
            # Unlike msgspec, json can write the bytes that didn't decode.
            kept.write(json.dumps(dataclasses.asdict(bad)).encode() + b"\n")
            if len(report.examples) < _ROWS_SHOWN:
                report.examples.append(str(bad))
