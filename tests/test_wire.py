import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewpulse.errors import InvalidReviewError
from reviewpulse.review import FIELDS, Review
from reviewpulse.wire import Codec

NOW = 1_700_000_000_000
MARCH = 1_393_632_000_000
CODECS = st.sampled_from(
    [Codec(), Codec({"product_id": "item.skus.0", "text": "item.body", "deleted": "gone"})]
)
IDS = st.text(min_size=1).filter(str.strip)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["skus", "body"]), inner),
    max_leaves=4,
)


def decode(**fields):
    return Codec().decode(None, json.dumps({"product_id": "p", "review_id": "r"} | fields).encode(), NOW)


@pytest.mark.parametrize(
    "spelling",
    ["2014-03-01", "20140301", "2014-03-01T00:00:00Z", "2014-03-01 00:00", "2014-02-28T19:00:00-05:00",
     MARCH, MARCH // 1000, MARCH / 1000, str(MARCH), str(MARCH // 1000)],
)  # fmt: skip
def test_spellings_of_one_time(spelling):
    assert decode(timestamp=spelling).timestamp == MARCH


def test_an_absent_time_is_the_records_and_a_null_one_is_none():
    assert (decode().timestamp, decode(timestamp=None).timestamp) == (NOW, None)


def test_two_days_ahead_is_the_limit():
    assert decode(timestamp=NOW + 172_800_000).timestamp
    with pytest.raises(InvalidReviewError, match="future"):
        decode(timestamp=NOW + 172_800_001)


def test_numbers_are_ids_and_unusable_labels_or_unknown_fields_cost_nothing():
    review = decode(product_id=42, review_id=7.0, rating="lots", category=[], other={"a": 1})
    assert review == Review("42", "7", timestamp=NOW)


@given(CODECS, IDS, IDS, st.text(), st.text(), st.none() | st.integers(0, NOW // 1000))
def test_a_review_survives_the_wire_and_its_key_deletes_it(codec, product, review_id, text, title, seconds):
    review = Review(product, review_id, text, title, seconds and seconds * 1000, 4.5, "toys", "Kite")
    key, value = codec.encode(review)
    assert codec.decode(key, value, NOW) == review
    deletion = Review(product, review_id, deleted=True)
    assert codec.decode(key, None, NOW) == codec.decode(*codec.encode(deletion), NOW) == deletion


@settings(max_examples=500)
@given(
    CODECS,
    st.dictionaries(st.sampled_from([*FIELDS, "item", "gone"]), ANY_JSON),
    st.integers(0, 99),
    st.binary(max_size=2),
)
def test_any_record_is_a_sound_review_or_refused(codec, fields, position, noise):
    value = json.dumps({"product_id": "p", "review_id": "r"} | fields).encode()
    with suppress(InvalidReviewError):
        review = codec.decode(noise, value[:position] + noise + value[position:], NOW)
        assert review.product_id.encode() and review.review_id.encode()
        assert isinstance(review.text + review.title, str)
        assert review.timestamp is None or 0 <= review.timestamp <= NOW + 172_800_000
        assert review.rating is None or 1 <= review.rating <= 5
