"""The tuned stack: confluent-kafka in batches, msgspec, sentencex, fastText and summed pipelines."""

import sys
from itertools import islice
from random import Random

import fasttext
import msgspec
import sentencex
from confluent_kafka import Consumer

from benchmarks.peers.job import count, decode, main

BATCH = 4096
_LABEL = len("__label__")


def prepared(texts):
    """Lower case with the punctuation set apart, done on a whole batch at once."""
    joined = "\1".join(texts).lower().replace("\n", " ").replace("<br />", " ")
    for mark in '.,!?()":;':
        joined = joined.replace(mark, f" {mark} ")
    return [text + "\n" for text in joined.split("\1")] if texts else []


def train(folder, messages):
    Random(0).shuffle(messages)
    texts = prepared([message.whole for message in messages])
    labels = {
        "sentiment": [m.rating != 3 and ("positive" if m.rating > 3 else "negative") for m in messages],
        "topic": [message.category for message in messages],
    }
    for name, own in labels.items():
        with (path := folder / "examples.txt").open("w") as file:
            file.writelines(f"__label__{a} {b}" for a, b in zip(own, texts, strict=True) if a)
        # Narrow vectors are the quickest to serve, and cost no accuracy here.
        options = {"dim": 16, "lr": 0.4, "epoch": 3, "minCount": 2, "wordNgrams": 1 + (name == "sentiment")}
        # With fewer than ten threads, fastText leaves part of its table uninitialised.
        model = fasttext.train_supervised(str(path), thread=10, verbose=0, **options)
        model.save_model(str(folder / f"{name}.bin"))
        path.unlink()


class Scorer:
    def __init__(self, folder):
        self.sentiment, self.topic = (
            fasttext.load_model(str(folder / f"{name}.bin")).f for name in ("sentiment", "topic")
        )

    def split(self, text):
        return sentencex.segment("en", text) if text else []

    def predict(self, model, lines):
        labels, chances = model.multilinePredict(lines, 1, 0.0, "strict")
        return [own[0][_LABEL:] for own in labels], chances

    def sentiments(self, texts):
        return self.predict(self.sentiment, prepared(texts))[0]

    def reviews(self, texts):
        lines = prepared(texts)
        return zip(self.predict(self.sentiment, lines)[0], self.predict(self.topic, lines)[0], strict=True)

    def verdicts(self, texts):
        """Sentiment, the probability of being positive, and topic."""
        lines = prepared(texts)
        labels, chances = self.predict(self.sentiment, lines)
        positive = (
            round(p.item() if s == "positive" else 1 - p.item(), 4)
            for s, p in zip(labels, chances, strict=True)
        )
        return zip(labels, positive, self.predict(self.topic, lines)[0], strict=True)


def consume(scorer, kafka, topic, group, client, total):
    settings = {"bootstrap.servers": kafka, "group.id": group, "auto.offset.reset": "earliest"}
    # By default a full queue stops fetching for a whole second.
    consumer = Consumer(settings | {"enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
    consumer.subscribe([topic])
    while total > 0:
        if records := consumer.consume(min(BATCH, total), 0.1):
            count(scorer, [decode(record.value()) for record in records], client)
            consumer.commit()
            total -= len(records)
    consumer.close()


class Sentence(msgspec.Struct, gc=False):
    field: str
    start: int
    end: int
    text: str
    sentiment: str = ""
    probability: float = 0
    topic: str = ""
    aspects: tuple[str, ...] = ()


class Scored(msgspec.Struct, gc=False):
    product_id: str
    review_id: str
    sentiment: str
    probability: float
    topic: str
    model: str
    sentences: list[Sentence]


def _sentences(scorer, message):
    found = []
    for field, text in ("title", message.title), ("text", message.text):
        end = 0
        for sentence in filter(None, map(str.strip, scorer.split(text))):
            start = text.find(sentence, end)
            found.append(Sentence(field, start, end := start + len(sentence), sentence))
    return found


def score(scorer, messages):
    """The lines of `reviewpulse score`, but with no aspects to find."""
    encoder = msgspec.json.Encoder()
    while batch := list(islice(messages, 1000)):
        sentences = [_sentences(scorer, message) for message in batch]
        every = [sentence for own in sentences for sentence in own]
        for sentence, verdict in zip(every, scorer.verdicts([s.text for s in every]), strict=True):
            sentence.sentiment, sentence.probability, sentence.topic = verdict
        rows = zip(batch, scorer.verdicts([message.whole for message in batch]), sentences, strict=True)
        lines = [Scored(m.product_id, m.review_id, *verdict, "fasttext", own) for m, verdict, own in rows]
        sys.stdout.buffer.write(encoder.encode_lines(lines))


if __name__ == "__main__":
    main(train, Scorer, consume, score)
