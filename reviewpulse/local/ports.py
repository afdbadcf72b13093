"""Loopback ports."""

import itertools
import os
import socket

from reviewpulse.errors import ServiceError

LOOPBACK = "127.0.0.1"

# Below the range that outgoing connections draw on, so none takes the port while its server is starting.
_PORTS = range(20_000, 32_768)
# Never the same port twice in one process, and far apart in processes that were started together.
_turns = itertools.count(os.getpid() * 97)


def is_free(port: int) -> bool:
    try:
        # macOS lets a loopback socket shadow another program's wildcard one, so both are tried.
        for host in (LOOPBACK, ""):
            with socket.socket() as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))
    except OSError:
        return False
    return True


def free_port() -> int:
    for turn in itertools.islice(_turns, len(_PORTS)):
        if is_free(port := _PORTS[turn % len(_PORTS)]):
            return port
    raise ServiceError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free.")


def require_free(port: int, user: str) -> None:
    if not is_free(port):
        raise ServiceError(
            f"{user} can't listen on port {port}: it is in use or reserved. "
            "Stop the program that holds it, or choose another port."
        )
