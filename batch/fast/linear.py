"""Linear models over hashed n-grams, trained in Keras."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

from batch.fast.fitting import Batch, fit, look_up, values


class Linear(keras.Model):  # type: ignore[misc]
    def __init__(self, name: str, emphasis: NDArray[np.float32], columns: int, margin: float) -> None:
        super().__init__(name=name)
        self.margin = margin
        self.emphasis = ops.convert_to_tensor(emphasis[:, None])
        self.table = layers.Embedding(len(emphasis), columns, embeddings_initializer="zeros")
        self.table.build()
        self.bias = self.add_weight(shape=(columns,), initializer="zeros")

    def call(self, batch: dict[str, Any]) -> Any:
        rows = look_up(self.table, batch["ids"], self.emphasis) * batch["values"][:, None]
        logits = ops.segment_sum(rows, batch["owners"], ops.shape(batch["labels"])[0]) + self.bias / 10
        if logits.shape[1] == 1:
            logits = ops.pad(logits, ((0, 0), (1, 0)))
        logits -= self.margin * ops.one_hot(batch["labels"], logits.shape[1])
        self.add_loss(
            ops.mean(ops.sparse_categorical_crossentropy(batch["labels"], logits, from_logits=True))
        )
        return logits


def fit_linear(
    name: str,
    make_batch: Callable[[NDArray[np.int64]], Batch],
    examples: NDArray[np.int64],
    emphasis: NDArray[np.floating],
    columns: int,
    margin: float = 0,
    **schedule: Any,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The weights and the bias of a softmax, or with one column of a logistic regression.

    A batch has `labels`, and for each n-gram in it its `ids`, `values` and `owners`. An n-gram with more
    `emphasis` learns faster. The right label is trained to lead by `margin`.
    """
    emphasis = emphasis.astype(np.float32)
    network = Linear(name, emphasis, columns, margin)
    fit(network, make_batch, examples, **schedule)
    return values(network.table.embeddings) * emphasis[:, None], values(network.bias) / 10
