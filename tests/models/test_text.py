import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from models.text.tokens import hash_words, tokenise, tokenise_arrow, tokenise_buffer, tokenise_reviews
from reviewpulse.review import Review


def words(text):
    tokens = tokenise([text])
    return tokens.spell(np.arange(len(tokens.hashes)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It isn't $3.50, I'm sure.", "it is n't $ 3.50 , i 'm sure ."),
        ("one<br />two<p>three</p><b>four</b>", "one two three four"),
        ("&quot;caf&eacute;&#34; AT&T", '" café " at & t'),
        ("<a real bargain> <3", "< a real bargain > < 3"),
        (
            "See https://example.com/a?b=1, or www.example.org.",
            "see https://example.com/a?b=1 , or www.example.org .",
        ),
        ("Wow!!! 👍🏽ok", "wow !!! 👍🏽 ok"),
    ],
)
def test_tokens(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("DOESN’T WORK", "does n't work"),
        ("sooooo good!!!!!", "soo good!!"),
        ("it&#8217;s “ok”", 'it \'s "ok"'),
        ("ｇｒｅａｔ ❤️", "gr\u200beat ❤"),
    ],
)
def test_spellings_of_one_thing_hash_alike(one, other):
    assert tokenise([one]).hashes.tolist() == tokenise([other]).hashes.tolist()


def test_a_spelled_token_hashes_as_it_did_in_its_text():
    text = "We've caf&eacute;s, don't we?! 1,000 👍"
    assert hash_words(words(text)).tolist() == tokenise([text]).hashes.tolist()


def test_arrow_columns_give_the_same_tokens_as_reviews():
    titles, texts = (
        ["skipped", "Five Stars", None, "Très bien"],
        ["skipped", "Good. Very!", "Only text", None],
    )
    arrow = tokenise_arrow(pa.array(titles)[1:], pa.array(texts)[1:])
    plain = tokenise_reviews(
        [Review("", "", b or "", a or "") for a, b in zip(titles, texts, strict=True)][1:]
    )
    for name in ("hashes", "starts", "ends", "field_offsets"):
        assert getattr(arrow, name).tolist() == getattr(plain, name).tolist()


@pytest.mark.parametrize("offsets", [[0, 9], [2, 1], [-1, 2]])
def test_offsets_outside_the_buffer_are_refused(offsets):
    with pytest.raises(ValueError, match="offsets"):
        tokenise_buffer(b"text", np.array(offsets), titled=False)


def test_no_input_takes_compiled_code_out_of_bounds(tmp_path):
    # A cache of its own, since the usual one holds code without the checks. Unoptimised, it compiles sooner.
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("fuzz.py")
    result = subprocess.run(
        [sys.executable, script], env=os.environ | checked, capture_output=True, text=True
    )
    assert result.stdout == "survived\n", result.stderr
