"""What a command costs, in itself and in Redis."""

import os
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from reviewpulse.store.connection import connect
from tests.stack import Stack

REVIEWPULSE = (sys.executable, "-m", "reviewpulse")
HEADER = ["A second", "With start-up", "Consumer µs", "Redis µs", "Consumer MB", "Redis bytes"]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak: int
    redis_cpu: float = 0
    redis_bytes: int = 0


def cost_of(command: Sequence[object], env: dict[str, str] | None = None) -> Cost:
    started, peak = time.monotonic(), 0
    with subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        # Read from /proc: a child's own resource usage starts at the size of this large process.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
            time.sleep(min(0.02, (time.monotonic() - started) / 100))
    _, status, usage = ended
    assert status == 0, command
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak * 1024)


def counting_cost(stack: Stack, command: Sequence[object], reviews: int) -> Cost:
    """From an empty Redis, in a new consumer group. Checks that `reviews` were counted."""
    client = connect(stack.settings.redis)
    client.execute_command("FLUSHALL", "SYNC")
    before = client.info()
    cost = cost_of(command, stack.env | {"REVIEWPULSE_GROUP": uuid.uuid4().hex})
    after = client.info()
    assert (
        int(client.get("counted") or sum(map(int, client.hvals(f"{stack.settings.prefix}:checkpoints"))))
        == reviews
    )
    cpu = sum(after[name] - before[name] for name in ("used_cpu_user", "used_cpu_sys"))
    return cost._replace(redis_cpu=cpu, redis_bytes=after["used_memory"] - before["used_memory"])


def our_cost(stack: Stack, topic: str, reviews: int) -> Cost:
    """Until every product's rates and rankings are derived."""
    return counting_cost(stack, [*REVIEWPULSE, "consume", "--until-idle", "--topic", topic], reviews)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def figures(cost: Cost, start_up: Cost, reviews: int) -> list[float]:
    """The columns of HEADER. `start_up` is the same command's cost on a topic of one review."""
    return [
        reviews / (cost.seconds - start_up.seconds),
        reviews / cost.seconds,
        1e6 * (cost.cpu - start_up.cpu) / reviews,
        1e6 * cost.redis_cpu / reviews,
        cost.peak / 1e6,
        cost.redis_bytes / reviews,
    ]
