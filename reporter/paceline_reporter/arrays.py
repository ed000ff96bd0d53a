"""Statistics of many short groups of numbers at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Standard deviations per median absolute deviation, for normal noise.
MAD_TO_SIGMA = 1.4826


def quartiles(values: Array, sizes: Array) -> Array:
    """Three rows, the quartiles of each consecutive group. No group may be empty."""
    if len(values) == len(sizes):
        return np.broadcast_to(values, (3, len(values)))
    result = np.empty((3, len(sizes)))
    starts = np.cumsum(sizes) - sizes
    for size in np.flatnonzero(np.bincount(sizes)):
        chosen = np.flatnonzero(sizes == size)
        is_all = len(chosen) == len(sizes)
        table = (
            values.reshape(-1, size) if is_all else values[starts[chosen, None] + np.arange(size)]
        )
        ordered = np.sort(table, axis=1)
        for row, share in enumerate((0.25, 0.5, 0.75)):
            below, part = divmod(share * (size - 1), 1)
            low, high = ordered[:, int(below)], ordered[:, int(below) + bool(part)]
            result[row, chosen] = np.where(low == high, low, low * (1 - part) + high * part)
    return result


def runs_of(keys: Array) -> tuple[Array, Array]:
    """Where each stretch of equal keys starts, and its length."""
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return edges[:-1], edges[1:] - edges[:-1]


def narrow(numbers: Array) -> Array:
    """In the smallest signed type that holds these counts."""
    return numbers.astype(np.min_scalar_type(-1 - int(numbers.max(initial=0))), copy=False)
