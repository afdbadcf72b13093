from contextlib import closing
from datetime import date, timedelta
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewpulse.errors import ServiceError, StaleError
from reviewpulse.store.figures import wilson_interval
from reviewpulse.store.rescoring import SupersededError
from reviewpulse.store.tallies import MAX_LABELS, Cells, pack, unpack
from reviewpulse.windows import LAST_BUCKET, UNDATED, Window
from tests.store.counting_rig import Rig
from tests.store.word_model import WordModel

EVER = (UNDATED, LAST_BUCKET)


@pytest.fixture
def rig(redis_url):
    with closing(Rig(redis_url)) as rig:
        yield rig


def review(number, text="good.", product="p", **fields):
    return {"product_id": product, "review_id": number, "text": text, **fields}


def meanwhile(rig, action):
    """Run `action` between the next round's reading and its writing."""
    evalsha, calls = rig.client.evalsha, []

    def interposed(*arguments):
        result = evalsha(*arguments)
        if not calls:
            calls.append(arguments)
            action()
        return result

    rig.client.evalsha = interposed


def test_wilson_interval_matches_known_values():
    assert wilson_interval(8, 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(0, 1) == (0, pytest.approx(0.7935, abs=1e-4))
    assert wilson_interval(1, 0) == (pytest.approx(0.2065, abs=1e-4), 1)


CELL = st.tuples(st.integers(0, 3), st.integers(0, LAST_BUCKET), st.integers(0, MAX_LABELS - 1))


@given(st.dictionaries(CELL, st.integers(-300_000, 300_000) | st.sampled_from([65_535, 65_536, 131_070])))
def test_packing_keeps_any_counts(counts):
    rows = np.array([(*cell, count) for cell, count in sorted(counts.items())], np.int64).reshape(-1, 4)
    cells = unpack(pack(Cells(*rows.T), 5)).cells
    cells = cells.merged(cells.bucket)
    found = np.column_stack([cells.owner, cells.bucket, cells.label, cells.count])
    assert found.tolist() == rows[rows[:, 3] != 0].tolist()


def test_one_review_does_not_top_a_ranking(rig):
    rig.send(
        review(1, product="lone"), *(review(n, "bad." if n < 5 else "good.", "proven") for n in range(50))
    )
    rig.send(
        review(1, "bad.", "unlucky"), *(review(n, "good." if n < 5 else "bad.", "poor") for n in range(50))
    )
    rig.refresh()
    assert rig.client.zrange(f"{rig.prefix}:best:7d", 0, 0, desc=True) == [b"proven"]
    assert rig.client.zrange(f"{rig.prefix}:worst:7d", 0, 0) == [b"poor"]


def test_a_short_ranking_sees_changes_that_are_not_derived_yet(rig):
    rig.send(*(review(n, product=f"p{size}") for size in range(1, 60) for n in range(size)))
    rig.refresh()
    rig.send(*(review(n, deleted=True, product=f"p{size}") for size in (58, 59) for n in range(size)))
    rig.send(*(review(n, product="p1") for n in range(100)))
    best = rig.reader.ranking(Window.parse("all"), rig.now.timestamp(), limit=3)
    assert [row.product_id for row in best] == ["p1", "p57", "p56"]


def test_a_round_of_many_parts_reaches_every_product(rig):
    rig.send(*(review(1, product=f"p{number}") for number in range(2300)))
    rig.refresh()
    assert rig.client.zcard(f"{rig.prefix}:best:24h") == 2300
    assert all(rig.rates(f"p{number}")["windows"]["7d"]["positive"] == 1 for number in range(2300))


def test_rates_say_until_when_they_hold_and_then_roll(rig):
    rig.send(review(1, timestamp="2026-03-10T05:59:00"))
    rig.refresh()
    assert (rig.rates("p")["as_of"], rig.rates("p")["valid_until"]) == (
        "2026-03-10T22:30:00Z",
        "2026-03-11T05:00:00Z",
    )
    rig.now += timedelta(hours=6, minutes=29)
    assert not rig.refresher.is_due(rig.now.timestamp())
    rig.now += timedelta(minutes=1)
    rig.refresh()
    windows = rig.rates("p")["windows"]
    assert (windows["24h"]["positive_rate"], windows["7d"]["positive_rate"]) == (None, 1)
    assert rig.rates("p")["valid_until"] == "2026-03-17T00:00:00Z"


def test_daily_history_holds_late_reviews_in_their_own_day(rig):
    rig.send(review(1), review(2, "bad.", timestamp="2019-12-31T23:59:59Z"), review(3, timestamp=None))
    rig.refresh()
    dates = [date(2019, 1, 1) + timedelta(days=number) for number in range(3000)]
    figures = rig.reader.figures(["p"], map(Window.parse("1d").span_as_of, dates))
    days = {
        day: (own.positive, own.negative) for day, [own] in zip(dates, figures, strict=True) if own.reviews
    }
    assert days == {date(2019, 12, 31): (0, 1), date(2026, 3, 10): (1, 0)}


def test_counts_stay_small_under_many_reviews_and_edits(rig):
    for text in ("good price.", "bad battery.") * 3:
        rig.send(*(review(n, text) for n in range(500)))
        rig.refresh()
    assert rig.client.strlen(rig.keys.of("p", "counts")) < 100
    assert rig.rates("p")["windows"]["all"]["aspects"] == {"battery": {"positive": 0, "negative": 500}}


def test_a_deleted_review_leaves_only_its_ledger_entry(rig):
    rig.send(review(1, "bad battery, says Ann.", product_name="Lamp"))
    rig.refresh()
    assert [quote.text for quote in rig.reader.quotes("p")] == ["bad battery, says Ann."]
    assert rig.rates("p")["name"] == "Lamp"
    rig.send(review(1, deleted=True))
    rig.refresh()
    assert [key for key in rig.snapshot() if b"{p:" in key] == [rig.keys.of("p", "reviews").encode()]
    assert all(rig.client.ttl(key) == -1 for key in rig.snapshot())


def test_alerts_are_told_only_of_products_with_enough_reviews_to_fall(rig):
    def told_after(*messages):
        rig.send(*messages)
        rig.refresh()
        return bool(rig.client.srem(rig.keys.changed, "p"))

    assert not told_after(*map(review, range(9)))
    assert told_after(review(9))
    assert told_after(*(review(number, deleted=True) for number in range(5)))


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_quotes_stay_few_and_the_newest_as_reviews_pile_up(rig, batch):
    days = Random(batch).sample(range(300), 300)
    messages = [
        review(day, f"{'bad' if day % 2 else 'good'} price {day}.", timestamp=1_700_000_000 + day * 86_400)
        for day in days
    ]
    for start in range(0, len(messages), batch):
        rig.send(*messages[start : start + batch])
    assert [quote.review_id for quote in rig.reader.quotes("p")] == [str(299 - n) for n in range(6)]
    assert rig.client.llen(rig.keys.of("p", "quotes")) < 96
    rig.send(review(299, "good battery."), review(299, "bad battery."), review(298, deleted=True))
    texts = {quote.text for quote in rig.reader.quotes("p") if quote.review_id in ("298", "299")}
    assert texts == {"bad battery."}


@pytest.mark.parametrize("review_id", ["a" * 40, "\0" * 300, "😀" * 512], ids=["short", "nul", "longest"])
def test_a_quote_goes_with_its_review_whatever_its_id(rig, review_id):
    rig.send(review(review_id, "bad battery."), review(review_id[1:], "bad price.", timestamp=None))
    rig.send(review(review_id, deleted=True))
    assert [(quote.review_id, quote.day) for quote in rig.reader.quotes("p")] == [(review_id[1:], None)]


def test_quotes_are_the_newest_three_in_any_order_of_arrival(rig):
    rig.send(
        *(review(day, f"bad price {day}.", timestamp=f"2026-02-{day:02}") for day in (5, 9, 1, 7, 3, 8, 2))
    )
    assert [quote.text for quote in rig.reader.quotes("p")] == [
        "bad price 9.",
        "bad price 8.",
        "bad price 7.",
    ]


def test_models_with_other_labels_share_the_counts(rig):
    rig.send(review(1, "good camera price."), review(2, "bad camera battery."))
    rig.open(model=WordModel("other", ("toy", "camera"), ("battery", "smell")))
    rig.send(review(2, "bad toy smell."), review(3, "good camera battery."))
    [[figures]] = rig.reader.figures(["p"], [EVER])
    assert figures.models == {"words": 1, "other": 2}
    splits = figures.topics | figures.aspects
    assert {name: (own.positive, own.negative) for name, own in splits.items()} == {
        "camera": (2, 0), "toy": (0, 1), "price": (1, 0), "battery": (1, 0), "smell": (0, 1),
    }  # fmt: skip


def test_a_rescore_moves_quotes_keeps_the_latest_name_and_yields_to_a_later_run(rig):
    rig.send(review(1, "bad smell and price.") | {"product_name": "Old"}, review(2) | {"product_name": "New"})
    first = rig.rescoring(WordModel("first"))(rig.log)
    rig.rescoring(WordModel("other", aspects=("smell",)))(rig.log[:1])()
    with pytest.raises(SupersededError):
        first()
    assert [quote.aspect for quote in rig.reader.quotes("p") if quote.review_id == "1"] == ["smell"]
    assert (rig.reader.names(["p"]), rig.reader.models()) == (["New"], {"words": 1, "other": 1})


def test_a_rescore_notices_that_redis_lost_its_batch(rig):
    rig.send(review(1), review(2))
    rescore = rig.rescoring(WordModel("other"))
    before = rig.snapshot()
    rescore(rig.log[:1])()
    rig.restore(before)
    with pytest.raises(StaleError):
        rescore(rig.log[1:])()


def test_label_ids_from_before_a_rollback_are_refused(rig):
    before = rig.snapshot()
    rig.open(model=WordModel("other", ("toy",)))
    rig.restore(before)
    with pytest.raises(StaleError):
        rig.send(review(1))


def test_a_review_that_arrives_during_a_round_is_kept(rig):
    rig.send(review(1), review(2), review(3))
    rig.refresh()
    rig.send(review(4), review(5))
    meanwhile(rig, lambda: rig.send(review(6, "bad.")))
    rig.refresh()
    figures = rig.rates("p")["windows"]["all"]
    assert (figures["positive"], figures["negative"]) == (5, 1)


def test_a_round_that_spans_a_rollback_is_thrown_away(rig):
    rig.send(review(1))
    rig.refresh()
    before = rig.snapshot()
    rig.send(review(2), review(3))
    meanwhile(rig, lambda: rig.restore(before))
    rig.refresh()
    assert rig.snapshot() == before


def test_a_later_layout_is_refused(rig):
    rig.client.hset(rig.keys.meta, "layout", 2)
    for action in (rig.open, rig.reader.status):
        with pytest.raises(ServiceError, match="layout 2"):
            action()
