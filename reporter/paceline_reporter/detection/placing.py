"""Where a step lies, with the help of the series that step at the same commit."""

import numpy as np

from ..arrays import Array
from .candidates import Candidates, Kind
from .packing import ranked
from .search import Fit

# Points that a cut moves at a time.
REACH = 6
# Log-odds against stepping at another commit than one's companions.
_APART = 6.0
# Log-odds for joining a nearby commit, per series that steps there, up to a few.
_JOINING, _FEW = 1.0, 3
# Points on each side that may be in doubt, unless their squared z-score is this far below the best.
_DOUBTED, _RULED_OUT = 36, 6.0


def moved(found: Candidates, fit: Fit) -> Candidates:
    """No step passes halfway to its neighbour, so none cross. Plain ones stay."""
    cuts, variance = found.cuts, fit.noise.variance
    places, gains = fit.means.gains(cuts, REACH)
    places = places.clip(1, cuts.length[:, None] - 1)
    is_near = (2 * places > np.where(cuts.start > 0, cuts.at + cuts.start, 0)[:, None]) & (
        2 * places < np.where(cuts.end < cuts.length, cuts.at + cuts.end, np.inf)[:, None]
    )
    odds = np.where(is_near & (gains >= 0), gains / variance[cuts.series, None] / 2, -np.inf)
    odds -= odds.max(axis=1, keepdims=True, initial=0)

    commits = cuts.packing.present.shape[1]
    vote = np.logaddexp(odds, -_APART)
    others = (
        np.column_stack([np.bincount(cuts.commit, v, commits) for v in vote.T])[cuts.commit] - vote
    )
    odds += np.logaddexp(others - others.max(axis=1, keepdims=True), -_APART)

    there = np.bincount(cuts.commit, minlength=commits)[
        cuts.packing.commits(cuts.series[:, None], places)
    ]
    is_busier = (there >= there[:, [REACH]]) & (places != cuts.at[:, None])
    odds += _JOINING * np.minimum(there, _FEW) * is_busier
    best = ranked(places, odds.argmax(axis=1))
    return found.moved(np.where(found.kinds == Kind.PLAIN, cuts.at, best))


def ranges(found: Candidates, fit: Fit) -> tuple[Array, Array]:
    """The first and the last point at which each step could be."""
    cuts = found.cuts
    places, gains = fit.means.gains(cuts, _DOUBTED)
    enough = np.maximum(0, gains[:, _DOUBTED] - _RULED_OUT * fit.noise.variance[cuts.series])
    is_open = (found.kinds != Kind.PLAIN) & ~cuts.has_company()
    likely = np.where((gains >= enough[:, None]) & is_open[:, None], places, cuts.at[:, None])
    return likely.min(axis=1), likely.max(axis=1)
