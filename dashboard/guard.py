"""Who may ask, and what browsers are told about every answer."""

import re
import secrets
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard.replies import refusal

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """With a token, the API needs it. Without one, it answers only local programs and its own page."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/v1/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if is_api else "no-cache"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        headers = Headers(scope=scope)
        objection = (
            self._token_objection(headers, is_api) if self._token else _site_objection(headers, is_api)
        )
        return await (objection or self._app)(scope, receive, send_with_headers)

    def _token_objection(self, headers: Headers, is_api: bool) -> ASGIApp | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if not is_api or (scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token)):
            return None
        return refusal(401, "Send the token, as: Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})


def _site_objection(headers: Headers, is_api: bool) -> ASGIApp | None:
    host = headers.get("host", "")
    # Another site can point its own name at 127.0.0.1, and browsers then treat us as part of that site.
    if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
        return refusal(403, "Use 127.0.0.1 or localhost. To serve another name, set REVIEWPULSE_TOKEN.")
    own_origin = headers.get("origin") in (None, f"http://{host}")
    own_site = headers.get("sec-fetch-site") in (None, "none", "same-origin")
    if is_api and not (own_origin and own_site):
        return refusal(403, "Pages of other sites may not use this API.")
    return None
