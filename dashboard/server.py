"""Runs the application on one address."""

import gc
import logging
import socket
import sys
from contextlib import ExitStack, suppress

import uvicorn

from dashboard.guard import is_loopback
from reviewpulse.errors import UsageError
from reviewpulse.settings import Settings

_SHORTEST_TOKEN = 16
_MAKE_TOKEN = "Set REVIEWPULSE_TOKEN to a long random text, such as the output of: openssl rand -hex 24"


def run(settings: Settings, host: str, port: int) -> None:
    token = settings.token
    if not token and not is_loopback(host):
        raise UsageError(
            f"Other machines could reach {host or 'that address'}, so it needs a token. {_MAKE_TOKEN}"
        )
    if token and (len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable())):
        raise UsageError(f"A token has at least {_SHORTEST_TOKEN} ASCII characters. {_MAKE_TOKEN}")
    with _listen(host, port) as listener, suppress(KeyboardInterrupt), ExitStack() as held:
        # These take seconds to import, which a wrong address or token shouldn't have to wait for.
        from dashboard.app import make_app
        from models.serving import serving

        model_log = logging.getLogger("models")
        model_log.addHandler(logging.StreamHandler())
        model_log.setLevel(logging.INFO)
        config = uvicorn.Config(
            make_app(settings, held.enter_context(serving(settings.model))),
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
        # A read waits this long for the interpreter, several times over, while another thread computes.
        sys.setswitchinterval(0.0005)
        # A full collection of what the imports made would stall every request.
        gc.freeze()
        shown = f"[{host}]" if ":" in host else host
        print(f"ready: http://{shown}:{listener.getsockname()[1]}/", flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise UsageError(
            f"Can't listen on {host}, port {port}: {reason}. Try another --port or --host."
        ) from None
    # Connections inherit this. asyncio sets it only on sockets that it made; without it replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
