import csv
import io
import random
from datetime import timedelta

import pytest

from reviewpulse.store.report import make_report
from reviewpulse.windows import Window
from tests.store.word_model import WordModel


def ago(shop, days):
    return str((shop.now - timedelta(days=days)).date())


def get(api, path, **values):
    while (response := api.get(f"/v1/{path}", params=values)).status_code == 202:
        pass
    assert response.status_code == 200, response.text
    return response.json()


def every_id(api, path, limit, **values):
    found, offset = [], 0
    while offset is not None:
        page = get(api, path, offset=offset, limit=limit, **values)
        found += [product["product_id"] for product in page["products"]]
        offset = page["next_offset"]
    return found


def test_an_empty_store_answers_everything(api, shop):
    for path in (
        "rates",
        "history",
        "aspects",
        "topics",
        "alerts",
        "products",
        "rankings/best",
        "rankings/falling",
    ):
        assert not any(value for value in get(api, path).values() if isinstance(value, list))
    assert get(api, "status")["opening"] == {"window": "all", "as_of": None}
    assert get(api, "products", q="lamp")["products"] == []


def test_rates_history_aspects_and_topics(api, shop):
    product = "a/b c?"
    shop.send(
        *shop.reviews(product, 3, 1, rating=4, product_name="Lamp"),
        *shop.reviews(product, 1, 1, days_ago=8, complaint="The book's price is bad."),
        *shop.reviews(product, 1, days_ago=None),
        *shop.reviews("other", 2),
    )
    week = get(api, "rates", product=product, window="7d")
    assert (week["name"], week["positive"], week["positive_rate"], week["mean_stars"]) == ("Lamp", 3, 0.75, 4)
    assert (week["previous"]["positive"], week["previous"]["negative"]) == (1, 1)
    assert get(api, "products/a%2Fb%20c%3F", window="7d") == week
    assert get(api, "rates")["positive"] == 7
    assert get(api, "rates", window="24h", as_of=ago(shop, 8))["negative"] == 1

    def periods(**values):
        found = get(api, "history", product=product, **values)["periods"]
        return [(own["first_day"], own["last_day"], own["positive"]) for own in found]

    assert periods() == [(ago(shop, 8), ago(shop, 8), 1), (ago(shop, 0), ago(shop, 0), 3)]
    assert periods(window="10d", days=7) == [(ago(shop, 9), ago(shop, 7), 1), (ago(shop, 6), ago(shop, 0), 3)]

    battery, price = get(api, "aspects", product=product, window="7d")["aspects"]
    assert (battery["aspect"], battery["negative"], price["positive"]) == ("battery", 1, 3)
    assert {quote["text"] for quote in price["quotes"]} == {"The price is good."}
    assert [(own["topic"], own["negative"]) for own in get(api, "topics")["topics"]] == [
        ("camera", 1),
        ("book", 1),
    ]


@pytest.mark.parametrize("waiting", ["none", "one", "all"])
def test_paged_rankings_equal_the_report_for_any_window_and_day(api, shop, waiting):
    draw = random.Random(1).randrange
    shop.send(*(r for _ in range(400) for r in shop.reviews(f"p{draw(300)}", draw(3), draw(2), draw(40))))
    shop.send({"product_id": "stars-only", "review_id": 1})
    if waiting != "all":
        shop.refresh()
    if waiting == "one":
        shop.send(*shop.reviews("newcomer", 30))
    for window, as_of in (("7d", None), ("12d", None), ("all", (shop.now - timedelta(days=20)).date())):
        for order in ("best", "worst"):
            report = make_report(
                shop.reader, Window.parse(window), shop.now.timestamp(), as_of=as_of, order=order
            )
            values = {"window": window} | ({"as_of": str(as_of)} if as_of else {})
            assert every_id(api, f"rankings/{order}", 70, **values) == [p.product_id for p in report.products]


def test_a_large_shop_keeps_its_stored_order_during_a_backlog_but_not_once_consumers_stop(api, shop):
    shop.send(*shop.reviews("lamp", 9), *shop.reviews("rug", 5))
    shop.refresh()
    shop.send(*shop.reviews("rug", 50))
    backlog = dict.fromkeys(range(20_000), 0)
    shop.client.pipeline().zadd(shop.keys.products, backlog).zadd(shop.keys.due, backlog).execute()
    trailing = get(api, "rankings/best")["products"]
    assert [(own["product_id"], own["positive"]) for own in trailing] == [("lamp", 9), ("rug", 55)]

    shop.now -= timedelta(minutes=5)
    shop.send()
    assert every_id(api, "rankings/best", 5, window="7d") == ["rug", "lamp"]


def test_falling_products_on_any_day_and_never_across_models(api, shop):
    for product, good, bad in (("steep", 2, 18), ("mild", 10, 10), ("steady", 18, 2)):
        shop.send(*shop.reviews(product, 45, 5, 520), *shop.reviews(product, good, bad, 503))
    shop.send(*shop.reviews("restated", 45, 5, 520), *shop.reviews("rare", 1, 0, 500))
    shop.open(model=WordModel("stricter"))
    shop.send(*shop.reviews("restated", 2, 18, 503))

    page = get(api, "rankings/falling", window="7d", as_of=ago(shop, 500))
    assert [(p["product_id"], p["fall"]["clear"]) for p in page["products"]] == [
        ("steep", True),
        ("mild", False),
    ]
    steep = page["products"][0]
    assert (steep["fall"]["since"], steep["quote"]["text"]) == (ago(shop, 503), "The battery is bad.")
    assert (page["reviewed"], page["judged"]) == (5, 4)
    assert every_id(api, "rankings/falling", 1) == ["steep", "mild"]
    assert every_id(api, "rankings/falling", 1, as_of=ago(shop, 504)) == []


def test_search_finds_words_anywhere_in_an_id_or_name(api, shop):
    names = {"a-10": "Crème Brûlée torch", "b\n1": "Blue torch", "10": "Kettle", "z*": None}
    shop.send(*(r for product, name in names.items() for r in shop.reviews(product, 1, product_name=name)))
    wanted = {
        "TORCH": ["a-10", "b\n1"],
        "torch brulee": ["a-10"],
        "10": ["10", "a-10"],
        "*": ["z*"],
        "kettle z": [],
    }
    assert {query: every_id(api, "products", 1, q=query) for query in wanted} == wanted
    assert every_id(api, "products", 3) == sorted(names)


@pytest.mark.parametrize(
    ("days", "window", "as_of"),
    [
        ([0, 1], "30d", None),
        ([2, 50, 60], "90d", None),
        ([900, 901], "30d", 900),
        ([0, None, None], "all", None),
    ],
)
def test_the_opening_period_has_the_data(api, shop, days, window, as_of):
    shop.send(*(review for day in days for review in shop.reviews("lamp", 1, days_ago=day)))
    assert get(api, "status")["opening"] == {"window": window, "as_of": as_of and ago(shop, as_of)}


def test_the_export_holds_no_formula(api, shop):
    names = ["=1+1", " @SUM(A1)", "\t-2", "+x", "a;=1", 'Café "Noir", 1-2']
    shop.send(*(review for name in names for review in shop.reviews(name, 3, 1, product_name=name)))
    shop.send(*shop.reviews("old", 1, days_ago=50))
    content = api.get("/v1/export.csv?window=7d").content
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert {row["name"] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-2", "'+x", "a;'=1", names[-1]}
    assert {row["product_id"][0] for row in rows} == {"'", "a", "C"}
    assert {(row["positive_rate"], row["battery_complaints"]) for row in rows} == {("0.75", "1")}


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("rates?product=nothing", 404, "No product"),
        ("rates?window=week", 422, "not a window"),
        ("rates?as_of=yesterday", 422, "'as_of'"),
        ("rates?as_of=1969-01-01", 422, "1970"),
        ("history?as_of=9999-12-31", 422, "too far"),
        ("rates?window=5h&as_of=2020-01-01", 422, "by day"),
        ("rankings/best?limit=0", 422, "'limit'"),
        ("rankings/best?offset=1000", 422, "export.csv"),
        ("rankings/middling", 422, "'order'"),
    ],
)
def test_a_wrong_request_gets_a_sentence(api, shop, path, status, words):
    response = api.get(f"/v1/{path}")
    assert response.status_code == status and words in response.json()["detail"]
