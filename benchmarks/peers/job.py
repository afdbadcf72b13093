"""The job that both peers do, and their commands: train, accuracy, score and consume."""

import sys
from collections import Counter
from pathlib import Path

import msgspec
import redis

_DAY_MS = 86_400_000


class Message(msgspec.Struct, gc=False):
    product_id: str = ""
    review_id: str = ""
    text: str = ""
    title: str = ""
    timestamp: int = 0
    rating: float = 3
    category: str | None = None

    @property
    def whole(self):
        return f"{self.title}. {self.text}" if self.title else self.text


decode = msgspec.json.Decoder(Message).decode


def read(path):
    with Path(path).open("rb") as lines:
        yield from map(decode, lines)


def count(scorer, messages, client):
    """Split, score sentences and reviews, and add a batch's sums by product and day in one pipeline."""
    sentences = [scorer.split(message.title) + scorer.split(message.text) for message in messages]
    tones = iter(scorer.sentiments([sentence for own in sentences for sentence in own]))
    verdicts = scorer.reviews([message.whole for message in messages])
    sums = Counter()
    for message, own, (sentiment, topic) in zip(messages, sentences, verdicts, strict=True):
        product, day = message.product_id, message.timestamp // _DAY_MS
        sums[product, f"{day}:{topic}:{sentiment}"] += 1
        for _ in own:
            sums[product, f"{day}:sentences:{next(tones)}"] += 1
    pipeline = client.pipeline(transaction=False)
    for (product, field), number in sums.items():
        pipeline.hincrby(f"peer:{product}", field, number)
    pipeline.incrby("counted", len(messages)).execute()


def main(train, load, consume, score=None):
    command, folder, *arguments = sys.argv[1:]
    if command == "train":
        train(Path(folder), list(read(*arguments)))
        return
    scorer = load(Path(folder))
    if command == "accuracy":
        rated = [message for message in read(*arguments) if message.rating != 3]
        verdicts = scorer.reviews([message.whole for message in rated])
        right = [(s == "positive") == (m.rating > 3) for m, (s, _) in zip(rated, verdicts, strict=True)]
        print(100 * sum(right) / len(right))
    elif command == "score":
        score(scorer, read(*arguments))
    else:
        kafka, topic, group, url, total = arguments
        consume(scorer, kafka, topic, group, redis.Redis.from_url(url), int(total))
