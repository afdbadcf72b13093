"""Derives the rates and rankings of products that changed, or whose windows moved."""

import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain, compress
from typing import Any

import msgspec
import numpy as np

from reviewpulse.store.connection import Script
from reviewpulse.store.falls import LEAST_PAST_REVIEWS, PAST_DAYS, RECENT_DAYS
from reviewpulse.store.figures import NOTHING, Figures, figures_in
from reviewpulse.store.keys import SHOP, Keys
from reviewpulse.store.labels import Label, LabelTable, is_of_kind
from reviewpulse.store.tallies import Integers, Tallies, pack, unpack
from reviewpulse.windows import LAST_BUCKET, LONGEST_HOURS, Window, bucket_at, bucket_start

_ROUND_PRODUCTS = 2000
_PART_PRODUCTS = 250
_ROUND_BYTES = 2 << 20
_LEASE_SECONDS = 5
# Hours are kept for days longer than any window needs them, in case a clock is wrong.
_HOURS_KEPT = LONGEST_HOURS + 96
# Alerts must have seen a product's past before it falls, so they look at any with a review this recent.
_RECENT_HOURS = (PAST_DAYS + RECENT_DAYS) * 24
_SHOP = SHOP.encode()
_NEVER = LAST_BUCKET + 1
_encode = msgspec.json.Encoder().encode


class Rates(msgspec.Struct, gc=False):
    """The JSON under a `rates` key, with `Figures` by window. It holds until `valid_until`."""

    product_id: str | None
    name: str | None
    as_of: datetime
    valid_until: datetime | None
    windows: dict[str, msgspec.Raw]


class Refresher:
    """Consumers take turns, under a lease. A round that outlives its lease or a rollback is thrown away."""

    def __init__(self, client: Any, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self._claim = Script(client, keys, "claim")
        self._publish = Script(client, keys, "publish")
        self._labels = LabelTable()

    def is_due(self, now: float) -> bool:
        return bool(self._client.zrange(self._keys.due, "-inf", now, byscore=True, offset=0, num=1))

    def refresh(self, now: float) -> int:
        """One round, longest-waiting first. Returns how many it did: none while another holds the lease."""
        token = secrets.token_hex(8)
        claimed = self._claim(now, token, _LEASE_SECONDS, _ROUND_PRODUCTS, _ROUND_BYTES)
        if not claimed:
            return 0
        window_names, ranked, label_text, ids, names, strings = claimed
        self._labels = self._labels.updated(label_text)
        windows = [Window.parse(name) for name in window_names.decode().split(",")]

        def derive(start: int) -> list[Any]:
            part = slice(start, start + _PART_PRODUCTS)
            values = self._derive(now, windows, ranked, ids[part], names[part], strings[part])
            return [now, token, int(part.stop >= len(ids)), *values]

        # Redis writes one part while the next is derived.
        arguments = derive(0)
        with ThreadPoolExecutor(1, "publisher") as publisher:
            for start in range(_PART_PRODUCTS, len(ids), _PART_PRODUCTS):
                publishing = publisher.submit(self._publish, *arguments)
                arguments = derive(start)
                publishing.result()
        return len(ids) if self._publish(*arguments) else 0

    def _derive(
        self,
        now: float,
        windows: Sequence[Window],
        ranked: Sequence[int],
        ids: Sequence[bytes],
        names: Sequence[bytes | None],
        strings: Sequence[bytes],
    ) -> list[Any]:
        """What publish.lua takes for these products. `ranked` says which windows had a ranking."""
        products = [product.decode() for product in ids]
        tallies, bucket = unpack(strings), bucket_at(now)

        figures = figures_in(tallies.cells, len(ids), [w.span(bucket) for w in windows], self._labels.labels)
        expiries = _next_change(tallies, len(ids), windows, bucket)
        compacted = _compact(tallies, len(ids), bucket)

        as_of = datetime.fromtimestamp(int(now), UTC)
        times = {expiry: datetime.fromtimestamp(expiry, UTC) if expiry else None for expiry in set(expiries)}
        keys = [window.name for window in windows]
        # Most of a product's windows share their figures.
        distinct = {id(own): own for column in figures for own in column}
        encoded = {key: msgspec.Raw(_encode(own)) for key, own in distinct.items()}
        columns = [[encoded[id(own)] for own in column] for column in figures]
        rates = [
            _encode(
                Rates(
                    product or None,
                    name.decode() if name else None,
                    as_of,
                    times[expiry],
                    dict(zip(keys, own, strict=True)),
                )
            )
            for product, name, expiry, *own in zip(products, names, expiries, *columns, strict=True)
        ]
        rows = zip(ids, map(len, strings), compacted, rates, expiries, strict=True)
        watched = _worth_a_look(tallies, len(ids), bucket, self._labels.labels)
        commands = [["SADD", self._keys.changed, *compress(ids, watched)]]
        # Redis reads text, and msgspec writes numbers many times quicker than Python.
        scores = {key: _encode(own.bounds)[1:-1].split(b",") for key, own in distinct.items()}
        for window, own, has_ranking in zip(keys, figures, ranked, strict=True):
            # Old reviews leave most windows empty, and then there is nothing to add or remove.
            if has_ranking or any(each is not NOTHING for each in own):
                commands += self._ranking_commands(window, ids, own, scores)
        counted = ([len(command), *command] for command in commands if len(command) > 2)
        return [len(ids), *chain(*rows, *counted)]

    def _ranking_commands(
        self,
        window: str,
        products: Sequence[bytes],
        figures: Sequence[Figures],
        scores: Mapping[int, list[bytes]],
    ) -> list[list[Any]]:
        best: list[Any] = ["ZADD", self._keys.ranking("best", window)]
        worst: list[Any] = ["ZADD", self._keys.ranking("worst", window)]
        absent = []
        for product, own in zip(products, figures, strict=True):
            if own is NOTHING or product == _SHOP:
                absent.append(product)
            else:
                low, high = scores[id(own)]
                best += low, product
                worst += high, product
        return [best, worst, ["ZREM", best[1], *absent], ["ZREM", worst[1], *absent]]


def _worth_a_look(tallies: Tallies, owners: int, now: int, labels: Sequence[Label]) -> list[bool]:
    """For the alerts. Reviews that were just taken away count too: their product may have had enough."""
    cells = tallies.cells
    is_review = is_of_kind(cells, labels, "reviews")
    enough = np.bincount(cells.owner, np.abs(cells.count) * is_review, owners) >= LEAST_PAST_REVIEWS
    recent = np.bincount(tallies.owner[tallies.bucket > now - _RECENT_HOURS], minlength=owners) > 0
    return list(enough & recent)


def _next_change(tallies: Tallies, owners: int, windows: Sequence[Window], now: int) -> list[int]:
    """For each owner, the epoch second when a tally next enters or leaves a window; 0 for never."""
    soonest = np.full(owners, _NEVER)
    for window in windows:
        if window.length is not None:
            enters = tallies.bucket // window.step * window.step
            change = np.where(enters > now, enters, enters + window.length * window.step)
            np.minimum.at(soonest, tallies.owner, np.where(change > now, change, _NEVER))
    return [0 if change >= _NEVER else bucket_start(change) for change in soonest.tolist()]


def _compact(tallies: Tallies, owners: int, now: int) -> list[bytes]:
    """Each owner's tallies, summed, where that is worth a write; elsewhere b"=" for no change."""

    def coarse(bucket: Integers) -> Integers:
        return np.where(bucket < now - _HOURS_KEPT, bucket // 24 * 24, bucket)

    distinct = np.unique(tallies.owner * _NEVER + coarse(tallies.bucket)) // _NEVER
    worthwhile = np.bincount(tallies.owner, minlength=owners) >= 1.5 * np.bincount(distinct, minlength=owners)
    chosen = tallies.cells.where(worthwhile[tallies.cells.owner])
    packed = pack(chosen.merged(coarse(chosen.bucket)), owners)
    return [string if wanted else b"=" for string, wanted in zip(packed, worthwhile.tolist(), strict=True)]
