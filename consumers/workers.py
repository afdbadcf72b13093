"""Runs consumers as a process runs them: with signals, logs and metrics, on one core or several."""

import ctypes
import gc
import logging
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait

from consumers.logs import start_logging
from consumers.service import Consumer
from consumers.stats import Stats
from models.serving import serving
from reviewpulse.errors import ReviewPulseError, ServiceError
from reviewpulse.settings import Settings

log = logging.getLogger(__name__)

_REPORT_SECONDS = 1
_REGISTRY_PAUSE_SECONDS = 5
_M_ARENA_MAX = -8
_SWITCH_SECONDS = 0.0003


@dataclass(frozen=True)
class Job:
    settings: Settings
    until_idle: bool
    verbose: bool
    replacement: bool = False


def run(job: Job, workers: int, metrics_host: str, metrics_port: int | None) -> None:
    start_logging(job.verbose)
    # Several workers keep their numbers here through their reports; a single one shares its own.
    stats: dict[int, Stats] = {}
    monitor: AbstractContextManager[None] = nullcontext()
    if metrics_port:
        from consumers.monitor import monitoring

        monitor = monitoring(
            metrics_host, metrics_port, lambda: list(stats.values()) or [Stats("", time.time())]
        )
    with monitor:
        if workers == 1:
            with _prepared(job) as consumer:
                stats[0] = consumer.stats
                consumer.run()
        else:
            _supervise(job, workers, stats)
    totals = {name: sum(getattr(own, name) for own in stats.values()) for name in ("records", "dead_letters")}
    log.info("Stopped.", extra=totals)


@contextmanager
def _prepared(job: Job) -> Iterator[Consumer]:
    stop = _stop_on_signals()
    share_one_heap()
    with ExitStack() as held:
        while True:
            try:
                served = held.enter_context(serving(job.settings.model))
                break
            except ServiceError as error:
                # The other workers go on without S3, and one that fails would stop them all.
                if not job.replacement or stop.wait(_REGISTRY_PAUSE_SECONDS):
                    raise
                log.error(str(error))
        tune_interpreter()
        yield Consumer(
            job.settings, served, until_idle=job.until_idle, replacement=job.replacement, stop=stop
        )


def share_one_heap() -> None:
    """glibc gives each thread a heap and seldom shrinks it. Under the GIL, one for all is as fast."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def tune_interpreter() -> None:
    # Compiled code gives up the GIL many times a batch, and by default waits 5 ms to get it back each time.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Each batch makes thousands of short-lived tuples and no cycles; collecting that often is pure cost.
    gc.freeze()
    gc.set_threshold(200_000)


def _stop_on_signals() -> threading.Event:
    """The first Ctrl-C or SIGTERM finishes the batch; a second Ctrl-C ends the process at once."""
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        # Not from the handler itself: the interrupted thread may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    return stop


def _supervise(job: Job, workers: int, stats: dict[int, Stats]) -> None:
    stop, context = _stop_on_signals(), multiprocessing.get_context("spawn")
    running = {}
    failure: ReviewPulseError | None = None

    def start(job: Job, index: int) -> None:
        ours, theirs = context.Pipe()
        process = context.Process(target=_work, args=(_for_worker(job, index), theirs))
        process.start()
        theirs.close()
        running[ours] = index, process

    for index in range(workers):
        start(job, index)
    while running:
        ready = wait(list(running), _REPORT_SECONDS)
        for pipe, (index, process) in list(running.items()):
            if stop.is_set():
                process.terminate()
            if pipe not in ready:
                continue
            try:
                report = pipe.recv()
            except (EOFError, ConnectionError):
                process.join()
                del running[pipe]
                if stop.is_set() or not process.exitcode:
                    continue
                if process.exitcode < 0:
                    log.error("A worker was killed, so another starts.", extra={"signal": -process.exitcode})
                    start(replace(job, replacement=True), index)
                    continue
                report = ServiceError("A worker failed; its traceback is above.")
            if isinstance(report, Stats):
                stats[index] = report
            else:
                failure = failure or report
                stop.set()
    if failure:
        raise failure


def _for_worker(job: Job, index: int) -> Job:
    """Static members of a group need different names."""
    options = job.settings.kafka_options
    if "group_instance_id" not in options:
        return job
    options = options | {"group_instance_id": f"{options['group_instance_id']}-{index}"}
    return replace(job, settings=job.settings.model_copy(update={"kafka_options": options}))


def _work(job: Job, parent: Connection) -> None:
    start_logging(job.verbose)
    try:
        with _prepared(job) as consumer:
            reporter = threading.Thread(target=_report, args=(consumer, parent))
            reporter.start()
            try:
                consumer.run()
            finally:
                consumer.stop.set()
                reporter.join()
        last: Stats | ReviewPulseError = consumer.stats
    except ReviewPulseError as error:
        last = error
    with suppress(OSError):
        parent.send(last)


def _report(consumer: Consumer, parent: Connection) -> None:
    """A broken pipe means that the parent is gone, and then its workers go too."""
    try:
        while not consumer.stop.wait(_REPORT_SECONDS):
            parent.send(consumer.stats)
    except OSError:
        consumer.stop.set()
