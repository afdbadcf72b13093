"""A model whose every answer can be read off the text, so that store tests can steer the labels."""

import re

import numpy as np

from models.scores import NEGATIVE, NEUTRAL, POSITIVE, TEXT, UNSCORED, Scores


class WordModel:
    def __init__(self, version="words", topics=("camera", "book"), aspects=("price", "battery"), blame="bad"):
        self.version, self.topics, self.aspects, self.blame = version, topics, aspects, blame

    def score(self, reviews):
        wholes, sentences, offsets = [], [], [0]
        for review in reviews:
            topic = next((index for index, name in enumerate(self.topics) if name in review.text), 0)
            for found in re.finditer(r"\w[^.]*\.", review.text):
                tone = POSITIVE if "good" in found[0] else NEGATIVE if "bad" in found[0] else NEUTRAL
                aspects = sum(1 << bit for bit, name in enumerate(self.aspects) if name in found[0])
                sentences.append((TEXT, *found.span(), tone, 0.5, topic, aspects))
            offsets.append(len(sentences))
            tone = NEGATIVE if self.blame in review.text else POSITIVE
            wholes.append((tone, 0.5, topic) if review.text else (UNSCORED, np.nan, -1))
        whole = np.array(wholes, "u1,f4,i2")
        each = np.array(sentences, "u1,i4,i4,u1,f4,i2,u8")
        return Scores(
            *(whole[n] for n in whole.dtype.names), np.array(offsets), *(each[n] for n in each.dtype.names)
        )
