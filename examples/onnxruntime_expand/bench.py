"""One decoded token of a Llama-shaped model, whose repeat of K and V is an Expand.

onnxruntime-web 1.21.0 vectorised that kernel. This takes the change back:

    paceline compare npm:onnxruntime-web@1.21.0 npm:onnxruntime-web@1.20.1 --device browser-webgpu
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from paceline import workload

# Llama 3.2 1B's.
HIDDEN, MLP, HEADS, KV_HEADS, HEAD = 2048, 8192, 32, 8, 64
# Speed does not depend on the weights' values. So all layers share theirs, and each is a small
# block that ONNX Runtime tiles as it loads the model.
BLOCK = 64


class Graph:
    def __init__(self):
        self.nodes, self.constants, self.chance = [], [], np.random.default_rng(0)

    def constant(self, values):
        self.constants.append(numpy_helper.from_array(np.array(values), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, operator, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def weights(self, rows, columns):
        block = self.chance.standard_normal((BLOCK, BLOCK), np.float32) * BLOCK**0.5 / rows
        return self("Tile", block, [rows // BLOCK, columns // BLOCK])


def model(layers, context):
    g, x = Graph(), "x"
    query, out = g.weights(HIDDEN, HIDDEN), g.weights(HIDDEN, HIDDEN)
    key, value = (g.weights(HIDDEN, KV_HEADS * HEAD) for _ in range(2))
    gate, up, down = g.weights(HIDDEN, MLP), g.weights(HIDDEN, MLP), g.weights(MLP, HIDDEN)
    scale = g.constant(np.ones(HIDDEN, np.float32))
    past = g(
        "Tile",
        g.chance.standard_normal((1, 1, 1, 1, HEAD), np.float32),
        [1, KV_HEADS, 1, context - 1, 1],
    )

    def repeated(normed, weights):
        new = g("Reshape", g("MatMul", normed, weights), [1, KV_HEADS, 1, 1, HEAD])
        cache = g("Concat", past, new, axis=3)
        copies = g("Expand", cache, [1, KV_HEADS, HEADS // KV_HEADS, context, HEAD])
        return g("Reshape", copies, [1, HEADS, context, HEAD])

    for _ in range(layers):
        normed = g("SimplifiedLayerNormalization", x, scale)
        asked = g("Reshape", g("MatMul", normed, query), [1, HEADS, HEAD, 1])
        scores = g("Reshape", g("MatMul", repeated(normed, key), asked), [1, HEADS, 1, context])
        mixed = g("MatMul", g("Softmax", scores), repeated(normed, value))
        x = g("Add", x, g("MatMul", g("Reshape", mixed, [1, 1, HIDDEN]), out))
        normed = g("SimplifiedLayerNormalization", x, scale)
        opened = g("MatMul", normed, gate)
        hidden = g("Mul", g("Mul", opened, g("Sigmoid", opened)), g("MatMul", normed, up))
        x = g("Add", x, g("MatMul", hidden, down))
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 1, HIDDEN])] for n in ("x", x)]
    graph = helper.make_graph(g.nodes, "decode", *ends, g.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), x


@workload(
    runtime="onnxruntime",
    work=1,
    unit="tokens",
    params={"layers": 16, "context": 2048},
    quick={"layers": 1, "context": 256},
)
def decode(backend, layers, context):
    made, output = model(layers, context)
    token = np.random.default_rng(1).standard_normal((1, 1, HIDDEN), np.float32)
    return backend.session(made.SerializeToString()).step([{"x": token}], output)
