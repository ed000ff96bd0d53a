"""Judges where ONNX Runtime ran a model's nodes, by its own trace of one run."""

from collections.abc import Iterable
from typing import Any

from .base import UnavailableError

# ONNX Runtime keeps arithmetic on shapes and masks on the CPU on purpose.
_SHAPE_OPERATORS = frozenset(
    "Add And Cast Concat ConstantOfShape Div Equal Expand Gather Greater Less LessOrEqual Max Min "  # noqa: SIM905
    "Mod Mul Neg Not Range Reshape Shape Size Slice Split Squeeze Sub Unsqueeze Where".split()
)
# They are that only while their outputs are small: in bytes, or as a share of the device's.
_SMALL, _SMALL_SHARE = 2**16, 0.01


def insist_on_device(device: str, events: Iterable[dict[str, Any]]) -> None:
    on_device, on_cpu = list[int](), dict[str, int]()
    for event in events:
        args = event.get("args") or {}
        if event.get("cat") != "Node" or not event["name"].endswith("_kernel_time"):
            continue
        operator, size = args["op_name"], int(args.get("output_size", 0))
        if args["provider"] == "CPUExecutionProvider":
            on_cpu[operator] = on_cpu.get(operator, 0) + size
        elif not operator.startswith("Memcpy"):
            on_device.append(size)
    if not on_device:
        raise UnavailableError(f"ONNX Runtime ran the whole model on the CPU, not on {device}")
    heavy = on_cpu.keys() - _SHAPE_OPERATORS
    if sum(on_cpu.values()) > max(_SMALL, _SMALL_SHARE * sum(on_device)):
        heavy |= {max(on_cpu, key=on_cpu.__getitem__)}
    if heavy:
        raise UnavailableError(f"{', '.join(sorted(heavy))} fell back from {device} to the CPU")
