"""A sentence-embedding model on ONNX Runtime, after the Transformers.js WebGPU benchmark."""

from pathlib import Path
from typing import Any

import numpy as np

from ..api import Agreement, Step, workload
from ..backends import Backend, onnx_native
from . import onnx_models

# Of the vectors' length. Quantised weights alone turn real MiniLM's vectors by over a tenth.
_TOLERANCE = {"fp32": 1e-3, "fp16": 5e-2, "int8": 0.5}
# Ids that every BERT-like vocabulary has.
_TOKEN_IDS = (1000, 5000)


def _precisions(device: str) -> list[str]:
    # GPU providers have no kernels for the quantised operators, and would leave them to the CPU.
    return ["int8", "fp16", "fp32"] if device in ("cpu", "wasm") else ["fp16", "fp32"]


@workload(
    runtime="onnxruntime",
    params={
        "model": "Xenova/all-MiniLM-L6-v2",
        "precision": _precisions,
        "batch": [1, 2, 4, 8, 16, 32],
        "length": 512,
    },
    quick={"batch": [1, 2], "length": 32},
)
def embedding(backend: Backend, model: str, precision: str, batch: int, length: int) -> Step:
    if precision not in _TOLERANCE:
        raise ValueError(f"precision must be one of {', '.join(_TOLERANCE)}, not {precision!r}")
    file, origin = onnx_models.locate(model, precision, backend.context)
    inputs, output = onnx_models.interface(file)
    tokens = np.random.default_rng(0).integers(*_TOKEN_IDS, (batch, length))
    available = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    feed = {name: array for name, array in available.items() if name in inputs}

    def check(states: Any) -> Agreement:
        rows = sorted({0, batch - 1})
        original, _ = onnx_models.locate(model, "fp32", backend.context)
        wanted = _reference(original, {k: v[rows] for k, v in feed.items()}, output, backend)
        error = np.linalg.norm(states[rows].astype(float) - wanted) / np.linalg.norm(wanted)
        return Agreement(float(error), _TOLERANCE[precision])

    return Step(backend.session(file).step([feed], output), check, {"file": origin})


def _reference(file: Path, feed: dict[str, Any], output: str, backend: Backend) -> Any:
    """fp32 on the CPU, without the graph rewrites and fused kernels that the measured run has."""
    cpu = onnx_native.Cpu("cpu", backend.context)
    options = cpu.options()
    options.graph_optimization_level = cpu.ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return cpu.load(file, options).run([output], feed)[0]
