"""How noisy a series is. Values are costs: logarithms, with higher meaning worse."""

import numpy as np

from ..arrays import Array

# No series is taken to be steadier than this: a fit to smaller wobbles helps nobody.
FLOOR = 0.003
# What a series is assumed to have until it has shown its own, and how many points that is worth.
PRIOR, _PRIOR_POINTS = 0.015, 2
# Standard deviations that a spike keeps.
_CLIP = 2.0
# Towards 1 the allowance for memory grows without bound, and would hide any step.
_MAX_MEMORY = 0.9


def middle(values: Array) -> float:
    """The median, without the overhead that `np.median` has on short arrays."""
    ordered, size = np.sort(values), len(values)
    return float(ordered[(size - 1) // 2] / 2 + ordered[size // 2] / 2)


def _shrunk(variance: float, points: int, prior: float) -> float:
    pooled = (variance * points + prior**2 * _PRIOR_POINTS) / (points + _PRIOR_POINTS)
    return max(FLOOR, float(pooled) ** 0.5)


def from_neighbours(values: Array, prior: float = PRIOR) -> float:
    """From the differences between neighbours, the largest of which may be steps."""
    jumps = np.sort(np.abs(np.diff(values)))
    kept = len(jumps) - 1 - len(jumps) // 12
    if kept < 1:
        return _shrunk(0, 0, prior)
    # Of a normal variance, 0.87 is left once the largest twelfth is capped.
    variance = np.square(np.minimum(jumps, jumps[kept - 1])).mean() / 2 / 0.87
    return _shrunk(variance, kept, prior)


def from_residuals(residuals: Array, levels: int, prior: float) -> float:
    free = max(0, len(residuals) - levels)
    return _shrunk(float(residuals @ residuals) / max(1, free), free, prior)


def despiked(values: Array, scale: float) -> Array:
    """Pulls in what lasts under three points. Steps, and the two ends, stay as they are."""
    padded = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    a, b, c, d, e = (padded[shift : shift + len(values)] for shift in range(5))
    low = np.maximum(np.minimum(a, b), np.minimum(d, e))
    high = np.minimum(np.maximum(a, b), np.maximum(d, e))
    median_of_five = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), c))
    reach = _CLIP * scale
    return np.asarray(
        np.minimum(np.maximum(values, median_of_five - reach), median_of_five + reach)
    )


def memory(residuals: Array, levels: int) -> float:
    """The correlation of neighbouring residuals, plus what fitting the levels took out of it."""
    total = float(residuals @ residuals)
    seen = float(residuals[1:] @ residuals[:-1]) / total if total else 0.0
    return seen + (1 + 3 * max(seen, 0)) * (2 * levels - 1) / len(residuals)


def memory_limit(values: Array) -> float:
    """The most memory that the series' jumps allow.

    A step that the fit has missed looks like memory in the residuals, which would then hide the
    other steps too. Typical jumps over one and three points barely notice steps.
    """
    if len(values) < 8:
        return _MAX_MEMORY
    near, far = (np.sort(np.square(values[lag:] - values[:-lag])) for lag in (1, 3))
    ratio = far[: len(far) * 3 // 4].mean() / (near[: len(near) * 3 // 4].mean() + 1e-12)
    # For a memory m the ratio is 1 + m + m².
    return float(np.sqrt(max(ratio, 0.75) - 0.75) - 0.5 + 0.1 + 1.5 / np.sqrt(len(values)))


def inflation(memories: Array, points: Array) -> Array:
    """How much more a long mean varies than it would with independent points.

    Series of one machine tend to be alike, so each is pulled towards the typical one, the more so
    the less it stands out.
    """
    error = 1 / np.maximum(points, 1)
    typical = middle(np.append(memories[points >= 20], 0))
    apart = np.square(memories - typical)
    own = typical + (memories - typical) * apart / (apart + 2 * error)
    own = np.where(points >= 20, own, 0).clip(0, _MAX_MEMORY)
    return np.asarray((1 + own) / (1 - own))
