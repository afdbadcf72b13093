"""Alerts in Redis: the open ones, the ended ones, the products to look at, and the webhook's outbox."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

from reviewpulse.store.connection import Script
from reviewpulse.store.falls import Fall
from reviewpulse.store.keys import SHOP, Keys
from reviewpulse.store.reader import is_rescoring

Origin = Literal["live", "history"]

ENDED_KEPT = 200
_LEASE_SECONDS = 15
_ROUND_PRODUCTS = 1000


class Alert(msgspec.Struct):
    """One episode. The shop has no `product_id`. One that was found in loaded `history` is never sent."""

    id: str
    product_id: str | None
    name: str | None
    origin: Origin
    model: str
    opened_at: datetime
    ended_at: datetime | None
    fall: Fall


class Mark(msgspec.Struct, array_like=True):
    """What a product had at the last look: scored reviews dated before the day `cut`, and since.

    `settling` is when a fall that is not yet an alert was seen, and the product's newest day then.
    """

    model: int
    cut: int
    older: int
    newer: int
    loaded_at: float = 0
    last_alert: str = ""
    settling: tuple[float, int] | None = None


@dataclass
class Case:
    """One product's state, for the watch to change. `again` is when to look even if nothing arrives."""

    product_id: str
    name: str | None
    mark: Mark | None
    alert: Alert | None
    ended: Alert | None = None
    notify: bool = False
    again: float | None = None


_ALERT, _MARK = msgspec.json.Decoder(Alert), msgspec.json.Decoder(Mark)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class AlertStore:
    def __init__(self, client: Any, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self._open = f"{keys.prefix}:alerts"
        self._order, self._ended, self._marks, self._queue = (
            f"{self._open}:{part}" for part in ("order", "ended", "marks", "queue")
        )
        self._outbox, self._unsent, self._attempts = (
            f"{self._open}:{part}" for part in ("outbox", "unsent", "attempts")
        )
        self._claim = Script(client, keys, "alerts_claim")
        self._record = Script(client, keys, "alerts_record")
        self._next = Script(client, keys, "alerts_next")

    def open_count(self) -> int:
        return int(self._client.hlen(self._open))

    def open_alerts(self, offset: int, limit: int) -> list[Alert]:
        """The shop's first, then the newest."""
        return self.open_for(self._client.zrange(self._order, offset, offset + limit - 1, desc=True))

    def open_for(self, product_ids: Sequence[str]) -> list[Alert]:
        stored = self._client.hmget(self._open, product_ids) if product_ids else []
        return [_ALERT.decode(text) for text in stored if text]

    def ended_alerts(self) -> list[Alert]:
        """The last to end first. An episode can end and resume within a day, and then it is listed once."""
        latest: dict[str, Alert] = {}
        for alert in map(_ALERT.decode, self._client.lrange(self._ended, 0, -1)):
            latest.setdefault(alert.id, alert)
        for resumed in self.open_for([alert.product_id or SHOP for alert in latest.values()]):
            latest.pop(resumed.id, None)
        return list(latest.values())

    def waiting(self, now: float) -> tuple[bool, bool]:
        """Whether any product is to be looked at, and whether any notice is to be sent."""
        pipeline = self._client.pipeline(transaction=False).exists(self._keys.changed)
        pipeline.zcount(self._queue, "-inf", now).zcount(self._outbox, "-inf", now)
        changed, queued, notices = pipeline.execute()
        return bool(changed or queued), bool(notices)

    def is_rescoring(self, now: float) -> bool:
        return is_rescoring(self._client.hget(self._keys.meta, "rescoring_at"), now)

    def claim(self, now: float) -> tuple[str, list[str]]:
        """A lease's token and some products to look at; none while another watch holds the lease."""
        token = secrets.token_hex(8)
        return token, [own.decode() for own in self._claim(now, token, _LEASE_SECONDS, _ROUND_PRODUCTS)]

    def cases(self, product_ids: Sequence[str]) -> list[Case]:
        pipeline = self._client.pipeline()
        for key in (self._keys.names, self._marks, self._open):
            pipeline.hmget(key, product_ids)
        return [
            Case(product, name and name.decode(), mark and _MARK.decode(mark), alert and _ALERT.decode(alert))
            for product, name, mark, alert in zip(product_ids, *pipeline.execute(), strict=True)
        ]

    def record(self, token: str, cases: Sequence[Case], now: float) -> bool:
        """Store the cases in one step. False if the lease has passed to another watch."""
        commands = [["ZREM", self._queue, *(case.product_id for case in cases)]]
        commands.append(["HDEL", self._marks, *(case.product_id for case in cases)])
        for case in cases:
            product, alert = case.product_id, case.alert
            if case.mark:
                commands.append(["HSET", self._marks, product, _json(case.mark)])
            if case.again:
                commands.append(["ZADD", self._queue, str(case.again), product])
            if case.ended:
                commands += [["HDEL", self._open, product], ["ZREM", self._order, product]]
                commands.append(["LPUSH", self._ended, _json(case.ended)])
                commands.append(["LTRIM", self._ended, "0", str(ENDED_KEPT - 1)])
            if alert:
                rank = "+inf" if product == SHOP else str(alert.opened_at.timestamp())
                commands += [
                    ["HSET", self._open, product, _json(alert)],
                    ["ZADD", self._order, rank, product],
                ]
            if alert and case.notify:
                commands.append(["HSET", self._unsent, alert.id, _json(alert)])
                commands.append(["ZADD", self._outbox, "NX", str(now), alert.id])
        return bool(self._record(token, _json(commands)))

    def next_notice(self, now: float, first_pause: float, longest_pause: float) -> tuple[Alert, int] | None:
        """An alert to send, and which attempt this is. It comes again, ever later, until it is dropped."""
        found = self._next(now, first_pause, longest_pause)
        return (_ALERT.decode(found[0]), found[1]) if found else None

    def drop_notice(self, alert_id: str) -> None:
        pipeline = self._client.pipeline().zrem(self._outbox, alert_id)
        pipeline.hdel(self._unsent, alert_id).hdel(self._attempts, alert_id).execute()
