"""POST /v1/reviews."""

import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Generic, TypeVar

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from dashboard.lane import Lane
from dashboard.replies import documented, read_body, reply
from producers.publisher import Publisher
from reviewpulse.errors import InvalidReviewError
from reviewpulse.review import Review
from reviewpulse.settings import Settings
from reviewpulse.wire import Codec

MAX_REVIEWS = 10_000
# The client's own default would keep a caller waiting for two minutes when Kafka has gone.
_TIMEOUTS = {"delivery_timeout_ms": 15_000, "request_timeout_ms": 10_000, "max_block_ms": 10_000}

_Item = TypeVar("_Item")


class Message(msgspec.Struct):
    """A review, as on the topic. Without `timestamp` it is dated now; null leaves it undated."""

    product_id: str | int
    review_id: str | int
    text: str | None = None
    title: str | None = None
    timestamp: str | float | msgspec.UnsetType | None = msgspec.UNSET
    rating: float | None = None
    category: str | None = None
    product_name: str | None = None
    deleted: bool = False


class Submission(msgspec.Struct, Generic[_Item]):
    reviews: Annotated[list[_Item], msgspec.Meta(max_length=MAX_REVIEWS)]


class Accepted(msgspec.Struct):
    accepted: int


class _Sender:
    """Connects on first use, so that the rest of the server works without Kafka."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"kafka_options": _TIMEOUTS | settings.kafka_options})
        self._connecting = threading.Lock()
        self._publisher: Publisher | None = None

    def send(self, reviews: Sequence[Review]) -> None:
        with self._connecting:
            publisher = self._publisher = self._publisher or Publisher(self._settings)
        try:
            publisher.publish(reviews)
        except InvalidReviewError as error:
            raise HTTPException(
                413, f"A review is too large: {error}. Those before it may be sent."
            ) from None

    def close(self) -> None:
        if self._publisher:
            self._publisher.close()


def _checked(messages: Sequence[msgspec.Raw]) -> list[Review]:
    codec, now_ms, reviews = Codec(), int(time.time() * 1000), []
    for index, message in enumerate(messages):
        try:
            reviews.append(codec.decode(None, bytes(message), now_ms))
        except InvalidReviewError as error:
            raise HTTPException(422, f"In reviews[{index}], {error}. Nothing was sent.") from None
    return reviews


def submitting_routes(settings: Settings) -> APIRouter:
    sender, lane = _Sender(settings), Lane(threads=8)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        yield
        sender.close()

    routes = APIRouter(lifespan=lifespan)

    @routes.post("/reviews", **documented(Accepted, takes=Submission[Message], status=202))
    async def submit(request: Request) -> Response:
        """Send new, edited or deleted reviews to Kafka. The answer comes once Kafka has them all."""
        with lane.place():
            messages = (await read_body(request, Submission[msgspec.Raw])).reviews
            await lane.run(lambda: sender.send(_checked(messages)))
        return reply(Accepted(len(messages)), 202)

    return routes
