"""Cuts one series into levels. A cut is the index at which a new level starts."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Array

# The squared z-score that a step needs on its own.
THRESHOLD = 22.0
# A level of fewer points is a spike.
_SHORTEST = 3
# A young series is cut as if it had this many more points; such a step may stay unconfirmed.
_LENIENCY = 8
# Lengths tried for a level that comes and goes. One of them covers a good part of any.
_BUMPS = (4, 12, 36, 108, 324)


@dataclass
class Step:
    """Positions count the series' own points. Levels and sizes are costs."""

    # The last point before it, and the first after it: neighbours, except for a drift.
    previous: int
    at: int
    before: float
    after: float
    error: float
    confirmed: bool
    # Where else `at` could be.
    earliest: int
    latest: int
    is_drift: bool = False

    @property
    def size(self) -> float:
        return self.after - self.before


class Sums:
    """Running weighted sums, from which any stretch's mean takes two look-ups."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.weight, self.total = np.zeros((2, *values.shape[:-1], values.shape[-1] + 1))
        np.cumsum(weights, axis=-1, out=self.weight[..., 1:])
        np.cumsum(weights * values, axis=-1, out=self.total[..., 1:])

    def gains(self, start: int, end: int) -> Array:
        """The squared z-score of a cut at each of start + 1 to end - 1."""
        weight, total = self.weight[..., start : end + 1], self.total[..., start : end + 1]
        return self._gain(weight[1:-1] - weight[0], total[1:-1] - total[0], start, end)

    def bump_gains(self, start: int, end: int, length: int) -> Array:
        """The same for each stretch of `length` against the rest."""
        weight, total = self.weight[start : end + 1], self.total[start : end + 1]
        inside = weight[length:] - weight[:-length], total[length:] - total[:-length]
        return self._gain(*inside, start, end)

    def _gain(self, weight: Array, total: Array, start: int, end: int) -> Array:
        whole = self.weight[end] - self.weight[start] + 1e-9
        excess = total - weight * ((self.total[end] - self.total[start]) / whole)
        return np.asarray(excess * excess * whole / (weight * (whole - weight) + 1e-3))


def needed(points: Array | int) -> Array:
    """The threshold, raised where the noise is known from few points, as Student's t does."""
    freedom = points + 3
    return np.asarray(freedom * np.expm1(THRESHOLD / freedom))


def find(values: Array, weights: Array) -> list[int]:
    """Binary segmentation, with each cut then moved to its best place or dropped."""
    sums, size = Sums(values, weights), len(values)
    threshold = float(needed(size + _LENIENCY))
    cuts, spans = [], [(0, size)]
    while spans:
        start, end = spans.pop()
        if found := _split(sums, start, end, threshold):
            cuts += found
            spans += pairwise([start, *found, end])
    return _settled(sums, sorted(cuts), threshold)


def _best(sums: Sums, start: int, end: int) -> tuple[int, float]:
    gains = sums.gains(start, end)
    # Only the first and the last level may be short: one in between would be a spike.
    if start:
        gains[: _SHORTEST - 1] = 0
    if end < len(sums.weight) - 1:
        gains[1 - _SHORTEST :] = 0
    at = int(gains.argmax())
    return start + 1 + at, float(gains[at])


def _split(sums: Sums, start: int, end: int, threshold: float) -> list[int]:
    if end - start < 2:
        return []
    at, gain = _best(sums, start, end)
    if gain > threshold:
        return [at]
    # A step and its recovery cancel out in the test above.
    best, found = 1.6 * threshold, []
    for length in [length for length in _BUMPS if 2 * length < end - start]:
        gains = sums.bump_gains(start, end, length)[1:-1]
        if gains[at := int(gains.argmax())] > best:
            best, found = gains[at], [start + 1 + at, start + 1 + at + length]
    return found


def _settled(sums: Sums, cuts: list[int], threshold: float) -> list[int]:
    edges, index = [0, *cuts, len(sums.weight) - 1], 1
    while index < len(edges) - 1:
        edges[index], gain = _best(sums, edges[index - 1], edges[index + 1])
        if gain > threshold:
            index += 1
        else:
            del edges[index]
            index = max(1, index - 1)
    return edges[1:-1]


def levels(values: Array, cuts: list[int]) -> Array:
    """Each point's level."""
    lengths = np.diff([0, *cuts, len(values)])
    return np.repeat(np.add.reduceat(values, [0, *cuts]) / lengths, lengths)
