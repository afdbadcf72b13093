"""A softmax over hashed n-grams, trained in Keras."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from batch.fast.corpus import Corpus, Vocabulary, bags
from models.manifest import Part, Training
from models.parts.table import pack_table

DAMPING = 10


class Softmax(keras.Model):  # type: ignore[misc]
    def __init__(self, words: int, labels: int) -> None:
        super().__init__()
        self.table = keras.layers.Embedding(words, labels, embeddings_initializer="zeros")
        self.bias = self.add_weight(shape=(labels,), initializer="zeros")

    def call(self, batch: dict[str, Any]) -> Any:
        rows = self.table(batch["ids"]) * batch["rarity"][:, None]
        sums = keras.ops.segment_sum(rows, batch["owners"], keras.ops.shape(batch["scales"])[0])
        return sums * batch["scales"][:, None] + self.bias


def train_linear(
    corpus: Corpus,
    labels: NDArray[np.int64],
    names: tuple[str, ...],
    orders: int,
    most: int,
    context: float,
    data: list[str],
    epochs: int = 2,
    rate: float = 0.1,
) -> Part:
    keras.utils.set_random_seed(0)
    vocabulary = Vocabulary.frequent(corpus.ngrams[:, :orders], most, 2)
    ids = vocabulary.find(corpus.ngrams[:, :orders])
    rarity = np.log(2 + len(labels) / vocabulary.counts).astype(np.float32) / 5
    usable = np.flatnonzero(labels >= 0)
    size = int(np.clip(len(usable) // 200, 8, 1024))
    steps = max(epochs * len(usable) // size, 200)
    scales = (np.diff(corpus.review_tokens) + DAMPING).astype(np.float32) ** -0.5

    def batches() -> Iterator[Any]:
        random = np.random.default_rng(0)
        while True:
            for chosen in np.array_split(random.permutation(usable), max(len(usable) // size, 1)):
                found, owners = bags(ids, corpus.review_tokens, chosen)
                yield (
                    {"ids": found, "owners": owners, "rarity": rarity[found], "scales": scales[chosen]},
                    labels[chosen],
                )

    network = Softmax(len(vocabulary), len(names))
    schedule = keras.optimizers.schedules.PolynomialDecay(rate, steps, 0)
    network.compile(
        keras.optimizers.Adam(schedule, epsilon=1e-5),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        jit_compile=False,
    )
    network.fit(batches(), steps_per_epoch=steps, verbose=0, shuffle=False)
    weights = keras.ops.convert_to_numpy(network.table.embeddings) * rarity[:, None]
    tensors = pack_table(vocabulary.keys, weights, vocabulary.size) | {
        "bias": keras.ops.convert_to_numpy(network.bias)
    }
    method = f"A softmax over {len(vocabulary):,} n-grams, trained in Keras on {len(usable):,} reviews."
    return Part(
        "ngram-linear",
        tensors,
        names,
        {"orders": orders, "damping": DAMPING, "context": context},
        Training(method, data),
    )
