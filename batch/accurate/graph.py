"""The encoder as an ONNX graph of standard operators and 8-bit weights, for one text at a time.

Keras's own export stores the attention weights twice, and as floats.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from batch.accurate.encoder import Encoder

# Processors without VNNI add pairs of products in 16 bits, which weights of 7 bits can't overflow.
_LARGEST_WEIGHT = 63


class _Builder:
    def __init__(self, encoder: Encoder) -> None:
        self.config, self.weights = encoder.config, encoder.weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Inputs are the names that earlier calls returned, or constants."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        results = [f"v{len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := f"c{len(self.constants)}"))
        return name

    def dense(self, states: str, *names: str) -> str:
        """Several layers with one input run side by side."""
        weight, bias = (
            np.concatenate([self.weights[f"{n}.{end}"] for n in names]) for end in ("weight", "bias")
        )
        rows, scales = _quantised(weight, _LARGEST_WEIGHT)
        levels, scale, zero = self.apply("DynamicQuantizeLinear", states, outputs=3)
        sums = self.apply("Cast", self.apply("MatMulInteger", levels, rows.T, zero), to=TensorProto.FLOAT)
        return str(self.apply("Add", self.apply("Mul", sums, self.apply("Mul", scale, scales[:, 0])), bias))

    def normalised(self, name: str, states: str, added: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{end}"] for end in ("weight", "bias"))
        total = self.apply("Add", states, added)
        return str(self.apply("LayerNormalization", total, scale, bias, epsilon=self.config.layer_norm_eps))

    def embedded(self, ids: str) -> str:
        words, places, kinds = (
            self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        rows, scales = (self.apply("Gather", table, ids) for table in _quantised(words, 127))
        vectors = self.apply("Mul", self.apply("Cast", rows, to=TensorProto.FLOAT), scales)
        return self.normalised(
            "embeddings", vectors, self.apply("Slice", places + kinds[0], [0], self.apply("Shape", ids))
        )

    def attended(self, name: str, states: str) -> str:
        heads = self.config.num_attention_heads
        width = self.weights[f"{name}.query.bias"].size // heads
        joined = self.dense(states, *(f"{name}.{part}" for part in ("query", "key", "value")))
        by_head = self.apply(
            "Transpose", self.apply("Reshape", joined, [0, 3 * heads, width]), perm=[1, 0, 2]
        )
        query, key, value = self.apply("Split", by_head, outputs=3, num_outputs=3)
        scores = self.apply("MatMul", query, self.apply("Transpose", key, perm=[0, 2, 1]))
        shares = self.apply("Softmax", self.apply("Mul", scores, np.float32(width**-0.5)))
        mixed = self.apply("Transpose", self.apply("MatMul", shares, value), perm=[1, 0, 2])
        return str(self.apply("Reshape", mixed, [0, -1]))


def _quantised(weight: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.abs(weight).max(axis=1, keepdims=True, initial=1e-9) / np.float32(largest)
    return np.rint(weight / scales).astype(np.int8), scales


def build_graph(encoder: Encoder) -> bytes:
    """From `ids`, one text's word pieces, to its logit. It mirrors `batch.accurate.tuning.Bert`."""
    graph = _Builder(encoder)
    states = graph.embedded("ids")
    for layer in range(encoder.config.num_hidden_layers):
        name = f"encoder.layer.{layer}"
        mixed = graph.dense(
            graph.attended(f"{name}.attention.self", states), f"{name}.attention.output.dense"
        )
        states = graph.normalised(f"{name}.attention.output", states, mixed)
        inner = graph.apply("Gelu", graph.dense(states, f"{name}.intermediate.dense"), approximate="tanh")
        states = graph.normalised(f"{name}.output", states, graph.dense(inner, f"{name}.output.dense"))
    head = encoder.weights["head.weight"], encoder.weights["head.bias"]
    logit = graph.apply("Gemm", graph.apply("ReduceMean", states, [0]), *head, transB=1)
    inputs = [helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"])]
    outputs = [helper.make_tensor_value_info(logit, TensorProto.FLOAT, [1, 1])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 20)],
        ir_version=9,
    )
    return bytes(model.SerializeToString())
