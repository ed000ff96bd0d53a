"""From fitted levels to the steps worth reporting."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Array
from . import drift, noise, segments
from .joint import Fit
from .segments import Step
from .shared import MIN_COMMITS

# Points that a new level needs before it is confirmed, and the old one.
_CONFIRMING, _BASELINE = 3, 2
# The z-score at which the newest points are shown, unconfirmed.
_CLEAR = 4.5
# How often chance may produce a level from the series' own outliers, per point.
_CHANCE = 1e-5
# Below this many points, the first one still counts as a baseline.
_SHORT_HISTORY = 10
# A place is ruled out once its squared z-score is this far below the best one's.
_RULED_OUT = 6.0


@dataclass
class Shape:
    """One series: its steps of any size, its level at each point, and its noise."""

    steps: list[Step]
    level: Array
    noise: float


def shapes(costs: Array, priors: Array, trust: Array) -> list[Shape]:
    fit = Fit(costs, priors, trust)
    weights = fit.weights
    return [_shape(fit, series, weights[series]) for series in range(len(costs))]


def _shape(fit: Fit, series: int, all_weights: Array) -> Shape:
    at = fit.points[series]
    values, smooth, weights = fit.cleaned[series, at], fit.smooth[series, at], all_weights[at]
    cuts = _without_streaks(values, fit.cuts_of(series))
    doubt = float(weights.max() / weights[-1]) ** 0.5
    edges = [
        0,
        *cuts,
        *_tip(values, cuts, float(fit.scale[series]), fit.priors[series], doubt),
        len(values),
    ]
    medians = [noise.middle(values[start:end]) for start, end in pairwise(edges)]
    level = np.repeat(medians, np.diff(edges))
    sums, steps = segments.Sums(smooth, weights), []
    for index, (start, cut, end) in enumerate(zip(edges, edges[1:], edges[2:], strict=False)):
        before, after = medians[index : index + 2]
        weight = np.diff(sums.weight[[start, cut, end]])
        error = float((1 / weight).sum() ** 0.5)
        size = fit.sizes.get((series, at[cut]), 0)
        if size * (after - before) < 0.5 * size**2:  # shared noise has hidden it from the medians
            middle = (before + after) / 2
            before, after = middle - size / 2, middle + size / 2
        gains = sums.gains(start, end)
        likely = np.flatnonzero(gains >= gains[cut - start - 1] - _RULED_OUT) + start + 1
        company = fit.cuts[:, at[cut]].sum() > max(2, 0.05 * len(fit.cuts))
        earliest, latest = (cut, cut) if company else (int(likely[0]), int(likely[-1]))
        confirmed = end - cut >= _CONFIRMING and cut - start >= _BASELINE
        if len(at) <= MIN_COMMITS:
            confirmed &= bool(gains[cut - start - 1] > segments.needed(len(at)))
        steps.append(Step(cut - 1, cut, before, after, error, confirmed, earliest, latest))
    steps = drift.merged(steps, smooth, weights, level)
    # A first point that differs from all the rest is no news for long.
    steps = [step for step in steps if step.at >= _BASELINE or len(at) < _SHORT_HISTORY]
    return Shape(steps, level, float(fit.scale[series]))


def _without_streaks(values: Array, cuts: list[int]) -> list[int]:
    size = len(values)
    while cuts:
        edges = [0, *cuts, size]
        medians = [noise.middle(values[start:end]) for start, end in pairwise(edges)]
        residuals = values - np.repeat(medians, np.diff(edges))
        short = sorted((end - start, i) for i, (start, end) in enumerate(pairwise(edges)))
        for length, index in short:
            if length < 30 and (cut := _is_chance(values, residuals, edges, medians, index)):
                cuts = [other for other in cuts if other != cut]
                break
        else:
            break
    return cuts


def _tip(values: Array, cuts: list[int], scale: float, prior: float, doubt: float) -> list[int]:
    """A cut before the newest one or two points, if they are clearly unlike any before them."""
    for tip in (2, 1):
        past, newest = values[cuts[-1] if cuts else 0 : -tip], values[-tip:]
        if len(past) >= (_CONFIRMING if cuts else tip):
            level = noise.middle(past)
            offset = ((newest - level) * np.sign(newest[-1] - level)).min()
            spread = noise.from_neighbours(values[:-tip], prior) if len(values) < 20 else scale
            seen = 1.2 * np.abs(past - level)[-100:].max()
            if offset > max(_CLEAR * doubt * spread * (1 + 1 / len(past)) ** 0.5, seen):
                return [len(values) - tip]
    return []


def _is_chance(
    values: Array, residuals: Array, edges: list[int], medians: list[float], index: int
) -> int:
    """The cut to drop if this level is only a streak of values that the series often takes."""
    start, end = edges[index : index + 2]
    neighbours = [i for i in (index - 1, index + 1) if 0 <= i < len(medians)]
    nearest = min(neighbours, key=lambda i: abs(medians[i] - medians[index]))
    size = medians[index] - medians[nearest]
    others = np.concatenate([residuals[:start], residuals[end:]])
    outliers = np.count_nonzero(others * np.sign(size) > 0.7 * abs(size))
    if not outliers or abs(size) < 4 * noise.middle(np.abs(others)) / 0.6745:
        return 0  # nothing like it elsewhere, or no outlier at all: the z-score has judged it
    beyond = np.count_nonzero(
        (values[start:end] - medians[nearest]) * np.sign(size) > 0.7 * abs(size)
    )
    rate, length = (outliers + 1) / (len(others) + 1), end - start
    chance = math.comb(length, beyond) * rate**beyond * (1 - rate) ** (length - beyond)
    return (start if nearest < index else end) if chance > _CHANCE else 0
