"""A Redis that keeps its data and evicts nothing."""

from collections.abc import Sequence
from pathlib import Path

from reviewpulse.local.cache import redis_executable
from reviewpulse.local.ports import LOOPBACK
from reviewpulse.local.server import Server


class RedisServer(Server):
    """`arguments`, as in ["--maxmemory", "50mb"], go to redis-server and win over our configuration file.

    With ["--sentinel"], pass ready="Sentinel ID is". That file is written afresh at each start.
    """

    name = "Redis"

    def __init__(
        self,
        data_dir: Path | str,
        port: int,
        arguments: Sequence[str] = (),
        *,
        ready: str = "Ready to accept connections",
    ) -> None:
        super().__init__(data_dir, port, ready)
        self.arguments = list(arguments)

    @property
    def url(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}"

    def _commands(self) -> list[Sequence[str | Path]]:
        configuration = self.data_dir / "redis.conf"
        configuration.write_text(
            f'bind {LOOPBACK}\nport {self.port}\nappendonly yes\nsave ""\nmaxmemory-policy noeviction\n'
            # At the default of 64mb, a backfill has Redis fork and rewrite the file every few seconds.
            "auto-aof-rewrite-min-size 512mb\n"
            # Otherwise Redis refuses to start on a machine that lacks the locale that we name.
            "locale-collate C\n"
        )
        return [[redis_executable(), configuration, *self.arguments]]
