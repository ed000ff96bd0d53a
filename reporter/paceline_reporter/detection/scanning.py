"""Looks for steps at every commit of every series at once."""

import numpy as np

from ..arrays import Array
from . import noise, segments

# A shift compares at most this many commits on each side.
WINDOW = 60


def shifts(values: Array, weights: Array, cuts: Array) -> tuple[Array, Array]:
    """At each commit: the mean from there on less the mean before, within the other cuts."""
    size = values.shape[-1]
    index = np.arange(size)
    start, end = np.zeros(values.shape, int), np.zeros(values.shape, int)
    start[:, 1:] = np.maximum.accumulate(cuts * index, axis=1)[:, :-1]
    end[:, :-1] = np.minimum.accumulate(np.where(cuts, index, size)[:, ::-1], axis=1)[:, -2::-1]
    end[:, -1] = size
    rows = np.arange(len(values))[:, None] * (size + 1)
    start, end = np.maximum(start, index - WINDOW) + rows, np.minimum(end, index + WINDOW) + rows
    sums = segments.Sums(values, weights)
    weight, total = sums.weight[:, :-1], sums.total[:, :-1]
    before = (weight - sums.weight.take(start)).clip(min=1e-3)
    after = (sums.weight.take(end) - weight).clip(min=1e-3)
    shift = (sums.total.take(end) - total) / after - (total - sums.total.take(start)) / before
    return np.where(np.minimum(before, after) > 1e-3, shift, 0), 1 / before + 1 / after


def peaks(score: Array) -> list[int]:
    """Local maxima, highest first."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(score, 2), 5).max(axis=1)
    found = np.flatnonzero((score >= around) & (score > 0))
    return list(found[np.argsort(-score[found], kind="stable")].tolist())


def factor_shifts(scores: Array, broad: Array) -> tuple[Array, Array]:
    """Each factor's shift at each commit, and its variance if the factor is only noise.

    `broad` marks where most series step: no mean of a factor reaches across such a commit.
    """
    shift, variance = shifts(scores, np.ones(scores.shape), np.broadcast_to(broad, scores.shape))
    for row, values in zip(variance, scores, strict=True):
        cuts = segments.find(values, np.full(len(values), noise.from_neighbours(values) ** -2 / 2))
        memory = np.clip(
            noise.memory(values - segments.levels(values, cuts), len(cuts) + 1), 0, 0.9
        )
        # Factors are scaled by their jumps, which memory shrinks: hence the second division.
        row *= (1 + memory) / (1 - memory) ** 2
    return shift, variance
