import base64
from datetime import timedelta

HOUR = timedelta(hours=1)


def fall(shop, **fields):
    """One product falls, in a shop that is too large to fall with it."""
    shop.settle(*shop.past(**fields), *shop.reviews([0, 5], 900, 100, "other"))
    [alert] = shop.settle(*shop.reviews([0], 0, 20))
    return alert


def test_a_refused_alert_is_sent_again_by_any_consumer_until_it_is_taken(shop, caplog):
    shop.webhook.answers = [500, 302]
    alert = fall(shop)
    assert len(shop.webhook.posts) == 1
    shop.watch = shop.another_watch()
    for _ in range(4):
        shop.settle(after=HOUR)

    assert [headers["Idempotency-Key"] for headers, _ in shop.webhook.posts] == [alert.id] * 3
    assert shop.webhook.posts[0][0]["Authorization"] == f"Basic {base64.b64encode(b'bot:pass word').decode()}"
    assert [r.reason for r in caplog.records if hasattr(r, "reason")] == ["HTTP 500", "HTTP 302"]
    assert not shop.client.exists(
        *(f"{shop.prefix}:alerts:{key}" for key in ("outbox", "unsent", "attempts"))
    )


def test_a_webhook_that_never_works_is_given_up_and_its_url_stays_secret(shop, caplog):
    # The control character makes urllib refuse this URL, in words that quote it.
    shop.watch = shop.another_watch(shop.webhook.url + "\x01")
    fall(shop)
    for _ in range(33):
        shop.settle(after=HOUR)
    assert "last try" in caplog.records[-1].message
    assert not shop.client.exists(f"{shop.prefix}:alerts:outbox")
    logged = repr([vars(record) for record in caplog.records])
    assert "secret-path" not in logged and "pass%20word" not in logged


def test_a_webhook_that_hangs_holds_nothing_up(shop):
    shop.webhook.awake.clear()
    fall(shop)
    shop.settle(*shop.past("desk"))
    assert len(shop.settle(*shop.reviews([0], 0, 20, "desk"))) == 2
    shop.webhook.awake.set()
    shop.check()
    assert {"lamp", "desk"} <= {body["product_id"] for body in shop.webhook.bodies}


def test_a_name_cannot_mention_a_chat_channel(shop):
    fall(shop, product_name="<!channel> & co")
    [body] = shop.webhook.bodies
    assert body["text"].startswith("&lt;!channel&gt; &amp; co:")
    assert body["name"] == "<!channel> & co"
