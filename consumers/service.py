"""The consumer: count until told to stop, and after any failure start afresh from the checkpoints."""

import gc
import logging
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any

from consumers.alerts import AlertWatch
from consumers.counting import Counter, labels_of
from consumers.dead_letters import DeadLetterSender, ensure_dead_letter_topic
from consumers.feed import Feed
from consumers.lookout import Lookout
from consumers.sink import Sink
from consumers.stats import STUCK_SECONDS, Stats
from consumers.watcher import TopicWatcher
from models.scores import Model
from models.serving import Served
from reviewpulse import kafka
from reviewpulse.errors import ServiceError, StaleError, UnavailableError
from reviewpulse.settings import Settings
from reviewpulse.store import connection
from reviewpulse.store.keys import Keys
from reviewpulse.store.labels import TooManyLabelsError
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.roll import Roll
from reviewpulse.store.writer import Writer
from reviewpulse.wire import Codec

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0
_IDLE_WRITE_SECONDS = 1.0
_PROGRESS_SECONDS = 10.0


class Consumer:
    """`clock` gives the time that windows go by. A `replacement` waits for a service even at its start."""

    def __init__(
        self,
        settings: Settings,
        served: Served,
        *,
        until_idle: bool = False,
        replacement: bool = False,
        stop: threading.Event | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.stats = Stats(served.model.version, time.time())
        self.stop = stop or threading.Event()
        self._settings = settings
        self._codec = Codec(settings.fields)
        self._served = served
        self._model = served.model
        self._refused: Model | None = None
        self._id = uuid.uuid4().hex
        self._until_idle = until_idle
        self._clock = clock
        self._started = replacement
        # Outlives Redis's own copy, to tell after a rollback what a deleted topic took with it.
        self._known_ends: dict[str, int] = {}

    def run(self) -> None:
        """Raises only what goes wrong at the start. A service that is lost later is waited for."""
        pause = _FIRST_PAUSE_SECONDS
        while not self.stop.is_set():
            self.stats.alive_at = began = time.time()
            try:
                with (
                    kafka.explained(self._settings),
                    connection.explained(self._settings.redis),
                    ExitStack() as held,
                ):
                    self._attempt(held)
                    return
            except ServiceError as error:
                if not self._started and not isinstance(error, UnavailableError):
                    raise
                worked = self.stats.written_at > began
                pause = _FIRST_PAUSE_SECONDS if worked else min(2 * pause, _LONGEST_PAUSE_SECONDS)
                self.stats.failure = str(error)
                self.stats.recoveries += 1
                level = logging.WARNING if isinstance(error, StaleError) else logging.ERROR
                log.log(level, str(error), extra={"retry_in_seconds": pause})
            # The closed clients are cycles that hold megabytes of fetched records.
            gc.collect()
            self.stop.wait(pause * random.uniform(0.8, 1.2))

    def _attempt(self, held: ExitStack) -> None:
        """Every client is new: kafka-python's consumer can't be trusted after an error."""
        settings, keys = self._settings, Keys(self._settings.prefix)
        client = held.enter_context(closing(connection.connect(settings.redis)))
        writer, refresher = Writer(client, keys), Refresher(client, keys)
        labels = writer.open(settings.windows, labels_of(self._model))
        admin = held.enter_context(kafka.connect_admin(settings))
        topic = self._find_topic(admin)
        ensure_dead_letter_topic(admin, settings)
        watcher = held.enter_context(closing(TopicWatcher(admin, topic)))
        self._retire_deleted_topics(writer, watcher)
        self._started = True
        log.info(
            "Connected.", extra={"topic": topic.name, "group": settings.group, "model": self._model.version}
        )

        feed = held.enter_context(closing(Feed(settings, watcher, writer)))
        dead_letters = held.enter_context(closing(DeadLetterSender(settings, topic)))
        counter = Counter(self._codec, self._model, labels)
        roll = Roll(client, keys, self._id, settings.fields)
        roll.attend(self._model.version)
        alerts = AlertWatch(settings, client, self._clock)
        lookout = Lookout(writer, refresher, watcher, alerts, roll, self.stats, self._clock, self._until_idle)
        with (
            closing(lookout),
            closing(Sink(writer, refresher, dead_letters, watcher, self.stats, self._clock)) as sink,
        ):
            self._count(feed, sink, counter, writer, watcher, lookout)
        roll.leave()
        feed.commit(sink.confirmed, wait=True)

    def _find_topic(self, admin: Any) -> kafka.TopicInfo:
        topic = kafka.describe_topic(admin, self._settings.topic)
        if topic is None and self._started:
            # Whoever deleted it may be about to create it with settings of their own.
            raise UnavailableError(f"The topic '{self._settings.topic}' is gone; waiting for a new one.")
        topic = topic or kafka.ensure_topic(self._settings)
        topic.require("READ")
        kafka.require_group(admin, self._settings.group)
        return topic

    def _learn_ends(self, offsets: Iterable[tuple[str, int]]) -> None:
        for field, offset in offsets:
            self._known_ends[field] = max(offset, self._known_ends.get(field, 0))

    def _retire_deleted_topics(self, writer: Writer, watcher: TopicWatcher) -> None:
        self._learn_ends([*writer.ends().items(), *writer.checkpoints().items()])
        topic = watcher.topic
        for field, end in self._known_ends.items():
            name, topic_id, _ = field.split("/")
            if name == topic.name and topic_id != topic.id and writer.skip_lost(field, end, time.time()):
                log.error("A deleted topic held records that were not counted.", extra={"partition": field})

    def _follow(self, counter: Counter, writer: Writer) -> Counter:
        """The counter for the next batch. Those under way keep their own model and labels."""
        model = self._served.model
        if model is not self._model and model is not self._refused:
            try:
                counter = Counter(self._codec, model, writer.add_labels(labels_of(model)))
                self._model, self._refused = model, None
            except TooManyLabelsError as error:
                self._refused = model
                log.error(str(error), extra={"refused": model.version, "model": self._model.version})
        self.stats.model_refused = bool(self._served.problem) or model is self._refused
        return counter

    def _count(
        self,
        feed: Feed,
        sink: Sink,
        counter: Counter,
        writer: Writer,
        watcher: TopicWatcher,
        lookout: Lookout,
    ) -> None:
        next_write, next_progress, reported = 0.0, time.monotonic() + _PROGRESS_SECONDS, self.stats.records
        busy_at = time.time()
        while not self.stop.is_set():
            # A second's work at most, so that a slow model doesn't hold up a stop or a change of model.
            batch = feed.take(counter.pace)
            self.stats.allow_for(counter.pace)
            self.stats.alive_at = now = time.time()
            if batch.backlog:
                busy_at = now
            elif now - busy_at > STUCK_SECONDS and (partitions := self.stats.neglected(now)):
                raise StaleError(
                    f"Nobody is reading the partitions {partitions}, so this consumer joins again."
                )
            # An empty batch still checks the checkpoints, which is how an idle consumer notices a rollback.
            if time.monotonic() >= next_write or any(start < stop for start, stop in batch.spans.values()):
                # The watcher's last look can be older than the batch, and the topic gone before its next.
                self._learn_ends((watcher.field(p), stop) for p, (_, stop) in batch.spans.items())
                sink.put(batch, counter := self._follow(counter, writer))
                self._learn_ends((watcher.field(p), end) for p, end in watcher.ends().offsets.items())
                next_write = time.monotonic() + _IDLE_WRITE_SECONDS
            feed.commit(sink.confirmed)
            if lookout.has_ended() and not batch.backlog:
                return
            if time.monotonic() >= next_progress and self.stats.records > reported:
                next_progress, reported = time.monotonic() + _PROGRESS_SECONDS, self.stats.records
                log.info("Counting.", extra={"records": reported, "lag": sum(self.stats.lag.values())})
