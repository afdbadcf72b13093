"""Fine-tuning the encoder in Keras, on any backend."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from batch.accurate.encoder import Encoder
from batch.fast.fitting import values
from reviewpulse.files.tally import say

BATCH, RATE, WARM_UP = 16, 1e-4, 0.06
# The lowest layers keep their weights, which saves a fifth of the time. Each layer learns at this share of
# the rate of the one above it, and the new head faster than any.
FROZEN_SHARE, LAYER_DECAY, HEAD_GAIN = 1 / 3, 0.92, 10
_SORTED_TOGETHER = 64 * BATCH
_REPORT_SECONDS = 300


class Bert(keras.Model):  # type: ignore[misc]
    """Each variable is a weight over its gain: under Adam, that scales its learning rate."""

    def __init__(self, encoder: Encoder, precision: str = "float32") -> None:
        super().__init__(name="encoder")
        self.config, self.precision = encoder.config, precision
        depth = self.config.num_hidden_layers
        self.gains, self.tensors = {}, {}
        for name, weight in encoder.weights.items():
            layer = int(name.split(".")[2]) if name.startswith("encoder.") else -1
            head = name.startswith("head.")
            self.gains[name] = gain = HEAD_GAIN if head else LAYER_DECAY ** (depth - 1 - layer)
            learns = head or layer >= int(depth * FROZEN_SHARE)
            self.tensors[name] = self.add_weight(shape=weight.shape, initializer="zeros", trainable=learns)
            self.tensors[name].assign(weight / gain)

    def weight(self, name: str) -> Any:
        return self.tensors[name] * self.gains[name]

    def dense(self, name: str, states: Any) -> Any:
        """Only the product is in the lower precision: it takes most of the time."""
        states, weight = (ops.cast(side, self.precision) for side in (states, self.weight(f"{name}.weight")))
        return ops.cast(ops.matmul(states, ops.transpose(weight)), "float32") + self.weight(f"{name}.bias")

    def normalised(self, name: str, states: Any) -> Any:
        centred = states - ops.mean(states, -1, keepdims=True)
        scale = ops.rsqrt(ops.mean(centred * centred, -1, keepdims=True) + self.config.layer_norm_eps)
        return centred * scale * self.weight(f"{name}.LayerNorm.weight") + self.weight(
            f"{name}.LayerNorm.bias"
        )

    def attend(self, name: str, states: Any, mask: Any) -> Any:
        heads, width = self.config.num_attention_heads, states.shape[-1]
        shape = (*ops.shape(mask), heads, width // heads)
        query, key, value = (
            ops.transpose(ops.reshape(self.dense(f"{name}.{part}", states), shape), (0, 2, 1, 3))
            for part in ("query", "key", "value")
        )
        scores = ops.matmul(query * (width // heads) ** -0.5, ops.swapaxes(key, 2, 3))
        mixed = ops.matmul(ops.softmax(scores + (mask[:, None, None] - 1) * 1e4), value)
        return ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, width))

    def call(self, ids: Any) -> Any:
        """A logit for each row of `ids`, which is padded with -1."""
        mask = ops.cast(ids >= 0, "float32")
        states = (
            ops.take(self.tensors["embeddings.word_embeddings.weight"], ops.maximum(ids, 0), axis=0)
            * self.gains["embeddings.word_embeddings.weight"]
            + self.weight("embeddings.position_embeddings.weight")[: ops.shape(ids)[1]]
            + self.weight("embeddings.token_type_embeddings.weight")[0]
        )
        width = states.shape[-1]
        states = self.normalised("embeddings", ops.reshape(states, (-1, width)))
        for layer in range(self.config.num_hidden_layers):
            name = f"encoder.layer.{layer}"
            mixed = self.dense(
                f"{name}.attention.output.dense", self.attend(f"{name}.attention.self", states, mask)
            )
            states = self.normalised(f"{name}.attention.output", states + mixed)
            inner = self.dense(f"{name}.intermediate.dense", states)
            # GELU, by tanh, which is several times quicker than by erf.
            inner = 0.5 * inner * (1 + ops.tanh(inner * (0.7978846 + 0.0356774 * inner * inner)))
            states = self.normalised(f"{name}.output", states + self.dense(f"{name}.output.dense", inner))
        states = ops.reshape(states, (*ops.shape(ids), width)) * mask[..., None]
        return self.dense("head", ops.sum(states, 1) / ops.sum(mask, 1, keepdims=True))


def padded(sequences: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    """Lengths come in steps of 16, so that a compiling backend meets few shapes."""
    ids = np.full((len(sequences), -(max(map(len, sequences)) // -16) * 16), -1, np.int32)
    for row, sequence in zip(ids, sequences, strict=True):
        row[: len(sequence)] = sequence
    return ids


def fine_tune(
    encoder: Encoder,
    sequences: Sequence[list[int]],
    positive: NDArray[np.int64],
    precision: str,
    keep: Callable[[], None],
) -> None:
    """One pass over the sequences, which come shuffled. Updates `encoder`, and calls `keep`, as it goes."""
    # A batch's sequences are of like length, so little of it is padding.
    lengths = np.array(list(map(len, sequences)))
    order = np.lexsort(np.stack([lengths, np.arange(len(lengths)) // _SORTED_TOGETHER]))
    batches = np.random.default_rng(0).permutation(order[: len(order) // BATCH * BATCH].reshape(-1, BATCH))
    warm_up = int(WARM_UP * len(batches)) + 1
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(len(batches) - warm_up, 1), warmup_target=RATE, warmup_steps=warm_up
    )
    network = Bert(encoder, precision)
    network.compile(
        keras.optimizers.Adam(schedule, epsilon=1e-7), keras.losses.BinaryCrossentropy(from_logits=True)
    )
    reported_at, reported = time.monotonic(), 0
    for step, batch in enumerate(batches, 1):
        loss = network.train_on_batch(padded([sequences[i] for i in batch]), positive[batch, None])
        encoder.config.fine_tuned_on += BATCH
        if step == len(batches) or time.monotonic() > reported_at + _REPORT_SECONDS:
            encoder.weights = {name: values(network.weight(name)) for name in encoder.weights}
            keep()
            speed = (step - reported) * BATCH / (time.monotonic() - reported_at)
            say(f"{step * BATCH:,} of {batches.size:,} reviews, {speed:.1f} a second; loss {loss:.3f}.")
            network.reset_metrics()
            reported_at, reported = time.monotonic(), step
