"""A step's before and after, from the raw points beside it."""

from typing import NamedTuple

import numpy as np

from ..arrays import MAD_TO_SIGMA, Array
from . import plain
from .candidates import Candidates, Kind
from .cuts import Cuts, Window
from .packing import around, medians
from .search import Fit

# Points on each side. Further ones tell more of the series' wander than of the step.
_REACH = 36
# The standard error of a median, in those of a mean.
MEDIAN_ERROR = 1.25
# Medians may miss a step's size by this share, and noise explains a miss of this many errors.
_AGREEING, _BY_CHANCE = 1 / 3, 4.0


class _Sides(NamedTuple):
    """The medians beside each step, and the standard error of their difference."""

    before: Array
    after: Array
    error: Array


def measured(found: Candidates, values: Array, fit: Fit, least: Array) -> _Sides:
    """The medians. Where they are too noisy to show a step's size, that size about their middle."""
    cuts, sizes = found.cuts, found.sizes
    wide, close = _sides(cuts, values, _REACH), _sides(cuts, values, plain.POINTS)
    # A plain step that soon fades is as large as it was.
    has_faded = (found.kinds == Kind.PLAIN) & ((wide.after - wide.before) * np.sign(sizes) < least)
    before, after, error = np.where(has_faded, close, wide)
    miss, middle = np.abs(after - before - sizes), (before + after) / 2
    is_noisy = (miss > _AGREEING * np.abs(sizes)) & (miss < _BY_CHANCE * error) & ~has_faded
    by_model = np.sqrt(fit.means.steps(cuts)[1] * fit.noise.variance[cuts.series])
    return _Sides(
        np.where(is_noisy, middle - sizes / 2, before),
        np.where(is_noisy, middle + sizes / 2, after),
        np.where(is_noisy, by_model, np.maximum(error, MEDIAN_ERROR * by_model)),
    )


def ends(cuts: Cuts, values: Array) -> tuple[Array, Array]:
    """Per series, the medians of its first and of its newest points."""
    series, near, lengths = np.arange(len(values)), np.arange(_REACH), cuts.packing.lengths
    first_end = lengths.copy()
    np.minimum.at(first_end, cuts.series, cuts.at)
    newest = lengths[:, None] - 1 - near
    return (
        medians(around(values, series, near), near < first_end[:, None]),
        medians(around(values, series, newest), newest >= cuts.last_starts()[:, None]),
    )


def _sides(cuts: Cuts, values: Array, reach: int) -> _Sides:
    windows = cuts.beside(values, reach)
    before, after = (medians(*window) for window in windows)
    variance = _variance_of_mean(windows[0], before) + _variance_of_mean(windows[1], after)
    return _Sides(before, after, MEDIAN_ERROR * np.sqrt(variance))


def _variance_of_mean(window: Window, middle: Array) -> Array:
    """Outliers do not blur a median, so they must not excuse one that shows nothing."""
    count, apart = window.inside.sum(axis=1), np.abs(window.values - middle[:, None])
    plain_variance = (np.square(apart) * window.inside).sum(axis=1) / count
    robust = np.square(MAD_TO_SIGMA * medians(apart, window.inside))
    return np.asarray(np.minimum(plain_variance, robust) / count)
