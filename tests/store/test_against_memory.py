"""The store against a plain in-memory model, over random histories."""

from contextlib import suppress
from datetime import timedelta

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from reviewpulse.errors import StaleError
from reviewpulse.review import Review
from reviewpulse.store.rescoring import SupersededError
from reviewpulse.windows import Window
from tests.recount import SHOP, WINDOWS, assert_dashboard_view, assert_reports, recount, score_rows
from tests.store.counting_rig import Record, Rig
from tests.store.word_model import WordModel

PARTITIONS = st.sampled_from([0, 1])
PRODUCTS = st.sampled_from(["a", "b", "}:rates", "{shop}", "é\n"])
REVIEWS = st.sampled_from(["1", "2", "3"])
TEXTS = st.lists(st.sampled_from(["good price.", "bad battery and price.", "a book.", "good."]), max_size=3)
# Hours before now: around the edges of the windows, and a little ahead.
AGES = st.sampled_from([None, -40, -2, 0, 1, 22, 23, 24, 25, 140, 166, 168, 170, 715, 2155, 2170, 9000])
SKEWS = st.integers(-2, 2)
MODELS = [WordModel(), WordModel("strict", ("book", "toy"), ("battery", "book"), blame="price")]


class History(RuleBasedStateMachine):
    def __init__(self, redis_url):
        super().__init__()
        self.rig = Rig(redis_url)
        self.logs = {0: [], 1: []}
        self.positions = {0: 0, 1: 0}
        self.saved = {}, {}
        # The model of each record that is counted, and rescored batches that are not yet written.
        self.models, self.rescored = {}, []

    def append(self, partition, skew, review, value):
        log, time = self.logs[partition], int(self.rig.now.timestamp() * 1000) + skew
        log.append((Record(time, partition, len(log), None, value), review))

    @rule(
        partition=PARTITIONS,
        skew=SKEWS,
        product=PRODUCTS,
        review=REVIEWS,
        text=TEXTS,
        age=AGES,
        stars=st.integers(0, 5),
    )
    def publish(self, partition, skew, product, review, text, age, stars):
        time = None if age is None else int((self.rig.now - timedelta(hours=age)).timestamp() * 1000)
        message = Review(product, review, " ".join(text), timestamp=time, rating=stars or None)
        self.append(partition, skew, message, msgspec.json.encode(message))

    @rule(partition=PARTITIONS, skew=SKEWS, product=PRODUCTS, review=REVIEWS)
    def delete(self, partition, skew, product, review):
        message = Review(product, review, deleted=True)
        self.append(partition, skew, message, msgspec.json.encode(message))

    @rule(partition=PARTITIONS)
    def publish_rubbish(self, partition):
        self.append(partition, 0, None, b"{")

    @rule(partition=PARTITIONS, replayed=st.integers(0, 3), most=st.integers(0, 20))
    def consume(self, partition, replayed, most):
        start = max(0, self.positions[partition] - replayed)
        records = [record for record, _ in self.logs[partition][start : start + most]]
        try:
            self.rig.apply(records, partition, start)
            self.positions[partition] = start + len(records)
            self.models = dict.fromkeys(records, self.rig.model) | self.models
        except StaleError:
            self.rig.open(self.rig.windows, self.rig.model)
            self.positions[partition] = self.checkpoint(partition)

    @rule(model=st.sampled_from(MODELS))
    def switch_model(self, model):
        self.rig.open(self.rig.windows, model)

    @rule(model=st.sampled_from(MODELS), partition=PARTITIONS, at_once=st.booleans())
    def start_rescore(self, model, partition, at_once):
        records = [record for record, _ in self.logs[partition]]
        counted = [record for record in records if record in self.models]
        self.rescored.append((self.rig.rescoring(model)(records), dict.fromkeys(counted, model)))
        if at_once:
            self.write_rescore(-1)

    @precondition(lambda self: self.rescored)
    @rule(which=st.sampled_from([0, -1]))
    def write_rescore(self, which):
        write, models = self.rescored.pop(which)
        with suppress(StaleError, SupersededError):
            write()
            self.models = self.models | models

    @rule(hours=st.sampled_from([1, 2, 23, 24, 150, 700]))
    def move_clock(self, hours):
        self.rig.now += timedelta(hours=hours)

    @rule(windows=st.sampled_from([WINDOWS, ("all", "48h"), ("365d", "7d")]))
    def set_windows(self, windows):
        self.rig.open(windows, self.rig.model)

    @rule()
    def save(self):
        self.saved = self.rig.snapshot(), self.models

    @rule()
    def roll_back(self):
        self.rig.restore(self.saved[0])
        self.models = self.saved[1]

    @rule()
    def refresh(self):
        if windows := self.rig.reader.status().windows:
            self.rig.refresh()
            assert_dashboard_view(self.rig.client, self.rig.prefix, self.rows(), self.rig.now, windows)

    def checkpoint(self, partition):
        return self.rig.writer.checkpoints().get(str(partition), 0)

    def counted(self):
        return sorted(
            entry for partition, log in self.logs.items() for entry in log[: self.checkpoint(partition)]
        )

    def rows(self):
        last = {(r.product_id, r.review_id): (self.models[record], r) for record, r in self.counted() if r}
        return [score_rows(model, [review])[0] for model, review in last.values() if not review.deleted]

    @invariant()
    def equals_a_recount_up_to_the_checkpoints(self):
        rig, rows = self.rig, self.rows()
        assert_reports(rig.client, rig.prefix, rows, rig.now, days=[(rig.now - timedelta(days=7)).date()])
        assert rig.reader.status().dead_letters == sum(review is None for _, review in self.counted())
        texts = {(row.line["product_id"], row.line["review_id"]): row.line["sentences"] for row in rows}
        for product in PRODUCTS.elements:
            for quote in rig.reader.quotes(product):
                assert quote.text in [sentence["text"] for sentence in texts[product, quote.review_id]]
        week = {
            p: own.get("interval", (0, 1))[0]
            for p, own in recount(rows, "7d", rig.now).items()
            if p is not SHOP
        }
        best = rig.reader.ranking(Window.parse("7d"), rig.now.timestamp(), limit=2)
        assert [row.product_id for row in best] == sorted(week, key=lambda p: (week[p], p), reverse=True)[:2]

    def teardown(self):
        for partition in [0, 1] * 2:
            self.consume(partition, 0, 1000)
        assert len(self.counted()) == sum(map(len, self.logs.values()))
        self.equals_a_recount_up_to_the_checkpoints()
        for partition in self.logs:
            self.start_rescore(MODELS[1], partition, at_once=True)
        assert set(self.rig.reader.models()) <= {"strict"}
        self.equals_a_recount_up_to_the_checkpoints()
        self.refresh()
        self.rig.close()


def test_redis_equals_a_recount_after_every_step(redis_url):
    run_state_machine_as_test(
        lambda: History(redis_url), settings=settings(max_examples=25, stateful_step_count=60)
    )
