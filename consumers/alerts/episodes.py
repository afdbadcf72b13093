"""The decision, from daily counts alone, so that the same reviews always give the same episode.

An episode is a run of days with some evidence of a fall. It is an alert once the evidence has been clear.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from reviewpulse.store.falls import CLEAR_EVIDENCE, Days, Floats, first_recent_day, steepest
from reviewpulse.store.tallies import Integers
from reviewpulse.windows import day_of

_STALE_DAYS = 14
_LONGEST_EPISODE_DAYS = 365


def evidence_on(days: Days, owners: int, today: int) -> tuple[Floats, Integers]:
    """Each owner's evidence of a fall as it stood on that day, and the day on which the fall began."""
    evidence, since = steepest(days, owners, first_recent_day(today), today)
    heard_from = days.owner[(days.day > today - _STALE_DAYS) & (days.day <= today)]
    return evidence * (np.bincount(heard_from, minlength=owners) > 0), since


def clear_episodes(days: Days, evidence: Floats, today: int) -> tuple[NDArray[np.bool_], Integers]:
    """Whose episode has been clear at some point, and on which day it began. `evidence` is today's."""
    lasting, peak, began = evidence > 0, evidence, np.full(len(evidence), today)
    for day in range(today - 1, today - _LONGEST_EPISODE_DAYS, -1):
        if not lasting.any():
            break
        days = days.where(lasting[days.owner])
        then, _ = evidence_on(days, len(evidence), day)
        lasting, peak = then > 0, np.maximum(peak, then)
        began[lasting] = day
    return peak >= CLEAR_EVIDENCE, began


def episode_id(product_id: str, began: int) -> str:
    """The day on which a fall turns clear depends on when one looks; its episode's first day does not."""
    return f"{day_of(began * 24):%Y%m%d}-{hashlib.sha256(product_id.encode()).hexdigest()[:16]}"
