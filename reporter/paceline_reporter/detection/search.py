"""Cuts each series into levels by its own raw points.

It proposes too many cuts and then merges levels that do not differ, so no step can hide another.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from . import noise, streaks
from .candidates import Candidates, Kind
from .cuts import SHORTEST, Cuts
from .noise import Noise
from .packing import Packing, around, ranked, running_sums

# Squared z-scores: to be proposed, to be moved to the best place, and to stay.
_PROPOSED, _PLACED, _KEPT = 6.0, 10.0, 20.0
# Points on each side of a proposal. One of these suits any level.
_WINDOWS = (3, 8, 24, 72)
# Points that a cut moves at a time.
_REACH = 12
# Outliers may raise the scale that the search starts from to this many times the typical one.
_WITH_OUTLIERS = 1.3
# A young series is cut as if it had this many more points; such a step may stay unconfirmed.
_LENIENCY = 8
# Cuts hide wandering noise, so each fit may reveal more of it.
_FITS = 5


@dataclass(frozen=True)
class Fit:
    """Packed values; the same with their spikes pulled in; a weight for each; and their noise."""

    packing: Packing
    values: Array
    smooth: Array
    weights: Array
    noise: Noise
    means: "Means"
    # Per series, the standard deviation of a point as the median jump shows it.
    jitter: Array


class Means:
    """Of any stretch of any series."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.weight, self.total = (
            running_sums(weights),
            running_sums(weights * (values - values[:, :1])),
        )

    def shifts(self, cuts: Cuts, places: Array) -> tuple[Array, Array]:
        """With each cut at each of a row of places: its step, and that step's variance in those of
        a point."""
        edges = np.column_stack([cuts.start, cuts.end, places])
        weight, total = (around(sums, cuts.series, edges) for sums in (self.weight, self.total))
        before = np.maximum(weight[:, 2:] - weight[:, :1], 1e-9)
        after = np.maximum(weight[:, 1:2] - weight[:, 2:], 1e-9)
        shift = (total[:, 1:2] - total[:, 2:]) / after - (total[:, 2:] - total[:, :1]) / before
        return shift, 1 / before + 1 / after

    def steps(self, cuts: Cuts) -> tuple[Array, Array]:
        shift, variance = self.shifts(cuts, cuts.at)
        return shift[:, 0], variance[:, 0]

    def gains(self, cuts: Cuts, reach: int) -> tuple[Array, Array]:
        """The places near each cut, and the squares that it would explain there; -1 where it
        would leave a spike, or turn round."""
        places = cuts.at[:, None] + np.arange(-reach, reach + 1)
        shift, variance = self.shifts(cuts, places)
        first = np.where(cuts.start > 0, cuts.start + SHORTEST, 1)
        last = cuts.end - np.where(cuts.end < cuts.length, SHORTEST, 1)
        fits = (
            (places >= first[:, None]) & (places <= last[:, None]) & (shift * shift[:, [reach]] > 0)
        )
        fits[:, reach] = True
        return places, np.where(fits, shift * shift / variance, -1)


def levels(
    values: Array, weights: Array, packing: Packing, priors: Array
) -> tuple[Candidates, Fit]:
    jumps = noise.from_jumps(values, packing, priors)
    scale = np.minimum(jumps.whole, _WITH_OUTLIERS * jumps.typical)
    smooth, most = noise.despiked(values, scale), noise.most_memory(values, packing, jumps)
    means, found = Means(smooth, weights), Noise(scale, np.ones(len(scale)))
    cuts = _placed(_merged(_proposed(means, packing, scale), means, found, _PLACED), means)
    cuts = _merged(cuts, means, found, _KEPT)
    for _ in range(_FITS):
        found = noise.about_levels(smooth, cuts, priors, most)
        count, cuts = len(cuts), _merged(cuts, means, found, _KEPT)
        if len(cuts) == count:
            break
    cuts = _placed(cuts, means)
    cuts = _merged(streaks.dropped(cuts, values), means, found, _KEPT)
    fit = Fit(packing, values, smooth, weights, found, means, jumps.typical)
    return Candidates.of(cuts, means.steps(cuts)[0], Kind.RAW), fit


def _proposed(means: Means, packing: Packing, scale: Array) -> Cuts:
    """At each size of window, the best place in each stretch of that size."""
    count, width = packing.valid.shape
    marks = np.zeros((count, width), bool)
    windows = [window for window in _WINDOWS if window < width or window == SHORTEST]
    room = windows[-1]
    padded = np.arange(-room, width + 2 * room).clip(0, width)
    weight, total = means.weight[:, padded], means.total[:, padded]
    for window in windows:
        size = -(-width // window) * window
        ends, starts = slice(room, room + size + window), slice(room - window, room + size)
        w, t = ((sums[:, ends] - sums[:, starts]).astype(np.float32) for sums in (weight, total))
        w0, w1, t0, t1 = w[:, :size], w[:, window:], t[:, :size], t[:, window:]
        gains = (np.square(t1 * w0 - t0 * w1) / (w0 * w1 * (w0 + w1) + 1e-9)).reshape(
            count, -1, window
        )
        cells = np.flatnonzero(gains > (_PROPOSED * scale**2).astype(np.float32)[:, None, None])
        stretches = cells[np.diff(cells // window, prepend=-1) > 0] // window
        best = stretches * window + gains.reshape(-1, window)[stretches].argmax(axis=1)
        marks[best // size, np.minimum(best % size, width - 1)] = True
    return Cuts.of(marks, packing)


def strength(cuts: Cuts, fit: Fit) -> Array:
    """Squared z-scores."""
    return _strength(cuts, fit.means, fit.noise)


def _strength(cuts: Cuts, means: Means, found: Noise) -> Array:
    shift, share = means.steps(cuts)
    variance = found.variance[cuts.series]
    squared_z = shift**2 / (share * variance + noise.wander(variance))
    return noise.discounted(squared_z, cuts.length + _LENIENCY)


def _merged(cuts: Cuts, means: Means, found: Noise, needed: float) -> Cuts:
    def margins(cuts: Cuts) -> Array:
        margin = _strength(cuts, means, found) - needed
        # Of the two cuts around a spike, the weaker goes however strong it is.
        ends_spike = (cuts.at - cuts.start < SHORTEST) & (
            margin <= cuts.of_previous(margin, -np.inf)
        )
        starts_spike = (cuts.end - cuts.at < SHORTEST) & (margin < cuts.of_next(margin, -np.inf))
        return np.where(ends_spike | starts_spike, np.minimum(margin, -1e-9), margin)

    return cuts.pruned(margins)


def _placed(cuts: Cuts, means: Means) -> Cuts:
    for turn in (0, 1):  # neighbours take turns, so that they cannot cross
        places, gains = means.gains(cuts, _REACH)
        is_moving = np.arange(len(cuts)) % 2 == turn
        best = np.where(is_moving, ranked(places, gains.argmax(axis=1)), cuts.at)
        cuts = Cuts(cuts.series, best, cuts.packing)
    return cuts
