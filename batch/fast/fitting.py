"""The training loop that the Keras models share. Nothing here depends on the backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

Batch = dict[str, NDArray[Any]]
# Small data gets smaller batches and more passes, so that it too is learned.
_FEWEST_STEPS = 150


def fit(
    network: Any,
    make_batch: Callable[[NDArray[np.int64]], Batch],
    examples: NDArray[np.int64],
    *,
    epochs: float,
    size: int,
    rate: float,
    decay: float | None = None,
) -> None:
    """Adam, its rate falling to nothing, on shuffled batches of `examples`. The network adds its own loss."""
    size = min(size, max(len(examples) // 50, 16))
    steps = max(int(epochs * len(examples)) // size, _FEWEST_STEPS)
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(examples) for _ in range(steps * size // len(examples) + 1)])
    schedule = keras.optimizers.schedules.PolynomialDecay(rate, steps, 0)
    # XLA would compile again for every batch's number of tokens.
    network.compile(keras.optimizers.Adam(schedule, epsilon=1e-5, weight_decay=decay), jit_compile=False)
    console = Console(stderr=True)
    for step in track(
        range(steps), network.name, console=console, transient=True, disable=not console.is_terminal
    ):
        network.train_on_batch(make_batch(order[step * size : (step + 1) * size]))


def look_up(embedding: Any, ids: Any, scales: Any = 1.0) -> Any:
    """Rows of the embedding, scaled. Scaling first makes the gradient dense, which Adam applies faster."""
    return keras.ops.take(embedding.embeddings * scales, ids, axis=0)


def values(variable: Any) -> NDArray[np.float32]:
    return np.asarray(keras.ops.convert_to_numpy(variable), np.float32)
