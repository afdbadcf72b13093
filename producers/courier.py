"""Delivery from a second process: kafka-python takes longer over a record than all else that we do to it."""

import gc
import multiprocessing
import signal
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

from producers.packing import Destination, Record, pack
from producers.publisher import Delivery, Publisher
from reviewpulse.errors import ReviewPulseError, ServiceError
from reviewpulse.review import Review
from reviewpulse.settings import Settings
from reviewpulse.wire import Codec

# Long enough for a file to fill each partition's batch.
_LINGER_MS = 100


class Courier:
    """Used like a Delivery. It forks, so make it before any thread or Kafka client."""

    def __init__(self, settings: Settings) -> None:
        self._codec = Codec(settings.fields)
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_deliver, args=(settings, theirs, self._pipe), daemon=True)
        self._process.start()
        theirs.close()
        self._destination: Destination = self._answer()

    def send(self, reviews: Sequence[Review]) -> dict[int, str]:
        records, refused = pack(self._codec, reviews, self._destination)
        self._pass_on(records)
        return refused

    def wait(self) -> None:
        """Return once every review is acknowledged. Nothing can be sent after this."""
        self._pass_on(None)
        self._answer()

    def _pass_on(self, records: list[Record] | None) -> None:
        # The pipe holds little, so a stalled broker holds the reader back too.
        try:
            self._pipe.send(records)
        except ConnectionError:
            self._answer()
            raise

    def _answer(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise ServiceError("The process that sends to Kafka died. Publish the files again.") from None
        if isinstance(answer, ReviewPulseError):
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _deliver(settings: Settings, pipe: Connection, parents_end: Connection) -> None:
    """Answers with the destination, and with None once all is acknowledged; or with an error."""
    # With only the parent holding its end, the pipe breaks however the parent dies.
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Each record in flight is several objects, which the collector would keep visiting in vain.
    gc.freeze()
    gc.set_threshold(200_000)
    with suppress(EOFError, OSError):
        try:
            with Publisher(settings, _LINGER_MS) as publisher:
                delivery = Delivery(publisher)
                pipe.send(delivery.destination)
                for records in iter(pipe.recv, None):
                    delivery.send_packed(records)
                delivery.wait()
                pipe.send(None)
        except ReviewPulseError as error:
            pipe.send(error)
