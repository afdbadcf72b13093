"""The store on a real Redis, fed with records by hand and on a clock that the test moves."""

import uuid
from datetime import UTC, datetime
from itertools import compress
from typing import NamedTuple

import msgspec

from consumers.counting import Counter, decoded, labels_of
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from reviewpulse.store.refresher import Refresher
from reviewpulse.store.rescoring import Rescoring
from reviewpulse.store.writer import Step, Writer
from reviewpulse.wire import Codec
from tests.recount import WINDOWS
from tests.store.word_model import WordModel


class Record(NamedTuple):
    timestamp: int
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


class Rig:
    def __init__(self, redis_url):
        self.client, self.prefix = connect(redis_url), f"test-{uuid.uuid4().hex}"
        self.keys = Keys(self.prefix)
        self.writer, self.reader = Writer(self.client, self.keys), Reader(self.client, self.keys)
        self.refresher = Refresher(self.client, self.keys)
        self.now = datetime(2026, 3, 10, 22, 30, tzinfo=UTC)
        self.sent, self.log = 0, []
        self.open()

    def open(self, windows=WINDOWS, model=None):
        self.windows, self.model = windows, model or WordModel()
        self.labels = self.writer.open(windows, labels_of(self.model))
        self.counter = Counter(Codec(), self.model, self.labels)

    def apply(self, records, partition, start):
        counted = self.counter.count(records)
        step = Step(start, start + len(records), [refusal.record.offset for refusal in counted.refusals])
        self.writer.apply(counted.changes, {str(partition): step}, self.labels, self.now.timestamp())

    def send(self, *messages):
        """Count messages that are each newer than all before them."""
        time = int(self.now.timestamp() * 1000)
        records = [
            Record(time, 0, self.sent + i, None, msgspec.json.encode(m)) for i, m in enumerate(messages)
        ]
        self.apply(records, 0, self.sent)
        self.sent += len(records)
        self.log += records

    def rescoring(self, model):
        """A new run. Returns a function that picks and scores records, and returns one that writes them."""
        labels = self.writer.add_labels(labels_of(model))
        run, counter = (
            Rescoring(self.client, self.keys, labels, model.version),
            Counter(Codec(), model, labels),
        )

        def prepare(records):
            pairs = list(decoded(Codec(), records, []))
            changes = counter.count_decoded(compress(pairs, run.pick(pairs))).changes
            return lambda: run.apply(changes, {}, self.now.timestamp())

        prepare.finish = run.finish
        return prepare

    def refresh(self):
        while self.refresher.refresh(self.now.timestamp()):
            pass

    def rates(self, product):
        return msgspec.json.decode(self.client.get(f"{self.prefix}:{{p:{product}}}:rates") or b"null")

    def snapshot(self):
        return {key: self.client.dump(key) for key in self.client.scan_iter(f"{self.prefix}:*", 10_000)}

    def restore(self, snapshot):
        for key in self.snapshot():
            self.client.delete(key)
        for key, dump in snapshot.items():
            self.client.restore(key, 0, dump)

    def close(self):
        self.restore({})
        self.client.close()
