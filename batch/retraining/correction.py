"""The Keras model of a correction: weights for n-grams, whose sum is added to what a part says now."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from batch.fast.corpus import members
from batch.fast.fitting import Batch, look_up, values
from batch.retraining.examples import Examples


class Correction(keras.Model):  # type: ignore[misc]
    """Its logits are `evidence` times `mixing`, plus the n-grams' weights, plus a bias.

    It starts from `mixing` as given and no weights. An n-gram with more `emphasis` learns faster, and each
    column of the mixing at the pace `remixing`. `loss` takes a batch and its logits.
    """

    def __init__(
        self,
        name: str,
        emphasis: NDArray[np.floating],
        mixing: NDArray[np.floating],
        remixing: NDArray[np.floating],
        loss: Callable[[dict[str, Any], Any], Any],
    ) -> None:
        super().__init__(name=name)
        self.emphasis, self.start, self.remixing = (
            ops.convert_to_tensor(array.astype(np.float32)) for array in (emphasis, mixing, remixing)
        )
        self._loss_of = loss
        self.table = layers.Embedding(len(emphasis), mixing.shape[1], embeddings_initializer="zeros")
        self.table.build()
        self.remix = self.add_weight(shape=mixing.shape, initializer="zeros")
        self.bias = self.add_weight(shape=mixing.shape[1:], initializer="zeros")

    def call(self, batch: dict[str, Any]) -> Any:
        rows = look_up(self.table, batch["ids"], self.emphasis) * batch["values"][:, None]
        logits = ops.segment_sum(rows, batch["owners"], ops.shape(batch["labels"])[0]) + self.bias
        logits += ops.matmul(batch["evidence"], self._mixing())
        self.add_loss(ops.mean(self._loss_of(batch, logits)))
        return logits

    def _mixing(self) -> Any:
        return self.start + self.remixing * self.remix

    def learned(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
        """The n-grams' weights, the mixing and the bias."""
        return values(self.table.embeddings * self.emphasis), values(self._mixing()), values(self.bias)


def ngram_batch(
    examples: Examples,
    chosen: NDArray[np.int64],
    damping: float,
    title: float = 1,
    dropout: float = 0,
    random: np.random.Generator | None = None,
) -> Batch:
    """The n-grams of the chosen reviews, weighted as serving weighs them."""
    tokens, owners = members(examples.offsets, chosen)
    scales = (examples.offsets[chosen + 1] - examples.offsets[chosen] + damping) ** -0.5 / (1 - dropout)
    ids = examples.ids.take(tokens, axis=0)
    kept = ids >= 0
    if random:
        kept &= random.random(ids.shape, np.float32) >= dropout
    places = np.nonzero(kept)[0]
    weights = (scales[owners] * np.array([title, 1])[examples.fields[tokens]]).astype(np.float32)
    return {"ids": ids[kept], "values": weights[places], "owners": owners.astype(np.int32)[places]}
