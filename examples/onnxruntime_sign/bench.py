"""ONNX Runtime's Sign on whole numbers, which 1.21.0 made slower on Intel Xeons.

    paceline compare onnxruntime==1.20.1 onnxruntime==1.21.0
    paceline bisect onnxruntime==1.18.0 onnxruntime==1.23.0

On an AMD EPYC the same release made it faster.
"""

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
    given, result = np.random.default_rng(0).integers(-100, 100, SHAPE), np.zeros(SHAPE, np.int64)
    # `run` would copy the output in releases before 1.19, which takes as long as Sign does.
    binding = session.io_binding()
    binding.bind_cpu_input("x", given)
    binding.bind_output("y", "cpu", 0, result.dtype, SHAPE, result.ctypes.data)

    def step():
        session.run_with_iobinding(binding)
        return result

    return Step(step, lambda y: (y == np.sign(given)).all())
