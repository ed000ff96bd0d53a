"""Drops levels that are only a streak of values that the series often takes.

A z-score trusts the noise to be bell-shaped. This only counts which side of a step each point is
on, and so keeps two-humped and heavy-tailed noise quiet.
"""

import numpy as np

from ..arrays import Array
from .cuts import SHORTEST, Cuts
from .packing import medians

# Points on each side that count. More add little beside the wander.
REACH = 60
# A jump of this share of a step would cross over to its other side.
_CROSSING = 0.6
# Strays may be this many times as common as they were seen to be, and are never ruled out.
_DOUBT, _UNSEEN = 1.5, 0.02
# Once this share of the points stray, there is no usual side.
_NO_USUAL_SIDE = 0.25
# Twice the log-likelihood ratio, which is on the scale of a squared z-score: to stay, and to be
# confirmed.
_NEEDED, _PROOF = 20.0, 26.0
# What each stray point adds to that, up to a few: where there are many, so are the streaks to try.
_PER_STRAY, _FEW = 1.0, 8


def dropped(cuts: Cuts, values: Array, proven: Array | None = None) -> Cuts:
    """`proven` marks points whose cuts stay in any case."""

    def margins(cuts: Cuts) -> Array:
        margin = _evidence(cuts, values, np.array([REACH - 1]))[0][:, 0] - _NEEDED
        return margin if proven is None else np.where(cuts.pick(proven), 1, margin)

    return cuts.pruned(margins)


def by_night(cuts: Cuts, values: Array) -> tuple[Array, Array]:
    """As each new point came: the evidence against a streak, as a share of what proves it, and
    whether any point had strayed."""
    found, strays = _evidence(cuts, values, np.arange(REACH))
    return found / _PROOF, strays > 0


def _evidence(cuts: Cuts, values: Array, nights: Array) -> tuple[Array, Array]:
    """For two levels, against points that each take a side by chance; and the stray points.
    Both have a column for each of `nights`, which count from the cut."""
    old, new = cuts.beside(values, REACH)
    before, after = medians(*old)[:, None], medians(*new)[:, None]
    near = cuts.at[:, None] + np.arange(-REACH - 1, REACH)
    jumps, near = np.abs(np.diff(cuts.near(values, near))), near[:, 1:]
    exists = (near > 0) & (near < cuts.length[:, None])
    crosses = exists & (jumps > _CROSSING * np.abs(after - before)) & ~cuts.near(cuts.marks(), near)

    def so_far(marks: Array, past: int = 0) -> Array:
        return np.asarray(np.cumsum(marks, axis=1, dtype=np.int16)[:, past + nights])

    old_high, new_high = ((s.values > (before + after) / 2) & s.inside for s in (old, new))
    counts = old.inside.sum(axis=1, keepdims=True), so_far(new.inside)
    highs = old_high.sum(axis=1, keepdims=True), so_far(new_high)
    # A stray point makes two jumps. One such point is forgiven, unless a level is barely one.
    shorter, strays = np.minimum(*counts), so_far(crosses, REACH) / 2
    seen = np.maximum(0, strays - (shorter > SHORTEST)) + _UNSEEN
    rate = _DOUBT * seen / so_far(exists, REACH)
    total, high = counts[0] + counts[1], highs[0] + highs[1]
    rarer = np.minimum(high, total - high)
    by_chance = np.minimum(rarer / total, np.where(rate > _NO_USUAL_SIDE, 1, rate))
    as_levels = sum(_log_likelihood(k, n, k / n) for k, n in zip(highs, counts, strict=True))
    found = 2 * (as_levels - _log_likelihood(rarer, total, by_chance))
    found -= _PER_STRAY * np.minimum(strays, _FEW)
    # The first and the last level may be short. They are no streak if nothing else is like them.
    return np.where((shorter < SHORTEST) & (strays == 0), np.inf, found), strays


def _log_likelihood(hits: Array, tries: Array, chance: Array) -> Array:
    chance = chance.clip(1e-9, 1 - 1e-9)
    return np.asarray(hits * np.log(chance) + (tries - hits) * np.log1p(-chance))
