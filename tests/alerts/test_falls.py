from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.alerts import simulate
from reviewpulse.store.falls import Days, steepest

HISTORY = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)).filter(any), max_size=12)


def as_days(histories):
    rows = [(o, day, *counts) for o, own in enumerate(histories) for day, counts in enumerate(own, 1)]
    return Days(*np.array(rows, np.int64).reshape(-1, 4).T)


def fit(days):
    totals = [sum(column) for column in zip(*days, strict=True)]
    return sum(count * log(count / sum(totals)) for count in totals if count)


@given(st.lists(HISTORY, min_size=1, max_size=5))
def test_evidence_is_the_likelihood_ratio_whatever_else_is_in_the_batch(histories):
    evidence, since = steepest(as_days(histories), len(histories), 1, 12)
    for own, found, day in zip(histories, evidence, since, strict=True):
        assert found == pytest.approx(steepest(as_days([own]), 1, 1, 12)[0][0])
        if found:
            assert found == pytest.approx(fit(own[: day - 1]) + fit(own[day - 1 :]) - fit(own))


def test_a_small_simulation_stays_within_the_documented_figures():
    assert np.isfinite(simulate(7, 1000, 10, 0.85, 0.85)).sum() <= 1
    assert np.median(simulate(7, 200, 10, 0.85, 0.5)) <= 50
