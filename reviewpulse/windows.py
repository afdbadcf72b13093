"""Windows, and the hourly buckets that they are made of."""

import re
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from reviewpulse.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# A bucket is a UTC hour, counted from the day before 1970. That leaves day 0 for undated reviews.
UNDATED = 0
LAST_BUCKET = (1 << 22) - 1
_DAY_ZERO = date(1969, 12, 31).toordinal()

LONGEST_HOURS = 72
LONGEST_DAYS = 3660
DEFAULT_WINDOWS = ("24h", "7d", "30d", "90d", "all")


def bucket_at(seconds: float) -> int:
    return int(seconds // 3600) + 24


def buckets_at(milliseconds: "NDArray[np.int64]") -> "NDArray[np.int64]":
    return milliseconds // 3_600_000 + bucket_at(0)


def bucket_start(bucket: int) -> int:
    """When the bucket begins, in epoch seconds."""
    return (bucket - 24) * 3600


def day_of(bucket: int) -> date:
    return date.fromordinal(_DAY_ZERO + bucket // 24)


def last_bucket_of(day: date) -> int:
    return (day.toordinal() - _DAY_ZERO) * 24 + 23


@dataclass(frozen=True)
class Window:
    """The last `length` steps of `step` hours each, ending with the current one. `all` has no length."""

    name: str
    length: int | None
    step: int

    @classmethod
    def parse(cls, name: str) -> "Window":
        name = name.strip().lower()
        if name == "all":
            return cls(name, None, 24)
        if match := re.fullmatch(r"([1-9][0-9]{0,3})([hd])", name):
            step, longest = (1, LONGEST_HOURS) if match[2] == "h" else (24, LONGEST_DAYS)
            if int(match[1]) <= longest:
                return cls(name, int(match[1]), step)
        raise UsageError(
            f"'{name}' is not a window. Give hours (1h to {LONGEST_HOURS}h), "
            f"days (1d to {LONGEST_DAYS}d) or all."
        )

    def span(self, now: int) -> tuple[int, int]:
        """The first and last bucket of the window while the clock is in bucket `now`."""
        if self.length is None:
            return UNDATED, LAST_BUCKET
        end = (now // self.step + 1) * self.step
        return max(end - self.length * self.step, 24), end - 1

    def span_as_of(self, day: date) -> tuple[int, int]:
        """The first and last bucket of the window that ends with `day`."""
        if day.year < 1970:
            raise UsageError("History starts in 1970, so the as-of day can't be earlier.")
        if self.length is not None and self.length * self.step % 24:
            raise UsageError(f"History is kept by day, so {self.name} has no as-of day. Use 24h or days.")
        last = last_bucket_of(day)
        return self.span(last)[0], last
