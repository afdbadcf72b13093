"""Checks `report` against a recount of `score`, on real reviews: python -m benchmarks.recount DATA"""

import json
import sys
from datetime import UTC, date, datetime
from pathlib import Path

from benchmarks.pipeline import dated_reviews, own_stack, write_lines
from reviewpulse.store.connection import connect
from tests.live import eventually
from tests.recount import WINDOWS, Scored, differences, flatten_report, recount

DAYS = (None, date(2005, 6, 30), date(2013, 12, 31), date(2014, 3, 1), date(2017, 1, 15))


def main(data: Path) -> None:
    reviews, now = dated_reviews(data), datetime.now(UTC)
    with own_stack() as stack:
        path, client = write_lines(stack.folder / "reviews.jsonl", reviews), connect(stack.settings.redis)
        rows = [
            Scored(
                json.loads(line),
                datetime.fromisoformat(row["timestamp"]).replace(tzinfo=UTC),
                row.get("rating"),
            )
            for line, row in zip(stack.start("score", path).stdout, reviews, strict=True)
        ]
        expected = {(window, day): recount(rows, window, now, day) for window in WINDOWS for day in DAYS}

        def compare(stage: str, prefix: str) -> int:
            wrong = 0
            for (window, day), counts in expected.items():
                flags = ["--prefix", prefix, "--window", window, *(["--as-of", day] if day else [])]
                report = json.loads(stack.run("report", "--json", "--limit", 0, *flags).stdout)
                wrong += len(differences(flatten_report(report), counts))
            compared = sum(map(len, expected.values()))
            print(f"{stage}: {wrong} of {compared:,} rows differ, in {len(expected)} reports", flush=True)
            return wrong

        wrong = 0
        for stage in (f"{len(reviews):,} reviews", "all published again"):
            stack.run("publish", path)
            stack.run("consume", "--until-idle", "--prefix", "one")
            wrong += compare(stage, "one")

        def counted() -> int:
            return sum(map(int, client.hvals("two:checkpoints")))

        victim, survivor = (stack.start("consume", "--until-idle", "--prefix", "two") for _ in range(2))
        eventually(lambda: counted() > len(reviews) // 2)
        victim.kill()
        stage = f"two consumers, one killed at record {counted():,} of {2 * len(reviews):,}"
        wrong += bool(survivor.wait()) + compare(stage, "two")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
