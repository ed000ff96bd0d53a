"""ONNX Runtime's Sign on whole numbers, which got slower in 1.21.0."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from paceline import Step, workload

SHAPE = (2, 64, 56, 56)


@workload
def sign():
    x, y = (helper.make_tensor_value_info(name, TensorProto.INT64, SHAPE) for name in "xy")
    graph = helper.make_graph([helper.make_node("Sign", ["x"], ["y"])], "sign", [x], [y])
    # Old enough for every release to load.
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"x": np.random.default_rng(0).integers(-100, 100, SHAPE)}
    return Step(lambda: session.run(None, feed)[0], lambda y: (y == np.sign(feed["x"])).all())
