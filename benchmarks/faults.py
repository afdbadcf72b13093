"""The long fault run, compared with a recount after every round: python -m benchmarks.faults DATA"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil

from benchmarks.pipeline import dated_reviews
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from reviewpulse.windows import Window
from tests.faults.chaos import FAULTS, Chaos
from tests.live import last_reviews, records_in, shipped_model, some_messages, wait_until_counted
from tests.recount import SHOP, WINDOWS, differences, flatten, recount, score_rows

# These cost the most time, so each comes in only every so many rounds.
_ROUNDS_BETWEEN = {"flush_redis": 4, "restart_broker": 2, "kill_broker": 2, "add_partition": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument(
        "--records", type=int, default=126_000, help="in a round; a fifth repeat, edit or delete"
    )
    parser.add_argument("--faults", type=int, default=21, help="in a round")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    texts, now = [row["text"] for row in dated_reviews(arguments.data)], datetime.now(UTC)
    expected: dict[str, dict] = {window: {} for window in WINDOWS}
    read_to: dict[int, int] = {}
    wrong = records = reviews = 0

    with tempfile.TemporaryDirectory() as folder, Chaos(Path(folder), arguments.seed) as chaos:
        reader = Reader(chaos.client, Keys(chaos.settings.prefix))
        for number in range(arguments.rounds):
            started = time.monotonic()
            messages = some_messages(
                arguments.records, 1000 * arguments.seed + number, 500, lambda c: c.choice(texts)
            )
            messages[::1000] = [b"not JSON"] * len(messages[::1000])
            faults = [fault for fault in FAULTS if number % _ROUNDS_BETWEEN.get(fault, 1) == 0]
            common = [fault for fault in FAULTS if fault not in _ROUNDS_BETWEEN]
            faults += chaos.chance.choices(common, k=max(0, arguments.faults - len(faults)))
            chaos.chance.shuffle(faults)
            chaos.endure(messages, faults)

            # Each round has its own products, so earlier recounts still hold, and are checked again.
            new = records_in(chaos.settings, after=read_to)
            read_to |= {record.partition: record.offset for record in new}
            rows = score_rows(shipped_model(), last_reviews(new))
            records += len(new)
            reviews += len({(m["product_id"], m["review_id"]) for m in messages if isinstance(m, dict)})
            wait_until_counted(chaos.settings, seconds=900)
            for window, counts in expected.items():
                counts |= recount(rows, window, now, now.date())
                counts[SHOP] = _sums(own for product, own in counts.items() if product is not SHOP)
                ranking = reader.ranking(Window.parse(window), now.timestamp(), as_of=now.date())
                found = {row.product_id: flatten(msgspec.to_builtins(row.figures)) for row in ranking}
                [[shop]] = reader.figures([""], [Window.parse(window).span_as_of(now.date())])
                wrong += len(differences(found | {SHOP: _sums([flatten(msgspec.to_builtins(shop))])}, counts))
            megabytes = psutil.Process(chaos.consumers[0].pid).memory_info().rss / 1e6
            print(
                f"Round {number + 1}: {reviews:,} reviews in {records:,} records, "
                f"{chaos.inflicted.total()} faults, {wrong} differences; "
                f"first consumer {megabytes:.0f} MB; {time.monotonic() - started:.0f} s",
                flush=True,
            )
        print(", ".join(f"{fault} {count}" for fault, count in sorted(chaos.inflicted.items())))
    sys.exit(bool(wrong))


def _sums(figures) -> dict:
    total: Counter = Counter()
    for own in figures:
        total.update({name: count for name, count in own.items() if isinstance(count, int)})
    return dict(total)


if __name__ == "__main__":
    main()
