"""Judges where ONNX Runtime put a model's nodes."""

from .base import UnavailableError

# ONNX Runtime keeps arithmetic on shapes and masks on the CPU on purpose.
_SHAPE_OPERATORS = frozenset(
    "Add And Cast Concat ConstantOfShape Div Equal Expand Gather Greater Less LessOrEqual Max Min "  # noqa: SIM905
    "Mod Mul Neg Not Range Reshape Shape Size Slice Split Squeeze Sub Unsqueeze Where".split()
)


def insist_on_device(device: str, on_device: int, on_cpu: list[str]) -> None:
    """`on_device` counts nodes; `on_cpu` lists the others' operators."""
    if not on_device:
        raise UnavailableError(f"ONNX Runtime ran the whole model on the CPU, not on {device}")
    if heavy := sorted(set(on_cpu) - _SHAPE_OPERATORS):
        raise UnavailableError(f"{', '.join(heavy)} fell back from {device} to the CPU")
