"""Scores awkward text and arbitrary bytes. test_text.py runs it with numba's bounds checks on."""

from itertools import product
from random import Random

import numpy as np

from models.loading import load_model
from models.text.tokens import tokenise_buffer
from reviewpulse.review import Review

PIECES = [
    *"<>&#;/=x'’nts.,!?1 \n\r\0-:★👍\ufe0f\u200d\u0301é漢\ud800\U0010ffff",
    *[
        "<br",
        "<br />",
        "</p>",
        "<a href=",
        "&#",
        "&#x",
        "&#1114112;",
        "&amp;",
        "&thetasym;",
        "&#0;",
        "&#xD800;",
    ],
    *[
        "n't",
        "'ll",
        "www.",
        "http:",
        "3.",
        "Five Stars",
        "but",
        "not",
        " and the ",
        "battery",
        "great",
        "awful",
    ],
]


def main():
    random, model = Random(0), load_model("fast")
    texts = ["", *PIECES, *map("".join, product(PIECES, PIECES))]
    texts += ["".join(random.choices(PIECES, k=random.randrange(40))) for _ in range(6000)]
    reviews = [Review("", "", text, random.choice(texts)) for text in texts]
    # Alone, a review has no neighbour's bytes or spare scratch space to hide a stray index.
    for batch in [[], reviews, *([Review("", "", text)] for text in texts[: len(PIECES) * 12])]:
        scores = model.score(batch)
        owners = np.repeat(np.arange(len(batch)), np.diff(scores.sentence_offsets))
        last = (-1, 0, 0)
        for span in zip(
            owners, scores.sentence_field, scores.sentence_start, scores.sentence_end, strict=True
        ):
            owner, field, start, end = span
            assert start < end <= len(batch[owner].text if field else batch[owner].title)
            assert (owner, field, start) >= last
            last = (owner, field, end)

    for _ in range(500):
        data = bytes(random.choices(b"\0&#<>;a1 .'\x80\xbf\xc3\xe2\xf0\xf7\xff", k=random.randrange(30)))
        offsets = np.array([0, random.randint(0, len(data)), len(data)])
        model.score_tokens(tokenise_buffer(data, offsets, titled=True))
    print("survived")


if __name__ == "__main__":
    main()
