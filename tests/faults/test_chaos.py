from tests.faults.chaos import FAULTS, Chaos
from tests.live import assert_exact, some_messages


def test_counts_are_exact_after_every_kind_of_fault(tmp_path):
    with Chaos(tmp_path, seed=1) as chaos:
        faults = chaos.chance.sample(FAULTS, len(FAULTS))
        # A flush makes the consumers count everything again, which would hide what earlier faults did.
        faults.sort(key=lambda fault: fault != "flush_redis")
        chaos.endure(some_messages(13_000), faults)
        assert_exact(chaos.settings)
