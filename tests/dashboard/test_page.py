"""The page in headless Chromium."""

import csv
import re
import shutil
import subprocess
from contextlib import closing
from datetime import timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from consumers.alerts import AlertWatch
from reviewpulse.settings import Settings
from tests.store.word_model import WordModel

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    # The same search as in scripts/browser. With none of these, Playwright uses its own.
    paths = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    working = (
        path for path in paths if not subprocess.run([path, "--version"], capture_output=True).returncode
    )
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=next(working, None), args=FLAGS)) as chromium,
    ):
        yield chromium


@pytest.fixture
def page(browser, api):
    """Fails its test on a script error, a dialog, a breach of the security policy or an outside request."""
    faults = []
    with closing(browser.new_context(base_url=str(api.base_url))) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda sent: re.match(r"(blob:)?http://127\.0\.0\.1:", sent.url) or faults.append(sent)
        )
        yield page
    assert faults == []


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def slipping(shop, days_ago=0, product="lamp", **fields):
    for day in range(10, 30):
        shop.send(*shop.reviews(product, 4, day % 4 == 0, days_ago + day, **fields))
    shop.send(*shop.reviews(product, 2, 18, days_ago, **fields))


def raise_alerts(shop):
    shop.refresh()
    for seconds in (0, 5):
        clock = (shop.now + timedelta(seconds=seconds)).timestamp
        AlertWatch(Settings(prefix=shop.prefix), shop.client, clock).check(True)


def test_an_empty_page_fills_and_stays_current_by_itself(page, shop):
    page.goto("/")
    expect(page.get_by_role("heading", level=1)).to_have_text("No reviews yet")
    shop.send(*shop.reviews("lamp", 3, 1))
    expect(panel(page, "Summary")).to_contain_text("3 of 4 positive · range 30–95%")
    expect(panel(page, "Summary")).to_contain_text("too few to judge")

    lamp = panel(page, "Best").get_by_role("link", name="lamp")
    lamp.focus()
    shop.send(*shop.reviews("lamp", 1), {"no": "ids"})
    expect(panel(page, "Best")).to_contain_text("4 of 5 positive")
    expect(lamp).to_be_focused()
    expect(page.locator("footer")).to_contain_text("Consumer lag: 0 records · 1 dead letter")


def test_old_reviews_open_on_their_own_period_and_say_what_is_slipping(page, shop):
    slipping(shop, days_ago=3000, product_name="Desk lamp", rating=2)
    shop.send(*shop.reviews("rug", 2, 0, 3001))
    page.goto("/")
    expect(page.get_by_label("ending")).to_have_value(str((shop.now - timedelta(days=3000)).date()))
    falling = panel(page, "Falling fastest")
    expect(falling).to_contain_text("94% → 10%")
    expect(falling).to_contain_text("Complaints about battery rose most")
    expect(falling).to_contain_text("1 of the 2 products")
    expect(panel(page, "Worst").get_by_role("listitem")).to_have_count(1)

    falling.get_by_role("link", name="Desk lamp").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Desk lamp")
    expect(panel(page, "Summary")).to_contain_text("Mean stars2.0")
    expect(panel(page, "In their words")).to_contain_text("The battery is bad.")
    page.get_by_role("link", name="7d", exact=True).click()
    expect(panel(page, "Summary")).to_contain_text("2 of 20 positive")
    page.get_by_role("link", name="Go to today").click()
    expect(panel(page, "Summary")).to_contain_text("No reviews in this period")


def test_markup_in_a_review_a_name_or_an_id_stays_text(page, shop):
    product = f"../{MARKUP}&view=try#?"
    slipping(shop, product=product, product_name=MARKUP, complaint=f"The battery is bad {MARKUP}.")
    raise_alerts(shop)
    page.goto("/")
    expect(page.locator(".alert").last).to_contain_text(f"{MARKUP} fell from 94% to 10%")
    page.get_by_label("A review", exact=True).fill(f"I love it {MARKUP}. The battery is terrible.")
    expect(page.locator(".sentences .positive").first).to_contain_text("I love it <script>alert(1)</script>")
    expect(page.locator(".sentences .negative").last).to_contain_text("The battery is terrible.")
    expect(page.locator("main script, main img")).to_have_count(0)

    panel(page, "Falling fastest").get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(panel(page, "In their words")).to_contain_text(f"The battery is bad {MARKUP}.")
    expect(page.locator("main script, main img")).to_have_count(0)

    page.get_by_role("link", name="Alerts").click()
    expect(panel(page, "Open")).to_contain_text(MARKUP)


def test_search_pages_and_the_chart_work_by_keyboard(page, shop):
    slipping(shop, product_name="Crème lamp")
    shop.send(*(review for number in range(30) for review in shop.reviews(f"rug-{number:02}", 1)))
    page.goto("/#view=products")
    page.get_by_role("link", name="Next").press("Enter")
    expect(panel(page, "All products")).to_contain_text("26–31")

    page.keyboard.press("/")
    page.keyboard.type("CREME")
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_role("link", name="Crème lamp").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    expect(page.locator(".readout")).to_contain_text("2 of 20 positive")
    page.locator("svg.chart").press("ArrowLeft")
    expect(page.locator(".readout")).not_to_contain_text("2 of 20 positive")

    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").press("Enter")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 31


def test_a_phone_needs_no_sideways_scrolling(page, shop):
    slipping(shop, product="x" * 400, product_name="W" * 300, complaint=f"The battery is bad {'z' * 150}.")
    raise_alerts(shop)
    page.set_viewport_size({"width": 340, "height": 700})
    for address in ("", f"product={'x' * 400}", "view=worst", "view=alerts"):
        page.goto(f"/#{address}")
        page.reload()
        expect(page.get_by_text("W" * 300).first).to_be_visible()
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 340


def test_it_says_when_counts_are_incomplete_mixed_or_undated(page, shop):
    shop.send(*shop.reviews("lamp", 20), *shop.reviews("lamp", 2, days_ago=None))
    shop.open(model=WordModel("newer"))
    shop.send(*shop.reviews("lamp", 1))
    shop.writer.skip_lost("gone", 5, shop.now.timestamp())
    page.goto("/")
    for text in ("counts are incomplete", "words (22 reviews), newer (1 review)", "2 reviews without a date"):
        expect(page.locator("main")).to_contain_text(text)
    rescore = shop.rescoring(shop.model)
    rescore(shop.log[-6:])()
    expect(page.locator("#notices")).to_contain_text("A rescore is under way")
    rescore(shop.log)()
    expect(page.locator("#notices")).not_to_contain_text("mix models")

    page.goto("/#product=nothing")
    expect(panel(page, "Summary")).to_contain_text("No product has this id.")


def test_it_asks_for_the_token_and_says_when_the_server_has_gone(page, shop, cli, client_of, redis_url):
    shop.send(*shop.reviews("lamp", 3, 1))
    env = {"REVIEWPULSE_TOKEN": "a-token-of-some-length"}
    server = cli.start("serve", "--port=0", "--redis", redis_url, "--prefix", shop.prefix, env=env)
    with client_of(server) as client:
        page.goto(str(client.base_url))
        for token, outcome in (("wrong", "not the server's"), (env["REVIEWPULSE_TOKEN"], "3 of 4 positive")):
            page.get_by_label("REVIEWPULSE_TOKEN").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(outcome)
    cli.close()
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(panel(page, "Summary")).to_contain_text("3 of 4 positive")
