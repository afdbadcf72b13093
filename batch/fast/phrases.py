"""From an aspect's example phrases to the n-grams that mark it, with no other data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from batch.fast.corpus import sentence_corpus
from models.text.passages import ORDERS

# Words that say how good something is, or fill any review, and not what the sentence is about.
_EVALUATIVE = """
good great nice excellent amazing awesome perfect perfectly fine best better love loved like liked happy
bad poor terrible awful horrible worst worse hate disappointed disappointing really quite pretty bit just
product item thing things got gets does did doesn didn isn wasn don won way lot time use used using
"""
_GENERAL = ENGLISH_STOP_WORDS | set(_EVALUATIVE.split())


def marking_ngrams(phrases: Sequence[str]) -> dict[int, float]:
    """Each n-gram's key and its evidence. A sentence has the aspect if its evidence comes to 1.

    A phrase of up to three tokens is enough by itself. Of longer ones, a telling word is enough if two
    phrases have it, and is otherwise half.
    """
    lengths = np.diff(sentence_corpus(phrases).review_tokens)
    short = [phrase for phrase, length in zip(phrases, lengths, strict=True) if 0 < length <= ORDERS]
    long = [phrase for phrase, length in zip(phrases, lengths, strict=True) if length > ORDERS]
    words = Counter(
        w for phrase in long for w in sorted(set(re.findall(r"[^\W\d_]{3,}", phrase.lower())) - _GENERAL)
    )
    alone = [word for word, count in words.items() if count > 1]
    return dict.fromkeys(_keys(list(words)), 0.5) | dict.fromkeys(_keys(short + alone), 1.0)


def _keys(phrases: Sequence[str]) -> list[int]:
    corpus = sentence_corpus(
        [form for phrase in phrases for form in _forms(phrase.lower().strip(" .!?") or phrase)]
    )
    ends = corpus.sentence_tokens
    keys: list[int] = corpus.ngrams[ends[1:] - 1, np.minimum(np.diff(ends), ORDERS) - 1].tolist()
    return keys


def _forms(phrase: str) -> list[str]:
    """The phrase in the singular and the plural. A form that is no word never matches, so does no harm."""
    if not re.search(r"[a-z]{3}$", phrase):
        return [phrase]
    if phrase.endswith("ies"):
        return [phrase, phrase[:-3] + "y", phrase[:-1]]
    if re.search(r"(ss|x|ch|sh)es$", phrase):
        return [phrase, phrase[:-2], phrase[:-1]]
    if re.search(r"(ss|x|ch|sh)$", phrase):
        return [phrase, phrase + "es"]
    if phrase.endswith("s"):
        return [phrase, phrase[:-1], phrase + "es"]
    return [phrase, phrase[:-1] + "ies" if re.search(r"[^aeiou]y$", phrase) else phrase + "s"]
