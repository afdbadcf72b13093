"""A BERT encoder's files, in the layout of the Hugging Face hub, with our head among its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from reviewpulse.errors import ServiceError, UsageError

_CONFIG, _WEIGHTS, _TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"


class Config(msgspec.Struct):
    """`fine_tuned_on` counts the reviews that the weights have learned from."""

    model_type: str
    num_attention_heads: int
    num_hidden_layers: int
    max_position_embeddings: int
    layer_norm_eps: float
    pretrained: str = ""
    fine_tuned_on: int = 0


@dataclass
class Encoder:
    """A dense layer's weight has a row for each output, as on the hub."""

    config: Config
    weights: dict[str, NDArray[Any]]
    tokenizer: bytes

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        contents = {
            _WEIGHTS: safetensors.numpy.save(self.weights),
            _CONFIG: msgspec.json.encode(self.config),
            _TOKENIZER: self.tokenizer,
        }
        for name, content in contents.items():
            (partial := folder / f"{name}.partial").write_bytes(content)
            partial.replace(folder / name)


def load_encoder(name: str) -> Encoder:
    """From a folder, or by its name on the hub."""
    folder = Path(name) if Path(name).is_dir() else _download(name)
    try:
        config = msgspec.json.decode((folder / _CONFIG).read_bytes(), type=Config)
        if config.model_type != "bert":
            raise ValueError(f"it is a {config.model_type} model, and must be a BERT")
        weights = {
            key.removeprefix("bert."): tensor.astype(np.float32)
            for key, tensor in safetensors.numpy.load_file(folder / _WEIGHTS).items()
            if key.removeprefix("bert.").startswith(("embeddings.", "encoder.", "head."))
        }
        width = weights["embeddings.LayerNorm.weight"].size
        tokenizer = (folder / _TOKENIZER).read_bytes()
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise UsageError(f"Can't use the encoder {name}: {error}.") from None
    config.pretrained = config.pretrained or (folder.name if Path(name).is_dir() else name)
    head = {"head.weight": np.zeros((1, width), np.float32), "head.bias": np.zeros(1, np.float32)}
    return Encoder(config, head | weights, tokenizer)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[_CONFIG, _WEIGHTS, _TOKENIZER]))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise ServiceError(f"{name} is no folder, and can't be fetched from the hub: {reason}.") from None
