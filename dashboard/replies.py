"""JSON in and out through msgspec, with its types described in the OpenAPI document."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from anyio import move_on_after
from fastapi import HTTPException, Request, Response

MAX_BODY_BYTES = 2 << 20

_BODY_SECONDS = 60
_REFERENCE = "#/components/schemas/{name}"
_T = TypeVar("_T")

# Every type that a route has declared, by name.
SCHEMAS: dict[str, Any] = {}


class Problem(msgspec.Struct):
    """Why a request has no answer, or none yet."""

    detail: str


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply(Problem(reason), status, headers)


def content(kind: Any) -> dict[str, Any]:
    [schema], named = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    SCHEMAS.update(named)
    return {"content": {"application/json": {"schema": schema}}}


def documented(returns: Any, *, takes: Any = None, status: int = 200, slow: bool = False) -> dict[str, Any]:
    """Arguments for a route's decorator. A `slow` route may answer 202 while it works."""
    problem = content(Problem)
    responses = {status: content(returns), "4XX": {"description": "Refused", **problem}}
    responses[503] = {"description": "Busy, or Redis or Kafka can't be reached", **problem}
    if slow:
        responses[202] = {"description": "Being worked out; ask again", **problem}
    body = {"requestBody": {"required": True, **content(takes)}} if takes else None
    return {"status_code": status, "responses": responses, "openapi_extra": body}


async def read_body(request: Request, kind: type[_T]) -> _T:
    too_large = HTTPException(413, f"A body holds at most {MAX_BODY_BYTES >> 20} MiB. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    with move_on_after(_BODY_SECONDS) as patience:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    if patience.cancelled_caught:
        raise HTTPException(408, f"The body took more than {_BODY_SECONDS} seconds to arrive.")
    try:
        return msgspec.json.decode(bytes(body), type=kind)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"The body is wrong: {error}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON in UTF-8: {error}.") from None
