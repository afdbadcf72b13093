"""False alarms and delay of the alerts, by simulation through their own decision code.

    python benchmarks/alerts.py [--products 20000]

Reviews arrive at random, 10 a day on average, after 208 days at a steady rate. Each product is judged at the
start of each day and after each negative review; a positive one can only weaken the evidence of a fall.
"""

import argparse

import numpy as np

from consumers.alerts.episodes import evidence_on
from reviewpulse.store.falls import CLEAR_EVIDENCE, PAST_DAYS, RECENT_DAYS, Days, first_recent_day

MONTH = 30
PAST = PAST_DAYS + RECENT_DAYS
CHUNK = 5000


def is_clear(counts, today):
    """`counts` is indexed by sentiment (positive first), product and day."""
    first = first_recent_day(today)
    # The test only ever adds up the days before the recent ones, so one row stands for them all.
    past = counts[:, :, first - PAST_DAYS : first].sum(axis=2, keepdims=True)
    positive, negative = np.concatenate([past, counts[:, :, first : today + 1]], axis=2)
    owner, column = np.nonzero(positive + negative)
    days = Days(owner, column + first - 1, positive[owner, column], negative[owner, column])
    return evidence_on(days, len(positive), today)[0] >= CLEAR_EVIDENCE


def month(random, products, per_day, before, after):
    """For each product, how many reviews at the rate `after` came before its alert; infinity for no alert."""
    counts = np.zeros((2, products, PAST + MONTH), np.int32)
    shares = np.array([before, 1 - before])[:, None, None]
    counts[:, :, :PAST] = random.poisson(per_day * shares, (2, products, PAST))
    # A fall starts at any moment of its first day.
    starts = random.random(products) * (before != after)
    seen, delay = np.zeros(products), np.full(products, np.inf)

    def judge(chosen, today):
        chosen = np.flatnonzero(chosen & np.isinf(delay))
        caught = chosen[is_clear(counts[:, chosen], today)]
        delay[caught] = seen[caught]

    for today in range(PAST, PAST + MONTH):
        judge(np.ones(products, bool), today)
        clock = np.full(products, float(today - PAST))
        while (
            arrived := (clock := clock + random.exponential(1 / per_day, products)) < today - PAST + 1
        ).any():
            negative = arrived & (random.random(products) >= np.where(clock >= starts, after, before))
            counts[0, :, today] += arrived & ~negative
            counts[1, :, today] += negative
            seen += arrived & (clock >= starts)
            judge(negative, today)
    return delay


def simulate(seed, products, per_day, before, after):
    random = np.random.default_rng(seed)
    sizes = np.diff([*range(0, products, CHUNK), products])
    return np.concatenate([month(random, size, per_day, before, after) for size in sizes])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--products", type=int, default=20_000, help="Steady products at each rate.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for rate in (0.85, 0.95, 0.7, 0.5):
        alarms = np.isfinite(simulate(options.seed, options.products, 10, rate, rate)).sum()
        share = 1000 * alarms / options.products
        print(
            f"steady at {rate:.0%}: {alarms} false alarms, {share:.2f} per 1,000 products a month", flush=True
        )
    for per_day, after in ((10, 0.5), (10, 0.2), (10, 0.7), (2, 0.5)):
        delay = simulate(options.seed, 2000, per_day, 0.85, after)
        median, slow = np.quantile(delay, [0.5, 0.9], method="higher")
        print(
            f"85% to {after:.0%} at {per_day} a day: median {median:.0f} reviews, 90% within {slow:.0f}, "
            f"{np.isfinite(delay).mean():.1%} within a month"
        )


if __name__ == "__main__":
    main()
