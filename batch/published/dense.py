"""Training the dense network on prepared shards, with checkpoints."""

import hashlib
import math
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import keras
import msgspec
import numpy as np
import safetensors.numpy

from batch.evaluation.metrics import Confusion
from batch.published.batches import bags_of, balanced_batches, labelled_vectors
from batch.published.network import Network, network_inputs
from batch.shards import VOCABULARY, Prepared
from models.manifest import FORMAT, Part, Training
from models.parts.dense import DenseNetwork
from models.scores import POSITIVE, SENTIMENTS
from reviewpulse.errors import UsageError
from reviewpulse.files.tally import say

_FEWEST_STEPS = 200
_FEWEST_TO_RESERVE, _RESERVED_SHARE, _MOST_RESERVED = 10_000, 0.03, 100_000
_MOST_TESTED = 50_000
_REPORT_SECONDS = 30


@dataclass(frozen=True)
class Recipe:
    wide: int
    narrow: int
    epochs: float
    batch_size: int
    precision: str


def train_dense(data: Prepared, recipe: Recipe, checkpoint: Path, checkpoint_seconds: float) -> Part:
    """Goes on from `checkpoint` if it is there. The caller removes it once the result is safe."""
    manifest = data.manifest
    if manifest.tokeniser != FORMAT:
        raise UsageError(f"{data.folder} was prepared by a release with another tokeniser. Prepare it again.")
    negative, positive = (sum(getattr(shard, side) for shard in manifest.train) for side in SENTIMENTS[:2])
    if not (negative and positive):
        raise UsageError(f"Training needs good and bad reviews, and there are {positive:,} and {negative:,}.")
    size = min(recipe.batch_size // 2, negative, positive) * 2
    steps = max(_FEWEST_STEPS, math.ceil(recipe.epochs * (negative + positive) / size))

    keras.utils.set_random_seed(0)
    vocabulary = data.read(VOCABULARY)
    precision = _precision(recipe.precision)
    network = Network(len(vocabulary), recipe.wide, recipe.narrow, precision)
    network.prepare_for(steps, (vocabulary["count"].to_numpy() / manifest.rows["train"]).astype(np.float32))
    run = hashlib.sha256(msgspec.json.encode([manifest, recipe])).hexdigest()
    saver = _Checkpoints(network, checkpoint, run, checkpoint_seconds, steps)
    if done := saver.restore():
        say(f"Resuming from step {done:,}, saved in {checkpoint}.")
    shape = f"{len(vocabulary):,} -> {recipe.wide:,} -> {recipe.narrow:,} -> 1"
    say(f"Training {shape} in {precision}: {steps:,} steps of {size} reviews.")

    reserved = 0.0
    if min(negative, positive) >= max(_FEWEST_TO_RESERVE, 20 * len(manifest.train)):
        reserved = min(_RESERVED_SHARE, _MOST_RESERVED / (negative + positive))
    labels = np.repeat(np.arange(2, dtype=np.float32), size // 2)
    # `fit` would bury a damaged shard's sentence in a backend's error.
    for step, rows in enumerate(islice(balanced_batches(data, size, reserved), done, steps), done + 1):
        saver.after(step, network.train_on_batch(network_inputs(bags_of(rows)), labels))

    tensors = network.tensors() | {"words": vocabulary["hash"].to_numpy()}
    method = f"A bag of words into a {shape} network, trained in Keras on {negative + positive:,} reviews."
    part = Part(
        "bag-dense", tensors, SENTIMENTS[:2], {"pairs": manifest.pairs}, Training(method, manifest.data)
    )
    # Training saw even odds, which adding the true log odds undoes. But a network also memorises the side
    # that repeats, so with enough data the shift is measured on reviews that it never saw.
    shift = _unbiased_shift(DenseNetwork(part), data, reserved) if reserved else math.log(positive / negative)
    tensors["output_bias"] = tensors["output_bias"] + np.float32(shift)
    part.training.metrics = _test(DenseNetwork(part), data)
    return part


def _unbiased_shift(network: DenseNetwork, data: Prepared, reserved: float) -> float:
    """What to add to the logits, so that as many reserved reviews are called bad as are bad."""
    logits, labels = [], []
    for shard in data.manifest.train:
        rows = labelled_vectors(data, shard)
        rows = rows.slice(0, int(reserved * len(rows)))
        logits += network.logits(bags_of(rows))[:, POSITIVE].tolist()
        labels += rows["positive"].to_pylist()
    return -float(np.quantile(logits, 1 - np.mean(labels)))


def _precision(wanted: str) -> str:
    if wanted != "auto":
        return wanted
    # bfloat16 has float32's range, so the sparse gradients need no loss scaling.
    return "mixed_bfloat16" if _has_gpu() else "float32"


def _has_gpu() -> bool:
    # Keras lists devices only on JAX, but every backend says where it put a tensor.
    return any(name in str(keras.ops.zeros(1).device).lower() for name in ("gpu", "cuda"))


def _test(network: DenseNetwork, data: Prepared) -> dict[str, float]:
    confusion, left = Confusion(), _MOST_TESTED
    for shard in data.manifest.test:
        if left > 0 and len(rows := labelled_vectors(data, shard).slice(0, left)):
            confusion.add(rows["positive"].to_numpy(), network.logits(bags_of(rows))[:, POSITIVE] >= 0)
            left -= len(rows)
    return confusion.summary(positive=True)


class _Checkpoints:
    def __init__(self, network: Network, path: Path, run: str, seconds: float, steps: int) -> None:
        self._variables = [*network.variables, *network.optimizer.variables]
        self._path, self._run, self._seconds, self._steps = path, run, seconds, steps
        self._saved = self._reported = time.monotonic()
        self._losses: list[float] = []

    def restore(self) -> int:
        """The number of steps already done."""
        if not self._path.exists():
            return 0
        try:
            with safetensors.safe_open(self._path, "numpy") as saved:
                if (saved.metadata() or {}).get("run") != self._run:
                    raise ValueError("it is from a run with other data or options")
                for number, variable in enumerate(self._variables):
                    variable.assign(saved.get_tensor(str(number)))
                return int(saved.metadata()["step"])
        except (ValueError, safetensors.SafetensorError) as error:
            raise UsageError(f"Can't resume from {self._path}: {error}. Remove it to start again.") from None

    def after(self, step: int, loss: float) -> None:
        if not math.isfinite(loss):
            raise UsageError(f"Training diverged at step {step:,}. Try --precision float32.")
        self._losses.append(loss)
        now = time.monotonic()
        if now - self._reported >= _REPORT_SECONDS:
            say(f"Step {step:,} of {self._steps:,}: loss {np.mean(self._losses):.4f}.")
            self._reported, self._losses = now, []
        if now - self._saved >= self._seconds:
            values = {
                str(n): np.asarray(keras.ops.convert_to_numpy(v)) for n, v in enumerate(self._variables)
            }
            unfinished = self._path.with_name(f"{self._path.name}.partial")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            safetensors.numpy.save_file(values, unfinished, {"run": self._run, "step": str(step)})
            unfinished.replace(self._path)
            self._saved = time.monotonic()
