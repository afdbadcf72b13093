import json
from datetime import timedelta

import pytest

from tests.store.word_model import WordModel

DAY = timedelta(days=1)


def test_a_fall_is_flagged_and_sent_once_with_its_aspect(shop):
    assert shop.settle(*shop.past(product_name="Desk lamp"), *shop.past("desk")) == []
    [alert] = shop.settle(*shop.reviews([0], 3, 17))

    assert (alert.product_id, alert.name, alert.origin) == ("lamp", "Desk lamp", "live")
    fall = alert.fall
    assert (fall.before.positive, fall.before.negative, fall.after.positive, fall.after.negative) == (
        300,
        60,
        3,
        17,
    )
    assert (fall.since, fall.aspect, fall.complaints_after) == (shop.now.date(), "battery", 17)
    assert json.loads(shop.client.hget(f"{shop.prefix}:alerts", "lamp"))["id"] == alert.id

    for _ in range(3):
        [later] = shop.settle(*shop.reviews([-1], 2, 8), after=DAY)
    assert (later.id, later.fall.after.negative) == (alert.id, 41)
    [notice] = shop.notices()
    assert notice["id"] == alert.id
    assert notice["text"].startswith(
        "Desk lamp: positive reviews fell from 83% (300 of 360) to 15% (3 of 20)"
    )


def test_the_shop_can_fall_when_no_product_has_enough_reviews(shop):
    shop.settle(*(review | {"product_id": review["review_id"]} for review in shop.past()))
    assert shop.settle(*(r | {"product_id": r["review_id"]} for r in shop.reviews([0], 5, 25))) == []
    [body] = shop.webhook.bodies
    assert body["product_id"] is None and body["text"].startswith("The shop:")
    assert shop.client.hlen(f"{shop.prefix}:alerts:marks") == 1


def test_a_product_that_was_quiet_for_months_can_fall(shop):
    shop.settle(*shop.reviews(range(100, 120), 5, 1))
    assert [alert.origin for alert in shop.settle(*shop.reviews([0], 0, 20))] == ["live"]


def test_a_bad_day_a_rise_and_a_slight_drift_are_not_alerts(shop):
    shop.settle(
        *shop.past(), *shop.reviews(range(1, 30), 2, 4, "riser"), *shop.reviews([9], 9000, 1000, "big")
    )
    news = shop.reviews([0], 5, 5) + shop.reviews([0], 60, 0, "riser") + shop.reviews([0], 4300, 700, "big")
    assert shop.settle(*news) == []


def test_recovery_ends_the_episode_and_a_relapse_is_a_new_one(shop):
    shop.settle(*shop.past())
    [first] = shop.settle(*shop.reviews([0], 3, 17))
    assert shop.settle(*shop.reviews([-1], 40, 2), after=DAY) == []
    assert [a.id for a in shop.store.ended_alerts() if a.product_id and a.ended_at] == [first.id]

    [second] = shop.settle(*shop.reviews([-1], 2, 40), after=DAY)
    assert second.id != first.id
    assert [notice["id"] for notice in shop.notices()] == [first.id, second.id]


def test_an_alert_ends_when_its_reviews_are_deleted_and_is_not_sent_again_if_they_return(shop):
    shop.settle(*shop.past())
    spam = shop.reviews([0], 0, 20)
    [alert] = shop.settle(*spam)
    assert shop.settle(*(review | {"deleted": True} for review in spam)) == []
    assert [again.id for again in shop.settle(*spam)] == [alert.id]
    assert len(shop.notices()) == 1
    assert shop.store.ended_alerts() == []


def test_an_alert_ends_when_reviews_stop(shop):
    shop.settle(*shop.past())
    shop.settle(*shop.reviews([0], 0, 20))
    assert shop.settle(after=13 * DAY) != []
    assert shop.settle(after=DAY) == []


def test_a_rebuild_finds_the_same_episode_and_sends_nothing(shop):
    everything = shop.past()
    shop.settle(*everything)
    for _ in range(6):
        today = shop.reviews([-1], 4, 6)
        everything += today
        alerts = shop.settle(*today, after=DAY)
    assert [alert.origin for alert in alerts] == ["live"]

    assert shop.settle(*everything) == alerts
    shop.wipe()
    [rebuilt] = shop.settle(*everything)
    assert (rebuilt.id, rebuilt.fall, rebuilt.origin) == (alerts[0].id, alerts[0].fall, "history")
    assert len(shop.notices()) == 1


@pytest.mark.parametrize("ended", [5, 20, 400])
def test_a_backfill_of_a_fall_that_is_over_raises_nothing(shop, ended):
    old = shop.reviews(range(ended + 5, ended + 60), 9, 1) + shop.reviews(range(ended, ended + 5), 1, 9)
    shop.settle(*old, *shop.reviews(range(5 * (ended == 5)), 9, 1))
    assert shop.store.open_count() == 0


def test_a_backfill_of_a_better_past_is_not_sent(shop):
    assert shop.settle(*shop.reviews(range(5), 5, 5)) == []
    [alert] = shop.settle(*shop.reviews(range(30, 90), 9, 1), *shop.reviews([0], 1, 0))
    assert alert.origin == "history"
    assert shop.webhook.bodies == []


def test_a_file_that_arrives_day_by_day_is_not_sent(shop):
    for day in range(60, -1, -2):
        shop.send(*shop.reviews([day], *((2, 18) if day < 12 else (18, 2))))
        shop.check()
        shop.now += timedelta(seconds=1)
    assert [alert.origin for alert in shop.settle()] == ["history"]
    assert shop.webhook.bodies == []


@pytest.mark.parametrize(("caught_up", "seconds"), [(False, 600), (True, 1)])
def test_half_of_a_file_sorted_by_stars_raises_nothing(shop, caught_up, seconds):
    shop.settle(*shop.past())
    shop.send(*shop.reviews([0], 0, 20))
    for _ in range(2):
        shop.check(caught_up)
        shop.now += timedelta(seconds=seconds)
    assert shop.store.open_count() == 0
    assert shop.settle(*shop.reviews([0], 100, 0)) == []
    assert shop.webhook.bodies == []


def test_a_fall_during_an_outage_or_in_a_weekly_export_is_sent(shop):
    shop.settle(*shop.past())
    shop.now += 12 * DAY
    assert [alert.origin for alert in shop.settle(*shop.reviews(range(12), 3, 5))] == ["live"]
    assert len(shop.notices()) == 1


def test_a_stricter_model_raises_nothing_but_a_fall_under_it_does(shop):
    shop.settle(*shop.past())
    shop.open(model=WordModel("stricter"))
    for _ in range(10):
        assert shop.settle(*shop.reviews([-1], 10, 10), after=DAY) == []
    [alert] = shop.settle(*shop.reviews([-1], 0, 30), after=DAY)
    assert (alert.model, alert.origin, alert.fall.before.positive_rate) == ("stricter", "live", 0.5)


def test_an_open_alert_outlives_a_change_of_model_and_a_rescore(shop):
    past, fall = shop.past(), shop.reviews([0], 3, 17)
    shop.settle(*past)
    [alert] = shop.settle(*fall)
    shop.open(model=WordModel("newer"))
    assert [own.id for own in shop.settle(*shop.reviews([-1], 1, 3), after=DAY)] == [alert.id]
    assert [(own.id, own.model) for own in shop.settle(*past, *fall)] == [(alert.id, "newer")]
    assert len(shop.notices()) == 1


def test_a_rescore_in_place_sends_nothing_and_interrupts_no_alert(shop):
    shop.settle(*shop.past(), *shop.past("kettle"), *shop.reviews([0], 30, 7, "kettle"))
    [alert] = shop.settle(*shop.reviews([0], 3, 17))
    # This model reads every review of a battery as negative, and the rest as positive.
    rescore = shop.rescoring(WordModel("newer", blame="battery"))
    for start in range(0, len(shop.log), 130):
        rescore(shop.log[start : start + 130])()
        assert shop.settle() == [alert]
    rescore.finish()
    found = {own.product_id: (own.id == alert.id, own.model, own.origin) for own in shop.settle()}
    assert found == {"lamp": (True, "newer", "live"), "kettle": (False, "newer", "history")}
    assert len(shop.notices()) == 1


def test_several_watches_share_many_products_without_repeats(shop):
    products = [f"p{number}" for number in range(1200)]
    shop.send(*(review for product in products for review in shop.reviews([3], 10, 0, product)))
    watches = [shop.another_watch(url="") for _ in range(2)]

    def drain():
        shop.refresh()
        while shop.store.waiting(shop.now.timestamp())[0]:
            for watch in watches:
                watch.check(True)
        shop.now += timedelta(seconds=4)

    drain()
    shop.send(*(review for product in products for review in shop.reviews([0], 0, 10, product)))
    drain()
    drain()
    assert sorted(alert.product_id for alert in shop.alerts()) == sorted(products)
    assert not shop.client.exists(f"{shop.prefix}:alerts:outbox")
    assert not shop.another_watch().check(True)


def test_products_that_a_dead_watch_took_are_looked_at_by_the_next(shop):
    shop.settle(*shop.past())
    shop.send(*shop.reviews([0], 0, 20))
    shop.refresh()
    token, taken = shop.store.claim(shop.now.timestamp())
    assert shop.settle() == []

    shop.client.hincrby(f"{shop.prefix}:alerts:lease", "taken_at", -60)
    assert len(shop.settle()) == 1
    assert not shop.store.record(token, shop.store.cases(taken), shop.now.timestamp())
