"""Recognises a slow drift, which a fit of levels shows as a staircase."""

from itertools import groupby

import numpy as np

from ..arrays import Array
from .noise import FLOOR
from .segments import Step

# Places tried for each end of a ramp, spaced geometrically.
_TRIES = 16
# What a stair must gain over the ramp, in squared z-score, to count as a step of its own.
_PER_STAIR = 6.0
# The points that a drift must span, and the standard deviations that it must rise.
_SHORTEST, _CLEAR = 6, 6.0


def merged(steps: list[Step], values: Array, weights: Array, level: Array) -> list[Step]:
    """Replaces each staircase that a ramp fits as well with one drift, and corrects `level`."""
    if not steps:
        return _without_stairs(values, weights, level)
    edges = [0, *(step.at for step in steps), len(values)]
    result = []
    for _, group in groupby(range(len(steps)), lambda index: steps[index].size > 0):
        stairs = list(group)
        result += _explain(steps, stairs, edges, values, weights, level)
    return result


def _without_stairs(values: Array, weights: Array, level: Array) -> list[Step]:
    """A series that does nothing but drift looks like one with a long memory, and gets no cuts."""
    third, half = len(values) // 3, len(values) // 2
    if third < 3 or abs(values[-third:].mean() - values[:third].mean()) < values.std():
        return []
    _, rise, top, fitted = _ramp(values, weights, half, half)
    if not (drift := _drift(values, fitted, 0, rise, top)):
        return []
    level[:] = fitted
    return [drift]


def _drift(values: Array, fitted: Array, start: int, rise: int, top: int) -> Step | None:
    """The ramp as a step, if it is long and stands well clear of the noise around it."""
    before, after, scatter = float(fitted[0]), float(fitted[-1]), float((values - fitted).std())
    if top - rise < _SHORTEST or abs(after - before) < _CLEAR * scatter:
        return None
    error = scatter * (12 / len(values)) ** 0.5
    rise, top = start + rise, start + top
    return Step(rise, top, before, after, error, True, rise + 1, top, is_drift=True)


def _explain(
    steps: list[Step],
    stairs: list[int],
    edges: list[int],
    values: Array,
    weights: Array,
    level: Array,
) -> list[Step]:
    start, end = edges[stairs[0]], edges[stairs[-1] + 2]
    first, last = steps[stairs[0]], steps[stairs[-1]]
    is_sharp = len(stairs) == 1 and first.latest - first.earliest < 2
    if is_sharp or end - start < _SHORTEST:
        return [steps[index] for index in stairs]
    part, weight = values[start:end], weights[start:end] / weights[start:end].mean()
    # Judged by the scatter about the stairs alone: a drift inflates the series' learned noise.
    weight /= max(FLOOR**2, float(np.average(np.square(part - level[start:end]), weights=weight)))
    misfit = float(weight @ np.square(part - level[start:end]))
    ramp_misfit, rise, top, fitted = _ramp(part, weight, first.at - start, last.at - start)
    fits = ramp_misfit < misfit + _PER_STAIR * (len(stairs) - 2)
    if fits and (drift := _drift(part, fitted, start, rise, top)):
        level[start:end] = fitted
        return [drift]
    if len(stairs) == 1:
        return [first]
    # A real step may sit within a drift: set the tallest stair aside and try each side.
    tallest = max(range(len(stairs)), key=lambda index: abs(steps[stairs[index]].size))
    left, right = (
        _explain(steps, side, edges, values, weights, level) if side else []
        for side in (stairs[:tallest], stairs[tallest + 1 :])
    )
    return [*left, steps[stairs[tallest]], *right]


def _ramp(values: Array, weights: Array, first: int, last: int) -> tuple[float, int, int, Array]:
    """The best flat-rising-flat line that covers first..last: misfit, its ends, the line."""
    index, best = np.arange(len(values)), (np.inf, 0, 0, values)
    mean = np.average(values, weights=weights)
    centred, top = (values - mean) * weights, len(values) - 1
    reach = np.append(0, np.unique(np.geomspace(1, len(values), _TRIES).astype(int)))
    rises, tops = (
        np.unique((first - 1 - reach).clip(min=0)),
        np.unique((last + reach).clip(max=top)),
    )
    rise = 0
    for turn in range(3):  # one end at a time
        a, b = (np.array([rise]), tops) if turn % 2 else (rises, np.array([top if turn else last]))
        a, b = np.broadcast_arrays(a, b)
        ramps = ((index - a[:, None]) / (b - a)[:, None]).clip(0, 1)
        ramps -= (ramps @ weights / weights.sum())[:, None]
        slopes = ramps @ centred / (np.square(ramps) @ weights)
        misfits = centred @ (values - mean) - slopes * (ramps @ centred)
        pick = int(misfits.argmin())
        rise, top = int(a[pick]), int(b[pick])
        best = (float(misfits[pick]), rise, top, mean + slopes[pick] * ramps[pick])
    return best
