"""The atomic part of counting: ledger, tallies and checkpoints change together or not at all."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from reviewpulse.errors import ServiceError, StaleError
from reviewpulse.store.connection import Script, check_server
from reviewpulse.store.keys import LAYOUT, Keys, check_layout
from reviewpulse.store.labels import Label, LabelTable

_VERSION = struct.Struct(">QQ")
VERSION_BYTES = _VERSION.size

Change = tuple[str, str, bytes, str, bytes]
"""Product id, review id, ledger entry, the product's name or "", and the review's packed quotes or b""."""


def ledger_entry(record_ms: int, partition: int, offset: int, tally: bytes) -> bytes:
    """A record's version, then its review's tally. A deletion has an empty tally."""
    return _VERSION.pack(record_ms << 16 | partition, offset) + tally


def pack_changes(changes: Iterable[Change]) -> bytes:
    """Each value after its length. One argument costs Redis much less than five for each review."""
    values = [
        value
        for product, review, entry, name, quotes in changes
        for value in (product.encode(), review.encode(), entry, name.encode(), quotes)
    ]
    pieces = values * 2
    pieces[::2] = np.fromiter(map(len, values), "<u4", len(values)).view("V4").tolist()
    pieces[1::2] = values
    return b"".join(pieces)


class Step(NamedTuple):
    """A batch holds all that the partition has from offset `start` up to, but not including, `stop`."""

    start: int
    stop: int
    dead_letters: Sequence[int] = ()


class Writer:
    """Every write can be repeated safely, so a lost reply or a second consumer does no harm."""

    def __init__(self, client: Any, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self._open = Script(client, keys, "open")
        self._apply = Script(client, keys, "quotes", "ledger", "apply")
        self._skip = Script(client, keys, "skip")

    def check(self) -> None:
        """Refuse a server, user or layout that we can't count on. Writes nothing."""
        check_server(self._client)
        check_layout(self._client.hget(self._keys.meta, "layout"))
        if denied := Script(self._client, self._keys, "rights", flags="no-writes")():
            commands = b", ".join(denied).decode()
            raise ServiceError(f"This Redis user may not run {commands} on the keys {self._keys.prefix}:*.")

    def open(self, windows: Sequence[str], labels: Iterable[Label]) -> LabelTable:
        """Set the windows to keep current, and give each label an id."""
        self.check()
        return self.add_labels(labels, windows)

    def add_labels(self, labels: Iterable[Label], windows: Sequence[str] = ()) -> LabelTable:
        labels = list(labels)
        while True:
            before = LabelTable(self._client.get(self._keys.labels))
            after = before.including(labels)
            if self._open(LAYOUT, ",".join(windows), before.text, after.text):
                return after

    def apply(
        self, changes: Iterable[Change], steps: Mapping[str, Step], labels: LabelTable, now: float
    ) -> None:
        """Count the changes and move the checkpoints. Raises StaleError if Redis has lost earlier writes."""
        moves = [(field, s.start, s.stop, " ".join(map(str, s.dead_letters))) for field, s in steps.items()]
        arguments: Iterable[Any] = chain(*moves)
        if not self._apply(now, labels.text, pack_changes(changes), *arguments):
            raise StaleError("Redis has lost writes that it had confirmed, so those records are read again.")

    def checkpoints(self) -> dict[str, int]:
        return self._offsets(self._keys.checkpoints)

    def ends(self) -> dict[str, int]:
        return self._offsets(self._keys.ends)

    def _offsets(self, key: str) -> dict[str, int]:
        return {field.decode(): int(offset) for field, offset in self._client.hgetall(key).items()}

    def note_ends(self, ends: Mapping[str, int]) -> None:
        """Record where partitions end, for the lag and to know later what a deleted topic took with it."""
        self._client.hset(self._keys.ends, mapping=ends)

    def skip_lost(self, field: str, offset: int, whole_from: float) -> bool:
        """Move a checkpoint over records that Kafka no longer holds. True if the counts lack any."""
        return bool(self._skip(field, offset, whole_from))

    def rewind(self, field: str, offset: int) -> None:
        """Read a partition again, after Kafka cut off its end and may reuse those offsets."""
        self._client.hset(self._keys.checkpoints, field, offset)
