"""Inputs for an ONNX model, from its graph alone."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ..errors import InputError

# A free dimension's default, by its name. The first rule that matches counts.
_DEFAULTS = (("batch|^[nb]$", 1), ("^past", 0), ("channel|^c$", 3), ("height|width|^[hw]$", 224))
_LENGTH = 128
# By axis, for an image whose dimensions have no telling name.
_IMAGE = (1, 3, 224, 224)
# Of ids whose table cannot be found, and of other whole numbers.
_LARGEST_ID = 100
# Fewer whole numbers than this are more likely lengths, axes or divisors than data.
_DATA = 64
_KEEPS_VALUES = ("Cast", "Reshape", "Identity", "Squeeze", "Unsqueeze", "Flatten")


@dataclass
class Input:
    name: str
    type: Any
    # A number, or the name of a free dimension.
    shape: list[int | str]
    # The rows of the table that it indexes.
    limit: int = 0


def read(graph: Any) -> list[Input]:
    weights, found = {tensor.name: tensor for tensor in graph.initializer}, []
    for value in [value for value in graph.input if value.name not in weights]:
        kind = value.type.tensor_type
        if not kind.HasField("shape") or kind.elem_type == onnx.TensorProto.STRING:
            raise InputError(f"the input {value.name!r} is no array of numbers; write a @workload")
        shape = [
            size.dim_value
            if size.dim_value > 0
            else size.dim_param or (f"{value.name}_{axis}" if axis else "batch")
            for axis, size in enumerate(kind.shape.dim)
        ]
        numbers = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        found.append(Input(value.name, numbers, shape, _limit(graph, value.name, weights)))
    return found


def _limit(graph: Any, name: str, weights: dict[str, Any]) -> int:
    names, limits = {name}, []
    for node in graph.node:
        if node.op_type in _KEEPS_VALUES and node.input[0] in names:
            names.add(node.output[0])
        elif node.op_type == "Gather" and node.input[1] in names and node.input[0] in weights:
            axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
            limits.append(weights[node.input[0]].dims[axis])
    return min(limits, default=0)


def fixed_by(inputs: list[Input], others: list[Input]) -> None:
    """Where another version of the model has a fixed size, these get it too."""
    for own, other in counterparts(inputs, others):
        own.shape = [
            theirs if isinstance(size, str) and isinstance(theirs, int) else size
            for size, theirs in zip(own.shape, other.shape, strict=True)
        ]


def counterparts(inputs: list[Input], others: list[Input]) -> list[tuple[Input, Input]]:
    """By name, or else by place."""
    named = {other.name: other for other in others}
    found = [
        (own, named.get(own.name) or (others[place] if len(inputs) == len(others) else None))
        for place, own in enumerate(inputs)
    ]
    return [(own, other) for own, other in found if other and len(own.shape) == len(other.shape)]


def _is_total(name: str) -> bool:
    """The past and the new tokens together."""
    return "+" in name or name.lower().startswith("total")


def defaults(inputs: list[Input]) -> dict[str, int]:
    found: dict[str, int] = {}
    for each in inputs:
        is_image = len(each.shape) == len(_IMAGE) and "past" not in each.name
        for axis, name in enumerate(each.shape):
            if isinstance(name, str) and not _is_total(name):
                named = (size for rule, size in _DEFAULTS if re.search(rule, name.lower()))
                is_length = re.search("seq|len|time", name.lower())
                usual = _IMAGE[axis] if is_image or not axis else _LENGTH
                found.setdefault(name, next(named, _LENGTH if is_length else usual))
    return found


def feed(inputs: list[Input], sizes: dict[str, int]) -> dict[str, Any]:
    lengths = [size for name, size in sizes.items() if re.search("seq|^past", name.lower())]
    found = {}
    for place, each in enumerate(inputs):
        shape = [
            sizes.get(size, sum(lengths) or _LENGTH) if isinstance(size, str) else size
            for size in each.shape
        ]
        values = _values(each, shape, np.random.default_rng(place))
        found[each.name] = np.array(np.broadcast_to(values, shape), each.type, order="C")
    return found


def _values(each: Input, shape: list[int], chance: Any) -> Any:
    name, is_whole = each.name.lower(), np.dtype(each.type).kind in "iub"
    if "mask" in name:
        return 1
    if not is_whole:
        return chance.standard_normal(shape, np.float32)
    if re.search("token_type|segment|use_cache", name):
        return 0
    if "position" in name and shape:
        return np.arange(shape[-1]) % (each.limit or shape[-1])
    if each.limit or re.search("ids?$|token", name):
        return chance.integers(each.limit or _LARGEST_ID, size=shape)
    return chance.integers(1, _LARGEST_ID, shape) if np.prod(shape) >= _DATA else 1
