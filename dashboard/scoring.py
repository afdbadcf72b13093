"""POST /v1/score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Generic, TypeVar

import msgspec
from fastapi import APIRouter, Request, Response

from dashboard.lane import Lane
from dashboard.replies import documented, read_body, reply
from models.output import ScoredReview, describe
from models.scores import Model
from models.serving import Served
from reviewpulse.review import MAX_CHARACTERS, Review
from reviewpulse.store.figures import wilson_interval

MAX_TEXTS = 10_000
# A large request takes its turn again for each part, so a small one doesn't wait for all of it.
_PART_CHARACTERS = 20_000

_Result = TypeVar("_Result")


class Texts(msgspec.Struct):
    texts: Annotated[
        list[Annotated[str, msgspec.Meta(max_length=MAX_CHARACTERS)]], msgspec.Meta(max_length=MAX_TEXTS)
    ]


class Scored(msgspec.Struct, Generic[_Result]):
    positive_rate: float | None
    interval: tuple[float, float] | None
    positive: int
    negative: int
    unscored: int
    model: str
    results: list[_Result]


def scoring_routes(served: Served) -> APIRouter:
    routes, lane = APIRouter(), Lane(threads=1)

    def score_part(model: Model, reviews: Sequence[Review]) -> list[tuple[str, msgspec.Raw]]:
        results = describe(model, reviews, model.score(reviews))
        return [(result.sentiment, msgspec.Raw(msgspec.json.encode(result))) for result in results]

    @routes.post("/score", **documented(Scored[ScoredReview], takes=Texts))
    async def score(request: Request) -> Response:
        """Score texts and their sentences. Nothing is stored, and neither Kafka nor Redis is needed."""
        # One model scores all of a request.
        results, model = [], served.model
        with lane.place():
            for part in _parts((await read_body(request, Texts)).texts):
                results += await lane.run(partial(score_part, model, part))
        counts = Counter(sentiment for sentiment, _ in results)
        good, bad = counts["positive"], counts["negative"]
        rate, interval = (good / (good + bad), wilson_interval(good, bad)) if good + bad else (None, None)
        encoded = [result for _, result in results]
        return reply(Scored(rate, interval, good, bad, counts["unscored"], model.version, encoded))

    return routes


def _parts(texts: Sequence[str]) -> Iterator[list[Review]]:
    part, characters = [], 0
    for text in texts:
        part.append(Review("", "", text))
        characters += len(text) + 1
        if characters >= _PART_CHARACTERS:
            yield part
            part, characters = [], 0
    if part:
        yield part
