"""Looks at the products whose counts changed, a bounded number at a time."""

import logging
import time
from collections.abc import Callable
from typing import Any

from consumers.alerts.look import SETTLE_SECONDS, Look
from consumers.alerts.webhook import Courier
from reviewpulse.settings import Settings
from reviewpulse.store.alerts import AlertStore
from reviewpulse.store.history import History
from reviewpulse.store.keys import Keys

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1


class AlertWatch:
    """Any number of watches may run at once: they take turns under a lease. `clock` says what today is."""

    def __init__(self, settings: Settings, client: Any, clock: Callable[[], float] = time.time) -> None:
        keys = Keys(settings.prefix)
        self._store = AlertStore(client, keys)
        self._history = History(client, keys)
        self._clock = clock
        self._courier = (
            Courier(settings.alert_webhook, self._store, clock) if settings.alert_webhook else None
        )
        self._settling_until = 0.0

    def check(self, caught_up: bool) -> bool:
        """Do about a tenth of a second's work at most. Returns whether a call soon would have more to do.

        Nothing is judged during a backlog, when the counts hold only some of the reviews, or during a
        rescore, when a product's past is split between two models.
        """
        caught_up = caught_up and not self._store.is_rescoring(self._clock())
        deadline = time.monotonic() + _CHECK_SECONDS
        products, notices = self._store.waiting(self._clock())
        while caught_up and products and time.monotonic() < deadline and self._look():
            products, notices = self._store.waiting(self._clock())
        sending = self._courier is not None and self._courier.attend(notices)
        return sending or (caught_up and (products or time.monotonic() < self._settling_until))

    def _look(self) -> bool:
        now = self._clock()
        token, product_ids = self._store.claim(now)
        if not product_ids:
            return False
        piece = self._history.piece(product_ids)
        cases = self._store.cases(piece.ids)
        known = [case.alert is not None for case in cases]
        Look(piece, cases, now).decide()
        for case in cases:
            case.notify &= self._courier is not None
        if not self._store.record(token, cases, now):
            return False
        for case, was_open in zip(cases, known, strict=True):
            if case.mark and case.mark.settling:
                self._settling_until = time.monotonic() + SETTLE_SECONDS + _CHECK_SECONDS
            if case.alert and not was_open:
                facts = {
                    "alert": case.alert.id,
                    "product": case.alert.product_id,
                    "origin": case.alert.origin,
                }
                log.warning("A rate has fallen.", extra=facts)
        return True
