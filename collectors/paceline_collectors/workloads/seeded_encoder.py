"""A BERT encoder with seeded weights, for machines with no network. Speed ignores the values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

_POSITIONS = 512
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class _Graph:
    def __init__(self) -> None:
        import onnx

        self.onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._random = np.random.default_rng(0)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def whole(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def weight(self, *shape: int) -> str:
        return self.constant(self._random.normal(0, 0.04, shape))

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self.op("MatMul", x, self.weight(inputs, outputs))
        return self.op("Add", product, self.weight(outputs))

    def norm(self, x: str, residual: str, width: int) -> str:
        scale, shift = self.constant(np.ones(width)), self.weight(width)
        return self.op("LayerNormalization", self.op("Add", x, residual), scale, shift)

    def gelu(self, x: str) -> str:
        erf = self.op("Erf", self.op("Div", x, self.constant(np.sqrt(2))))
        gated = self.op("Mul", x, self.op("Add", erf, self.constant(1)))
        return self.op("Mul", gated, self.constant(0.5))


@dataclass(frozen=True)
class Shape:
    hidden: int
    layers: int
    heads: int
    vocabulary: int

    def write(self, path: Path) -> None:
        g = _Graph()
        x, mask = self._embed(g)
        for _ in range(self.layers):
            x = g.norm(self._attend(g, x, mask), x, self.hidden)
            wide = g.gelu(g.linear(x, self.hidden, 4 * self.hidden))
            x = g.norm(g.linear(wide, 4 * self.hidden, self.hidden), x, self.hidden)
        helper, types = g.onnx.helper, g.onnx.TensorProto
        inputs = [
            helper.make_tensor_value_info(n, types.INT64, ["batch", "length"]) for n in _INPUTS
        ]
        output = helper.make_tensor_value_info(x, types.FLOAT, ["batch", "length", self.hidden])
        graph = helper.make_graph(g.nodes, "encoder", inputs, [output], g.constants)
        opsets = [helper.make_opsetid("", 17)]
        g.onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)

    def _embed(self, g: _Graph) -> tuple[str, str]:
        words = g.op("Gather", g.weight(self.vocabulary, self.hidden), "input_ids")
        kinds = g.op("Gather", g.weight(2, self.hidden), "token_type_ids")
        length = g.op("Shape", "input_ids", start=1)
        places = g.op("Slice", g.weight(_POSITIONS, self.hidden), g.whole(0), length)
        visible = g.op("Cast", "attention_mask", to=g.onnx.TensorProto.FLOAT)
        hidden = g.op("Sub", g.constant(1), g.op("Unsqueeze", visible, g.whole(1, 2)))
        x = g.norm(g.op("Add", words, kinds), places, self.hidden)
        return x, g.op("Mul", hidden, g.constant(-10_000))

    def _attend(self, g: _Graph, x: str, mask: str) -> str:
        width = self.hidden // self.heads

        def heads(*order: int) -> str:
            projected = g.linear(x, self.hidden, self.hidden)
            split = g.op("Reshape", projected, g.whole(0, 0, self.heads, width))
            return g.op("Transpose", split, perm=order)

        scores = g.op("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
        scaled = g.op("Div", scores, g.constant(np.sqrt(width)))
        weights = g.op("Softmax", g.op("Add", scaled, mask))
        mixed = g.op("Transpose", g.op("MatMul", weights, heads(0, 2, 1, 3)), perm=(0, 2, 1, 3))
        return g.linear(
            g.op("Reshape", mixed, g.whole(0, 0, self.hidden)), self.hidden, self.hidden
        )


SHAPES = {
    "seeded": Shape(hidden=384, layers=6, heads=12, vocabulary=30_522),  # all-MiniLM-L6-v2's
    "seeded-tiny": Shape(hidden=32, layers=1, heads=2, vocabulary=5000),
}
