"""Training the convolutional network that `models.parts.network` serves, on reviews and sentences at once."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from batch.fast.corpus import Corpus, commonest, members, word_keys
from batch.fast.fitting import Batch, fit, look_up, values
from batch.fast.seeds import seed_sentences
from models.parts import network as served
from models.parts.network import EDGE, FILTERS, FIRST_WORD, HIDDEN, OUTPUTS, WIDTH, ZONES, Words

MOST_WORDS = 20_000
DIMENSIONS = 32
EPOCHS, REVIEWS_PER_BATCH, RATE, WEIGHT_DECAY = 3, 192, 0.008, 0.08
SENTENCE_EPOCHS, SENTENCE_LOSS = 3.7, 0.2
# Training leaves some of each review out: it is quicker, and no one title or word gets relied on.
TITLE_DROPOUT, WORD_DROPOUT, MIDDLE_SENTENCES = 0.2, 0.14, 7

_ROLES = {
    served.NEGATOR: "not n't no never nothing none nor neither cannot without hardly barely "
    "dont doesnt didnt isnt wasnt wont cant couldnt wouldnt arent havent",
    served.CONTRAST: "but however unfortunately except",
    served.PAUSE: ", . .. ; : ! !! ? ( ) - -- because",
}


class Network(keras.Model):  # type: ignore[misc]
    def __init__(self, words: int) -> None:
        super().__init__(name="sentiment")
        self.words = layers.Embedding(FIRST_WORD + words, DIMENSIONS)
        self.words.build()
        self.filters = layers.Dense(FILTERS, use_bias=False)
        self.zones = layers.Dense(FILTERS, use_bias=False, kernel_initializer="zeros")
        self.hidden = layers.Dense(HIDDEN, activation="relu")
        self.top = layers.Dense(OUTPUTS)
        self.places = layers.Embedding(served.PLACES, 1, embeddings_initializer="zeros")
        self.lean = self.add_weight(shape=(), initializer=keras.initializers.Constant(0.5))

    def call(self, batch: dict[str, Any]) -> Any:
        windows = ops.reshape(look_up(self.words, batch["windows"]), (-1, WIDTH * DIMENSIONS))
        levels = ops.relu(self.filters(windows) + self.zones(batch["zones"]))
        sums = ops.segment_sum(levels, batch["sentence"], ops.shape(batch["scale"])[0])
        outputs = self.top(self.hidden(sums * batch["scale"][:, None]))
        vote, gate, lean, neutrality = ops.unstack(outputs, OUTPUTS, axis=1)

        gate += self.places(batch["place"])[:, 0]
        weight = gate + ops.sqrt(gate * gate + 1)
        # The labelled sentences, which come last, belong to one extra review that is left out.
        totals = ops.segment_sum(
            ops.stack([weight * vote, weight], 1), batch["review"], ops.shape(batch["positive"])[0] + 1
        )[:-1]
        reviews = totals[:, 0] / (totals[:, 1] + 1)
        self.add_loss(ops.mean(ops.binary_crossentropy(batch["positive"], reviews, from_logits=True)))

        lean = ops.take(lean + vote / 2, batch["labelled"]) + self.lean * batch["linear"]
        # A teacher knows no neutral, so its sentences must not teach that few are.
        neutrality = ops.where(batch["taught"], -1e4, ops.take(neutrality, batch["labelled"]))
        logits = ops.stack([-lean / 2, lean / 2, neutrality], 1)
        self.add_loss(-SENTENCE_LOSS * ops.mean(ops.sum(batch["targets"] * ops.log_softmax(logits), 1)))
        return reviews


def train_network(
    corpus: Corpus,
    positive: NDArray[np.int64],
    sentences: Corpus,
    targets: NDArray[np.float32],
    taught: NDArray[np.bool_],
    linear: NDArray[np.float32],
) -> tuple[dict[str, NDArray[Any]], float]:
    """The network's tensors, and how much of `linear`, the linear model's score, a sentence takes.

    `positive` is 1, 0 or -1 (unknown) for each review. `targets` has each sentence's weight by sentiment.
    The `taught` ones add to the weight of the others, and don't dilute it.
    """
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    seeded = word_keys(" ".join(sentence.text for sentence in seed_sentences()))
    keys = np.union1d(commonest(corpus.ngrams[:, 0], MOST_WORDS, 2)[0], seeded)
    roles = np.zeros(len(keys), np.uint8)
    for role, words in _ROLES.items():
        roles[np.isin(keys, word_keys(words))] = role
    both = Words(keys, roles)
    ids, zones = map(
        np.concatenate,
        zip(
            *(both.read(c.ngrams, c.sentence_tokens, c.sentence_field) for c in (corpus, sentences)),
            strict=True,
        ),
    )
    spans = np.concatenate([corpus.sentence_tokens[:-1], sentences.sentence_tokens + len(corpus.ngrams)])
    places = served.sentence_places(corpus.sentence_field, corpus.review_sentences).astype(np.int32)
    sentence_share = min(SENTENCE_EPOCHS * len(targets) / (EPOCHS * np.sum(positive >= 0)), 0.5)
    targets = targets / np.float32(1 - taught.mean())

    def make_batch(reviews: NDArray[np.int64]) -> Batch:
        chosen, review = members(corpus.review_sentences, reviews)
        count = np.bincount(review)[review]
        chance = np.where(places[chosen] == served.MIDDLE, MIDDLE_SENTENCES / count, 1)
        chance[(places[chosen] == served.HEADLINE) & (count > 1)] = 1 - TITLE_DROPOUT
        kept = random.random(len(chosen)) < chance
        chosen, review = chosen[kept], review[kept]
        labelled = random.integers(len(targets), size=max(int(len(reviews) * sentence_share), 4))
        every = np.concatenate([chosen, len(places) + labelled])
        tokens, sentence = members(spans, every)
        words = np.where(random.random(len(tokens)) < WORD_DROPOUT, served.UNKNOWN, ids[tokens])
        return {
            "windows": _windows(words, sentence),
            "zones": np.eye(ZONES, dtype=np.float32)[zones[tokens]],
            "sentence": sentence.astype(np.int32),
            "scale": (spans[every + 1] - spans[every] + served.SENTENCE_DAMPING).astype(np.float32) ** -0.5,
            "place": np.pad(places[chosen], (0, len(labelled))),
            "review": np.pad(review, (0, len(labelled)), constant_values=len(reviews)).astype(np.int32),
            "positive": positive[reviews].astype(np.float32),
            "labelled": np.arange(len(chosen), len(every), dtype=np.int32),
            "linear": linear[labelled],
            "targets": targets[labelled],
            "taught": taught[labelled],
        }

    network = Network(len(keys))
    fit(
        network,
        make_batch,
        np.flatnonzero(positive >= 0),
        epochs=EPOCHS,
        size=REVIEWS_PER_BATCH,
        rate=RATE,
        decay=WEIGHT_DECAY,
    )
    return _export(network) | {"words": keys, "roles": roles}, float(values(network.lean))


def _windows(words: NDArray[np.int32], sentence: NDArray[np.int64]) -> NDArray[np.int32]:
    """For each token, the ids that its filters read."""
    places = np.arange(len(words)) + 2 * sentence
    padded = np.full(places[-1] + WIDTH, EDGE, np.int32)
    padded[places + 2] = words
    return np.lib.stride_tricks.sliding_window_view(padded, WIDTH).take(places, axis=0)


def _export(network: Network) -> dict[str, NDArray[Any]]:
    """The weights as they are served: the filters in 8 bits, with their scales moved into the next layer."""
    kernel = values(network.filters.kernel).reshape(WIDTH, DIMENSIONS, FILTERS)
    filters = np.einsum("wd,kdf->wkf", values(network.words.embeddings), kernel)
    zones = values(network.zones.kernel)
    scales = np.maximum(np.abs(filters).max(axis=(0, 1)) / 127, np.abs(zones).max(axis=0) / 5000)
    output = np.vstack([values(network.top.kernel), values(network.top.bias)])
    output[:, served.LEAN] += output[:, served.VOTE] / 2
    return {
        "filters": np.rint(filters / scales).astype(np.int8),
        "zones": np.rint(zones / scales).astype(np.int16),
        "hidden": np.vstack([values(network.hidden.kernel) * scales[:, None], values(network.hidden.bias)]),
        "output": output,
        "places": values(network.places.embeddings)[:, 0],
    }
