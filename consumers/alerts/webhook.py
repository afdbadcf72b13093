"""Sends alerts to the webhook, at least once each. Its URL is a secret, so no log line may quote an error."""

import base64
import html
import logging
import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
from redis.exceptions import RedisError

from reviewpulse.store.alerts import Alert, AlertStore

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
# Longer than the time-out, so that another consumer doesn't repeat an attempt that is under way.
_FIRST_PAUSE_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 3600
_ATTEMPTS = 32
# How long a consumer that is about to stop stays for the webhook. The next one sends what is left.
_WAIT_SECONDS = 3


class _NoRedirects(request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the alert with a 200."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Courier:
    def __init__(self, url: str, store: AlertStore, clock: Callable[[], float]) -> None:
        self._url = url
        self._store = store
        self._clock = clock
        self._thread: threading.Thread | None = None
        self._started_at = 0.0
        self._failure: RedisError | None = None

    def attend(self, due: bool) -> bool:
        """Start sending if something is due, and return at once. True while that is worth waiting for."""
        sending = self._thread is not None and self._thread.is_alive()
        if failure := self._failure:
            self._failure = None
            raise failure
        if due and not sending:
            self._thread = threading.Thread(target=self._send_due, name="webhook", daemon=True)
            self._thread.start()
            self._started_at, sending = time.monotonic(), True
        return sending and time.monotonic() < self._started_at + _WAIT_SECONDS

    def _send_due(self) -> None:
        try:
            while due := self._store.next_notice(self._clock(), _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS):
                alert, attempt = due
                problem = self._post(alert)
                facts = {"alert": alert.id, "attempt": attempt, "reason": problem}
                if problem and attempt < _ATTEMPTS:
                    log.warning("The webhook didn't take an alert, which will be sent again.", extra=facts)
                    continue
                if problem:
                    log.error("The webhook didn't take an alert, and that was the last try.", extra=facts)
                self._store.drop_notice(alert.id)
        except RedisError as error:
            self._failure = error

    def _post(self, alert: Alert) -> str | None:
        """What went wrong, if anything did."""
        body = msgspec.json.encode({"text": _summary(alert), **msgspec.structs.asdict(alert)})
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": alert.id,
            "User-Agent": "reviewpulse",
        }
        try:
            parts = urlsplit(self._url)
            login, _, host = parts.netloc.rpartition("@")
            if login:
                headers["Authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(login)).decode()}"
            post = request.Request(parts._replace(netloc=host).geturl(), body, headers)
            request.build_opener(_NoRedirects).open(post, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            return f"HTTP {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            return type(getattr(error, "reason", error)).__name__
        return None


def _summary(alert: Alert) -> str:
    """For chat tools, which show the field `text` and read <...> in it as a link or a mention."""
    fall, who = alert.fall, alert.name or alert.product_id or "The shop"
    before, after = (
        f"{rate.positive_rate:.0%} ({rate.positive:,} of {rate.positive + rate.negative:,})"
        for rate in (fall.before, fall.after)
    )
    why = f" Complaints about {fall.aspect} rose most." if fall.aspect else ""
    return html.escape(
        f"{who}: positive reviews fell from {before} to {after} since {fall.since}.{why}", False
    )
