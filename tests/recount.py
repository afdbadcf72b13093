"""What Redis must equal, worked out the slow and obvious way, with none of the store's code."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

import msgspec

WINDOWS = ("24h", "7d", "30d", "90d", "all")
SHOP = None


class Scored(NamedTuple):
    """A line of `score`, with the review's own time and stars."""

    line: dict
    moment: datetime | None
    rating: float | None = None


def score_rows(model, reviews):
    from models.output import describe

    lines = msgspec.to_builtins(describe(model, reviews, model.score(reviews)))
    moments = [
        None if r.timestamp is None else datetime.fromtimestamp(r.timestamp / 1000, UTC) for r in reviews
    ]
    return [Scored(line, moment, r.rating) for line, moment, r in zip(lines, moments, reviews, strict=True)]


def window_test(window, now, as_of=None):
    """A function that says whether a review's time is in the window."""
    if as_of or not window.endswith("h"):
        end = datetime.combine(as_of or now.date(), time(), UTC) + timedelta(days=1)
    else:
        end = now.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    if window == "all":
        return lambda moment: not as_of or moment is None or moment < end
    start = end - timedelta(**{"hours" if window.endswith("h") else "days": int(window[:-1])})
    return lambda moment: moment is not None and start <= moment < end


def recount(rows, window, now, as_of=None):
    """Each product with a review in the window, and SHOP, to its figures as `flatten` gives them."""
    inside, counts = window_test(window, now, as_of), defaultdict(Counter, {SHOP: Counter()})
    for line, moment, rating in rows:
        if inside(moment):
            marks = [line["sentiment"], ("models", line["model"])]
            if line["topic"]:
                marks.append(("topics", line["topic"], line["sentiment"]))
            for sentence in line["sentences"]:
                if sentence["sentiment"] != "unscored":
                    marks.append(("sentences", sentence["sentiment"]))
                marks += [("aspects", aspect, "positive") for aspect in sentence["praises"]]
                marks += [("aspects", aspect, "negative") for aspect in sentence["faults"]]
            for own in (counts[line["product_id"]], counts[SHOP]):
                own.update(marks)
                if rating:
                    own.update(rated=1, stars=rating)
    return {product: _with_rates(dict(own)) for product, own in counts.items()}


def _with_rates(figures):
    if rated := figures.pop("rated", 0):
        figures["mean_stars"] = round(figures.pop("stars") / rated, 6)
    if total := figures.get("positive", 0) + figures.get("negative", 0):
        rate, z = figures.get("positive", 0) / total, 1.959963984540054
        spread = z * math.sqrt(rate * (1 - rate) / total + z * z / (4 * total * total))
        ends = [(rate + z * z / (2 * total) + sign * spread) / (1 + z * z / total) for sign in (-1, 1)]
        figures |= {"positive_rate": rate, "interval": tuple(round(end, 6) for end in ends)}
    return figures


def flatten(figures):
    """Figures from a report or from Redis, without their zero counts."""
    flat = {name: figures[name] for name in ("positive", "negative", "unscored")}
    flat |= {(kind, name): n for kind in ("sentences", "models") for name, n in figures[kind].items()}
    for kind in ("topics", "aspects"):
        flat |= {(kind, name, side): n for name, own in figures[kind].items() for side, n in own.items()}
    flat = {name: count for name, count in flat.items() if count}
    if figures["mean_stars"] is not None:
        flat["mean_stars"] = round(figures["mean_stars"], 6)
    if figures["positive_rate"] is not None:
        flat["positive_rate"] = figures["positive_rate"]
        flat["interval"] = tuple(round(end, 6) for end in figures["interval"])
    return flat


def flatten_report(report):
    assert len({row["product_id"] for row in report["products"]}) == len(report["products"])
    return {SHOP: flatten(report["shop"])} | {row["product_id"]: flatten(row) for row in report["products"]}


def differences(found, expected):
    return {p: (found.get(p), expected.get(p)) for p in found | expected if found.get(p) != expected.get(p)}


def assert_dashboard_view(client, prefix, rows, now, windows=WINDOWS):
    """Check the rates and rankings through the plain reads that docs/redis.md gives."""
    products = [SHOP, *{row.line["product_id"] for row in rows}]
    stored = client.mget([f"{prefix}:{{{'shop' if p is SHOP else f'p:{p}'}}}:rates" for p in products])
    rates = dict(zip(products, map(msgspec.json.decode, stored), strict=True))
    for window in windows:
        expected = recount(rows, window, now)
        found = {product: flatten(own["windows"][window]) for product, own in rates.items()}
        assert not differences({p: own for p, own in found.items() if own or p is SHOP}, expected), window
        del expected[SHOP]
        for order, end in (("best", 0), ("worst", 1)):
            ranking = client.zrange(f"{prefix}:{order}:{window}", 0, -1, withscores=True)
            bounds = {product: own.get("interval", (0, 1))[end] for product, own in expected.items()}
            assert {p.decode(): round(score, 6) for p, score in ranking} == bounds, (order, window)
    assert all(list(own["windows"]) == list(windows) for own in rates.values())
    assert {p.decode() for p in client.zrange(f"{prefix}:products", 0, -1)} == set(products) - {SHOP}


def assert_reports(client, prefix, rows, now, windows=WINDOWS, days=()):
    """Check what `report --limit 0 --json` prints, now and at each as-of day."""
    from reviewpulse.store.keys import Keys
    from reviewpulse.store.reader import Reader
    from reviewpulse.store.report import make_report
    from reviewpulse.windows import Window

    reader = Reader(client, Keys(prefix))
    for window in windows:
        for as_of in (None, *days):
            report = make_report(reader, Window.parse(window), now.timestamp(), as_of=as_of).as_json()
            found = flatten_report(msgspec.json.decode(report))
            assert not differences(found, recount(rows, window, now, as_of)), (window, as_of)
