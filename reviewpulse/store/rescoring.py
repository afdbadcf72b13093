"""Rescoring in Redis: which records need it, replacing their entries, and how far that has come."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from reviewpulse.errors import ReviewPulseError, StaleError
from reviewpulse.review import Review
from reviewpulse.store.connection import Script
from reviewpulse.store.history import History
from reviewpulse.store.keys import Keys
from reviewpulse.store.labels import Label, LabelTable
from reviewpulse.store.reader import Reader
from reviewpulse.store.tallies import Cells, unpack
from reviewpulse.store.writer import VERSION_BYTES, Change, ledger_entry, pack_changes

_SCAN_REVIEWS = 1000


class SupersededError(ReviewPulseError):
    """Another rescore has started, and only the latest may write."""


class Rescoring:
    """One run. It ends any other, and takes over its `progress` if that was on the same `job`.

    Progress is written with the counts, so it goes back with them when Redis loses writes.
    """

    def __init__(self, client: Any, keys: Keys, labels: LabelTable, model: str, job: Any = None) -> None:
        self._client = client
        self._keys = keys
        self._labels = labels
        self._model = labels.ids[Label("model", model)]
        self._pick = Script(client, keys, "ledger", "rescore_pick", flags="no-writes")
        self._apply = Script(client, keys, "quotes", "ledger", "rescore")
        stored = Script(client, keys, "rescore_begin")(msgspec.json.encode([model, job], order="sorted"))
        pairs = zip(stored[::2], stored[1::2], strict=True)
        self.progress = {field.decode(): int(value) for field, value in pairs if field != b"job"}
        self._run, self._step = self.progress.pop("run"), self.progress.pop("step")

    def pick(self, pairs: Iterable[tuple[Review, Any]], restoring: bool = False) -> list[bool]:
        """For each review and its record, whether the ledger has that very record under another model.

        With `restoring`, also whether it is newer than what the ledger has.
        """
        versions: list[Any] = [
            (review.product_id, review.review_id, ledger_entry(at.timestamp, at.partition, at.offset, b""))
            for review, at in pairs
        ]
        digits = self._pick(self._model, int(restoring), *chain.from_iterable(versions))
        return [digit == ord("1") for digit in digits]

    def apply(self, changes: Iterable[Change], progress: Mapping[str, int], now: float) -> None:
        """A review that was edited or deleted since it was picked stays as it is."""
        head = now, self._labels.text, self._run, self._step, pack_changes(changes)
        arguments: Iterable[Any] = chain(*progress.items())
        result = self._apply(*head, *arguments)
        if result == b"superseded":
            raise SupersededError("Another rescore has taken over.")
        if result == b"lost":
            raise StaleError("Redis has lost writes that it had confirmed, so the rescore goes back.")
        self._step += 1
        self.progress |= progress

    def finish(self) -> None:
        """Let the alerts go on. If another run is at work, its next batch stops them again."""
        self._client.hdel(self._keys.meta, "rescoring_at")


class Leftover(msgspec.Struct):
    product_id: str
    review_id: str
    model: str


def leftovers(client: Any, keys: Keys, model: str) -> Iterator[Leftover]:
    """The reviews that another model scored. Only the ledgers of products that have one are read."""
    for piece in History(client, keys).pieces(Reader(client, keys).product_ids()):
        cells = _of_other_models(piece.cells, piece.labels, model)
        for owner in np.flatnonzero(np.bincount(cells.owner, cells.count)).tolist():
            # A scan can give an entry twice if the ledger shrinks, which ledgers never do.
            entries = client.hscan_iter(keys.of(piece.ids[owner], "reviews"), count=_SCAN_REVIEWS)
            while chunk := list(islice(entries, _SCAN_REVIEWS)):
                own = unpack([entry[VERSION_BYTES:] for _, entry in chunk]).cells
                own = _of_other_models(own.where(own.label < len(piece.labels)), piece.labels, model)
                for index, label in zip(own.owner.tolist(), own.label.tolist(), strict=True):
                    yield Leftover(piece.ids[owner], chunk[index][0].decode(), piece.labels[label].name)


def _of_other_models(cells: Cells, labels: Sequence[Label], model: str) -> Cells:
    wanted = np.array([kind == "model" and name != model for kind, name, _ in labels], bool)
    return cells.where(wanted[cells.label])
