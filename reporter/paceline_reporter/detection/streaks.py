"""Drops levels that are only a streak of values that the series often takes.

A z-score trusts the noise to be bell-shaped. This only counts which side of a step each point is
on, and so keeps two-humped and heavy-tailed noise quiet.
"""

import numpy as np

from ..arrays import Array
from .cuts import SHORTEST, Cuts
from .noise import moves
from .packing import medians

# Points counted on each side.
_REACH = 60
# A jump of this share of a step would cross over to its other side.
_CROSSING = 0.6
# Strays may be this many times as common as they were seen to be, and are never ruled out.
_DOUBT, _UNSEEN = 1.5, 0.02
# Once this share of the points stray, there is no usual side.
_NO_USUAL_SIDE = 0.25
# Twice the log-likelihood ratio, which is on the scale of a squared z-score.
_NEEDED = 24.0
# What each stray point adds to that, up to a few: where there are many, so are the streaks to try.
_PER_STRAY, _FEW = 1.0, 8


def dropped(cuts: Cuts, values: Array, proven: Array | None = None) -> Cuts:
    """`proven` marks points whose cuts stay in any case."""
    jumps = np.abs(moves(values))

    def margins(cuts: Cuts) -> Array:
        margin = _evidence(cuts, values, jumps * ~cuts.marks()) - _NEEDED
        return margin if proven is None else np.where(cuts.pick(proven), 1, margin)

    return cuts.pruned(margins)


def _evidence(cuts: Cuts, values: Array, jumps: Array) -> Array:
    """For two levels, against points that each take a side by chance."""
    sides = cuts.beside(values, _REACH)
    before, after = (medians(*side) for side in sides)
    counts = [side.inside.sum(axis=1) for side in sides]
    highs = [((s.values > (before + after)[:, None] / 2) & s.inside).sum(axis=1) for s in sides]
    near = cuts.at[:, None] + np.arange(-_REACH, _REACH)
    exists = (near > 0) & (near < cuts.length[:, None])
    crosses = cuts.near(jumps, near) > _CROSSING * np.abs(after - before)[:, None]
    # A stray point makes two jumps. One such point is forgiven, unless a level is barely one.
    shorter, strays = np.minimum(*counts), (crosses & exists).sum(axis=1) / 2
    rate = _DOUBT * (np.maximum(0, strays - (shorter > SHORTEST)) + _UNSEEN) / exists.sum(axis=1)
    total, high = counts[0] + counts[1], highs[0] + highs[1]
    rarer = np.minimum(high, total - high)
    by_chance = np.minimum(rarer / total, np.where(rate > _NO_USUAL_SIDE, 1, rate))
    as_levels = sum(_log_likelihood(k, n, k / n) for k, n in zip(highs, counts, strict=True))
    found = 2 * (as_levels - _log_likelihood(rarer, total, by_chance))
    found -= _PER_STRAY * np.minimum(strays, _FEW)
    # The first and the last level may be short. They are no streak if nothing else is like them.
    return np.where((shorter < SHORTEST) & (strays == 0), np.inf, found)


def _log_likelihood(hits: Array, tries: Array, chance: Array) -> Array:
    chance = chance.clip(1e-9, 1 - 1e-9)
    return np.asarray(hits * np.log(chance) + (tries - hits) * np.log1p(-chance))
