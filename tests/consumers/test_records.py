"""Every record is either counted or dead-lettered, and the stream goes on."""

import json
import time
from contextlib import closing

from consumers.dead_letters import read_dead_letters
from reviewpulse.kafka import connect_admin, ensure_topic, find_or_create_topic
from reviewpulse.review import MAX_CHARACTERS
from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from reviewpulse.windows import Window
from tests.live import as_bytes, changed, consume_until_idle, consuming, eventually, plain_producer, send


def review(product="p", review_id="r", text="I love it.", **fields):
    return {"product_id": product, "review_id": review_id, "text": text, **fields}


def send_keyed(settings, pairs):
    ensure_topic(settings)
    with closing(plain_producer(settings)) as producer:
        for key, value in pairs:
            producer.send(settings.topic, None if value is None else as_bytes(value), key, partition=0).get(
                60
            )


def ranking(settings, window="all"):
    reader = Reader(connect(settings.redis), Keys(settings.prefix))
    return {row.product_id: row.figures for row in reader.ranking(Window.parse(window), time.time())}


def letters(settings):
    with connect_admin(settings) as admin:
        return list(read_dead_letters(admin, settings))


def test_bad_records_keep_their_bytes_origin_and_reason(stack):
    bad = [
        (b"{", "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"product_id": "p", "review_id": "r", "text": "\xff"}', "UTF-8"),
        (b'{"product_id": "p", "review_id": "r", "text": "\\ud800"}', "not valid JSON"),
        (b"[1]", "not a usable JSON object"),
        (b'{"text": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
        (as_bytes(review(product=["p"])), "product_id is neither"),
        (as_bytes(review(review_id=None)), "review_id is missing"),
        (as_bytes(review(review_id="r" * 600)), "longer than 512"),
        (as_bytes(review(text=5)), "text is not a string"),
        (as_bytes(review(text="a" * (MAX_CHARACTERS + 1))), "longer than 200,000"),
        (as_bytes(review(timestamp="9999-12-31")), "in the future"),
        (as_bytes(review(timestamp=1e300)), "in the future"),
        (as_bytes(review(timestamp="0001-01-01")), "before 1970"),
        (as_bytes(review(deleted="perhaps")), "deleted is neither"),
        (None, "the value is null"),
    ]
    send_keyed(
        stack.settings,
        [(b"k", review(text="Awful.")), *((b"k", value) for value, _ in bad), (None, review("q"))],
    )
    assert consume_until_idle(stack.settings).recoveries == 0
    assert {p: (own.positive, own.negative) for p, own in ranking(stack.settings).items()} == {
        "p": (0, 1),
        "q": (1, 0),
    }
    for offset, (letter, (value, words)) in enumerate(zip(letters(stack.settings), bad, strict=True), 1):
        assert (letter.topic, letter.partition, letter.offset) == (stack.settings.topic, 0, offset)
        assert (letter.key, letter.value, letter.truncated) == (b"k", value or b"", False)
        assert words in letter.reason


def test_odd_ids_stay_apart_and_a_tombstone_deletes(stack):
    products = ["a", "a}:rates", "{a}", "a:b", "a\nb", "a/b", "a%2Fb", "*", "😀", "{shop}", "007"]
    pairs = [(None, review(product, "1/2")) for product in products]
    pairs += [(None, review(7, 1)), (None, review("7", "1", "Awful.")), (b"a%2Fb/1%2F2", None)]
    send_keyed(stack.settings, pairs)
    consume_until_idle(stack.settings)
    expected = {product: (1, 0) for product in products if product != "a/b"} | {"7": (0, 1)}
    assert {p: (own.positive, own.negative) for p, own in ranking(stack.settings).items()} == expected


def test_a_review_of_100_000_characters_is_counted_whole(stack):
    send(stack.settings, [review(text="I love this thing!! " * 4999 + "The battery is awful")])
    consume_until_idle(stack.settings)
    figures = ranking(stack.settings)["p"]
    assert (figures.sentences.positive, figures.aspects["battery"].negative) == (4999, 1)


def test_a_letter_too_large_for_its_topic_is_cut_and_marked(stack):
    with connect_admin(stack.settings) as admin:
        find_or_create_topic(admin, stack.settings.dead_letter_topic, 1, {"max.message.bytes": "5000"})
    send_keyed(stack.settings, [(None, b"x" * 900_000), *[(None, b"y" * 100)] * 200, (None, review())])
    consume_until_idle(stack.settings)
    large, *small = sorted(letters(stack.settings), key=lambda letter: letter.offset)
    assert (large.truncated, large.size, set(large.value)) == (True, 900_000, set(b"x"))
    assert [letter.value for letter in small] == [b"y" * 100] * 200
    assert ranking(stack.settings)["p"].positive == 1


def test_rates_roll_with_the_clock_while_nothing_arrives(stack):
    settings, ahead = changed(stack.settings, windows=("2h", "all")), [0]
    client = connect(settings.redis)

    def counts():
        rates = json.loads(client.get(f"{settings.prefix}:{{p:p}}:rates") or '{"windows": {}}')
        return {name: own["positive"] for name, own in rates["windows"].items()}

    with consuming(settings, clock=lambda: time.time() + ahead[0]):
        send(settings, [review(), review(review_id="undated", timestamp=None)])
        eventually(lambda: counts() == {"2h": 1, "all": 2})
        ahead[0] = 2 * 3600
        eventually(lambda: counts() == {"2h": 0, "all": 2})
    assert not client.exists(f"{settings.prefix}:best:2h")
