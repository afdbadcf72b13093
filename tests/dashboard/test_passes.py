import threading

import pytest
from fastapi import HTTPException

from dashboard.passes import Passes


def test_a_long_pass_is_shared_and_its_answer_kept():
    passes, finish, runs = Passes(2), threading.Event(), []

    def work():
        runs.append(finish.wait())
        return "done"

    with pytest.raises(HTTPException) as pending:
        passes.get("key", work)
    assert pending.value.status_code == 202
    finish.set()
    assert [passes.get("key", work).value for _ in range(3)] == ["done"] * 3
    assert len(runs) == 1


def test_a_failed_pass_is_reported_and_tried_again():
    passes, outcomes = Passes(2), [lambda: 1, lambda: 1 / 0]

    def work():
        return outcomes.pop()()

    with pytest.raises(ZeroDivisionError):
        passes.get("key", work)
    assert passes.get("key", work).value == 1
