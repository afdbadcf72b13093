"""The usual stack: Quix Streams, punkt, scikit-learn in batches and Redis pipelines."""

import pickle

import numpy as np
from nltk.tokenize.punkt import PunktSentenceTokenizer
from quixstreams import Application
from quixstreams.sinks import BatchingSink
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import SGDClassifier

from benchmarks.peers.job import count, decode, main

BATCH = 4096
_PUNKT_REVIEWS = 10_000
# Sentiment and topic share one pass over the text, and hashing spares loading a vocabulary.
_HASHING = HashingVectorizer(
    ngram_range=(1, 2), n_features=1 << 20, alternate_sign=False, norm=None, dtype=np.float32
)


def train(folder, messages):
    punkt = PunktSentenceTokenizer("\n\n".join(m.text for m in messages[:: len(messages) // _PUNKT_REVIEWS]))
    weighting = TfidfTransformer(sublinear_tf=True)
    vectors = weighting.fit_transform(_HASHING.transform(message.whole for message in messages))
    models = []
    for labels in (
        np.array(["" if m.rating == 3 else "positive" if m.rating > 3 else "negative" for m in messages]),
        np.array([message.category or "" for message in messages]),
    ):
        model = SGDClassifier(alpha=1e-6, max_iter=5, tol=None, random_state=0)
        model.fit(vectors[labels != ""], labels[labels != ""])
        # Otherwise every prediction copies the transposed weights.
        model.coef_ = np.asfortranarray(model.coef_)
        models.append(model)
    (folder / "usual.pickle").write_bytes(pickle.dumps((punkt, weighting, *models)))


class Scorer:
    def __init__(self, folder):
        punkt, self.weighting, self.sentiment, self.topic = pickle.loads(
            (folder / "usual.pickle").read_bytes()
        )
        self.split = punkt.tokenize

    def vectors(self, texts):
        return self.weighting.transform(_HASHING.transform(texts), copy=False)

    def sentiments(self, texts):
        return self.sentiment.predict(self.vectors(texts)).tolist()

    def reviews(self, texts):
        vectors = self.vectors(texts)
        return zip(
            self.sentiment.predict(vectors).tolist(), self.topic.predict(vectors).tolist(), strict=True
        )


class Counting(BatchingSink):
    def __init__(self, scorer, client):
        super().__init__()
        self.scorer, self.client = scorer, client

    def write(self, batch):
        count(self.scorer, [item.value for item in batch], self.client)


def consume(scorer, kafka, topic, group, client, total):
    app = Application(
        broker_address=kafka,
        consumer_group=group,
        auto_offset_reset="earliest",
        commit_every=BATCH,
        loglevel="WARNING",
    )
    stream = app.dataframe(app.topic(topic, value_deserializer="bytes"))
    stream.apply(decode).sink(Counting(scorer, client))
    app.run(count=total, collect=False)


if __name__ == "__main__":
    main(train, Scorer, consume)
