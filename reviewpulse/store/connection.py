"""Connecting to Redis, checking that it can keep exact counts, and its errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import hiredis
import redis
from redis import exceptions
from redis.connection import parse_url
from redis.sentinel import Sentinel

from reviewpulse.errors import ServiceError, UnavailableError, UsageError
from reviewpulse.store.keys import Keys

_URL_FORMS = (
    "The Redis URL is wrong. Write redis://[user:password@]host:port[/db], rediss://... for TLS, or "
    "redis+sentinel://host:port,host:port/master[/db]; percent-encode any punctuation in the password."
)


class _Packer:
    """redis-py's own packer spends a microsecond in Python on each argument, and we send a million."""

    def pack(self, command: str, *arguments: str | bytes | float) -> list[bytes]:
        words: Any = (*command.split(), *arguments)
        return [hiredis.pack_command(words)]


_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "socket_timeout": 15, "command_packer": _Packer()}


def connect(url: str) -> Any:
    """A client that connects on first use."""
    try:
        parts = urlsplit(url)
        # An unencoded '/', '?' or '#' in a password would turn its start into the host, which errors show.
        if parts.scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        if parts.scheme.endswith("+sentinel"):
            return _through_sentinel(url)
        client = redis.Redis.from_url(url, **_OPTIONS)
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError, exceptions.RedisError):
        raise UsageError(_URL_FORMS) from None
    return client


def _through_sentinel(url: str) -> Any:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    master, _, database = parts.path.strip("/").partition("/")
    if not master:
        raise ValueError
    plain = f"redis://{login}{at}master/{database}?{parts.query}"
    options: dict[str, Any] = _OPTIONS | parse_url(plain)  # type: ignore[no-untyped-call]
    del options["host"]
    options["ssl"] = parts.scheme.startswith("rediss")
    own_login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    shared = {name: value for name, value in options.items() if name.startswith(("ssl", "socket_"))}
    addresses = [(a.hostname, a.port or 26379) for a in (urlsplit(f"//{host}") for host in hosts.split(","))]
    # The other sentinels are the retry.
    sentinels: Any = Sentinel
    return sentinels(addresses, sentinel_kwargs=shared | own_login | {"retry": None}).master_for(
        master, **options
    )


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn redis-py's errors into ServiceError."""
    try:
        yield
    except exceptions.RedisError as error:
        parts = urlsplit(url)
        where = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
        reason = str(error).rstrip(".")
        if isinstance(error, exceptions.AuthenticationError):
            raise ServiceError(f"{where} refused the user name or password, or wants one.") from None
        if isinstance(error, exceptions.OutOfMemoryError):
            raise UnavailableError(f"{where} is out of memory. Counting goes on once it has room.") from None
        if isinstance(error, exceptions.BusyLoadingError):
            raise UnavailableError(f"{where} is still loading its data.") from None
        if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
            # Sentinel errors list each client that was tried, with its options.
            raise ServiceError(
                f"Can't reach {where} ({reason.partition(' : ')[0]}). "
                "Check the URL, or start one with: reviewpulse local"
            ) from None
        raise ServiceError(f"{where} refused a command: {reason}.") from None


def check_server(client: Any) -> None:
    """Refuse a server on which counts could go wrong unnoticed. Uses INFO: managed Redis denies CONFIG."""
    info = client.info()
    if info.get("cluster_enabled"):
        raise ServiceError(
            "This is a Redis Cluster. Counts and checkpoints must change in one atomic step, "
            "which a cluster can't do across products. Use a single primary, with Sentinel if you like."
        )
    policy = str(info.get("maxmemory_policy", ""))
    if policy.startswith("allkeys"):
        raise ServiceError(
            f"This Redis has the eviction policy {policy}, so it may drop counts without notice. "
            "Set maxmemory-policy to noeviction or to a volatile-* policy."
        )
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        raise ServiceError(f"This is Redis {info['redis_version']}; reviewpulse needs 7 or later.")


class Script:
    """Files in lua/, joined. The shebang makes a full Redis refuse it whole, before its first write."""

    def __init__(self, client: Any, keys: Keys, *names: str, flags: str = "") -> None:
        parts = [(files(__package__) / "lua" / f"{name}.lua").read_text() for name in ("common", *names)]
        self._run = client.register_script("\n".join([f"#!lua flags={flags}", *parts]))
        self._meta = [keys.meta]

    def __call__(self, *arguments: str | bytes | float) -> Any:
        return self._run(self._meta, arguments)
