import json
import time
from contextlib import closing

from producers.publisher import Publisher
from reviewpulse.review import Review
from reviewpulse.store.connection import connect


def test_a_consumer_sends_a_fall_before_it_stops_and_a_rebuild_sends_nothing(stack, webhook):
    now_ms = int(time.time() * 1000)

    def publish(text, days_ago):
        with Publisher(stack.settings) as publisher:
            publisher.publish(
                Review("lamp", f"{text}{n}", text, timestamp=now_ms - day * 86_400_000)
                for n, day in enumerate(days_ago)
            )

    def consume(prefix):
        stack.run(
            "consume", "--until-idle", "--prefix", prefix, env={"REVIEWPULSE_ALERT_WEBHOOK": webhook.url}
        )
        with closing(connect(stack.settings.redis)) as client:
            return json.loads(client.hget(f"{prefix}:alerts", "lamp") or "null")

    prefix = stack.settings.prefix
    publish("I love it. Works perfectly!", range(1, 60))
    assert consume(prefix) is None
    publish("Terrible. The battery died in a day.", [0] * 15)
    alert = consume(prefix)
    assert (alert["origin"], alert["fall"]["aspect"]) == ("live", "battery")

    assert consume(f"{prefix}-rebuilt")["id"] == alert["id"]
    assert [body["id"] for body in webhook.bodies if body["product_id"]] == [alert["id"]]
