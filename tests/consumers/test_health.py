from types import SimpleNamespace

from consumers.counting import Counted
from consumers.stats import Stats
from consumers.watcher import Look


def note(stats, now, span=(5, 5), end=5, unscored=0):
    records = [SimpleNamespace(timestamp=1000 * now)] * (span[1] - span[0])
    stats.note_batch(records, Counted([], [], unscored, 0, 0), now)
    stats.note_progress({0: span[1]}, Look({} if end is None else {0: end}, 1, now), now)
    return stats.problems(now)


def test_an_idle_partition_is_healthy_and_a_stuck_one_is_not():
    stats = Stats("model", 0)
    assert stats.problems(0) == ["starting"]
    assert note(stats, 0) == note(stats, 1000) == note(stats, 1020, end=9) == []
    assert note(stats, 1040, end=9) == ["Partition 0 has been stuck for 40 s."]
    assert note(stats, 1041, (5, 6), end=9) == []
    assert note(stats, 1081, (6, 6), end=None) == ["Partition 0 has been stuck for 40 s."]


def test_silence_is_unhealthy():
    stats = Stats("model", 0)
    note(stats, 0)
    assert stats.problems(60) == ["Nothing has reached Redis for 60 s."]
    assert (stats.is_hung(60), stats.is_hung(600)) == (False, True)


def test_a_flood_of_unscored_records_is_unhealthy_until_it_passes():
    stats = Stats("model", 0)
    assert note(stats, 0, (0, 100), 100, unscored=60) == []
    assert note(stats, 1, (100, 1100), 1100, unscored=1000) == ["96% of recent records are unscored."]
    assert note(stats, 600, (1100, 1100), 1100) == []
