"""The dense network in Keras. A step reads and writes only the rows of the words in its batch."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from models.parts.dense import bag_scales, capped_counts
from models.parts.lexicon import Bags

_ROWS = "word_rows"
_DROPOUT = 0.2
_RATE = 3e-3
_ROW_RATE = 80
_RARE = 0.01


def network_inputs(bags: Bags) -> dict[str, NDArray[Any]]:
    """A batch as lists of ids: `words` are its distinct words, and each count has a place among them."""
    # One more bag, of one word, comes last, so that empty bags before it still get their sums.
    words, places = np.unique(np.append(bags.words, np.int32(0)), return_inverse=True)
    owners = np.repeat(np.arange(len(bags.offsets), dtype=np.int32), np.append(np.diff(bags.offsets), 1))
    # Listing a word twice costs less than multiplying every row by its count.
    times = np.append(capped_counts(bags), 1)
    return {
        "words": words,
        "places": np.repeat(places.astype(np.int32), times),
        "owners": np.repeat(owners, times),
        "scales": bag_scales(bags),
    }


class Network(keras.Model):  # type: ignore[misc]
    """Words -> wide -> narrow -> one logit, whose sigmoid is the probability of being positive."""

    def __init__(self, words: int, wide: int, narrow: int, precision: str = "float32") -> None:
        super().__init__()
        spread = 0.16 / math.sqrt(wide)
        # Casting the first layer would cost more than its sums save, and the logit needs its digits.
        self.first = self.add_weight(
            (words, wide), keras.initializers.RandomUniform(-spread, spread), name=_ROWS
        )
        self.first_bias = self.add_weight((wide,), "zeros")
        self.dropout = keras.layers.Dropout(_DROPOUT, dtype=precision)
        self.second = keras.layers.Dense(narrow, "relu", dtype=precision)
        self.last = keras.layers.Dense(1)
        self.second.build((None, wide))
        self.last.build((None, narrow))
        self.built = True

    def call(self, batch: dict[str, Any], training: bool = False) -> Any:
        # Looking up distinct words first gives a gradient with one row for each.
        # Without `.value`, TensorFlow copies the whole layer to read from it.
        distinct = ops.take(self.first.value, batch["words"], axis=0)
        rows = ops.take(distinct, batch["places"], axis=0)
        sums = ops.segment_sum(rows, batch["owners"], sorted=True)[:-1]
        wide = ops.relu(sums * batch["scales"][:, None] + self.first_bias)
        return self.last(self.second(self.dropout(wide, training=training)))[:, 0]

    def prepare_for(self, steps: int, frequencies: NDArray[np.float32]) -> None:
        """`frequencies` are each word's occurrences per review."""
        optimizer = RowwiseAdam(keras.optimizers.schedules.PolynomialDecay(_RATE, steps, 0.0), frequencies)
        # The number of words differs in every batch, and XLA would compile for each.
        self.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True), jit_compile=False)
        optimizer.build(self.trainable_variables)

    def layer_weights(self) -> dict[str, Any]:
        """Named as `models.parts.dense` reads them."""
        return {
            "first": self.first,
            "first_bias": self.first_bias,
            "second": self.second.kernel,
            "second_bias": self.second.bias,
            "output": self.last.kernel,
            "output_bias": self.last.bias,
        }

    def tensors(self) -> dict[str, NDArray[np.float32]]:
        return {name: ops.convert_to_numpy(variable) for name, variable in self.layer_weights().items()}


class RowwiseAdam(keras.optimizers.Optimizer):  # type: ignore[misc]
    """Adam, except in the first layer: there it would triple the memory, and visit every row at every step.

    A row takes a plain step, scaled by the size of recent gradients, and longer the rarer its word is.
    """

    def __init__(self, learning_rate: Any, frequencies: NDArray[np.float32]) -> None:
        super().__init__(learning_rate)
        self._row_rates = _ROW_RATE / np.sqrt(frequencies[:, None] + np.float32(_RARE))

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        shapes = [() if variable.name == _ROWS else variable.shape for variable in variables]
        self._means = [self.add_variable(shape) for shape in shapes]
        self._squares = [self.add_variable(shape) for shape in shapes]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        number, step = self._get_variable_index(variable), ops.cast(self.iterations + 1, "float32")
        mean, square = self._means[number], self._squares[number]
        is_rows = len(square.shape) == 0
        squares = ops.square(gradient)
        if is_rows:
            squares = ops.mean(squares) * float(np.prod(variable.shape))
        self.assign_add(square, 0.001 * (squares - square))
        rate = learning_rate / (ops.sqrt(square / (1 - 0.999**step)) + 1e-7)
        if is_rows:
            self.assign_sub(variable, ops.multiply(gradient, rate * self._row_rates))
        else:
            self.assign_add(mean, 0.1 * (gradient - mean))
            # Steps on many inputs add up, so a wide layer takes shorter ones.
            shortening = min(1, 8 / math.sqrt(variable.shape[0]))
            self.assign_sub(variable, shortening * rate * mean / (1 - 0.9**step))
