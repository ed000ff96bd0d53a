"""Decides a paired comparison, by a rule that stays valid however often it is asked.

The unit of evidence is a pair of processes, since each process has a bias of its own. Estimates
are logarithms of head's cost over base's.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from operator import attrgetter
from statistics import fmean, median, variance

from ..results.format import Verdict

# The least change that counts, unless the config says otherwise.
DEFAULT_THRESHOLD = 0.01
# "Unchanged" rules out this many times the threshold, but at most this much more than it.
_RULED_OUT, _MOST_SLACK = 3, 0.02
# The numbers of pairs at which a verdict may be given, besides one last look when time runs out.
LOOKS = (3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 32, 44, 60, 90, 140, 240)
# The chance of an error at one look. Close looks mostly err together: see the tests.
_TAIL = 0.005
# Fewer undisturbed turns say less than all turns together.
_LEAST_CLEAN = 4
# Of this many pairs, the one at each extreme is pulled in.
_PAIRS_PER_OUTLIER = 9
# Like processes differ by at least this much.
_LEAST_BIAS = 0.002
# For normal noise.
_MAD_TO_SIGMA = 1.4826
# A pair is measured to this share of the threshold.
_FINEST = 0.3
# Standard errors by which the ratio must move within a pair, or the share of its quickest early
# turn that a side must fall below, for the start to count as cold.
_SURE, _WARMER = 4, 0.85


@dataclass(frozen=True)
class Turn:
    """One sample of each side, back to back."""

    base: float
    head: float
    # Whether another process took CPU time from either.
    disturbed: bool = False


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    value: float
    low: float
    high: float


def usable(turns: list[Turn]) -> list[Turn]:
    """The undisturbed turns, if there are enough."""
    clean = [turn for turn in turns if not turn.disturbed]
    return clean if len(clean) >= _LEAST_CLEAN else turns


def of_turns(turns: list[Turn]) -> Estimate:
    """One process pair's estimate: the median ratio, which ignores the odd slow call."""
    kept = usable(turns)
    # A sample has a neighbour from the other side before it as well as after it.
    neighbours = [*zip(kept, kept, strict=True), *pairwise(kept), *pairwise(kept[::-1])]
    ratios = [math.log(one.head / other.base) for one, other in neighbours]
    middle = median(ratios)
    spread = _MAD_TO_SIGMA * median(abs(ratio - middle) for ratio in ratios)
    return Estimate(middle, spread / math.sqrt(len(kept)))


@cache
def t_quantile(tail: float, freedom: int) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):  # bisection on the angle atan(t / sqrt(freedom))
        angle = (low + high) / 2
        odd, cosine = freedom % 2, math.cos(angle)
        term, total = cosine**odd, 0.0
        for k in range(odd, freedom - 1, 2):
            total += term
            term *= cosine**2 * (k + 1) / (k + 2)
        inside = math.sin(angle) * total
        inside = 2 / math.pi * (angle + inside) if odd else inside
        low, high = (angle, high) if (1 - inside) / 2 > tail else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _pooled(estimates: list[Estimate]) -> tuple[float, float, int]:
    """A winsorised mean, its standard error and degrees of freedom (after Yuen).

    A pair that met a noisy moment counts for less. A quiet one counts for at most twice the usual,
    since it has its processes' bias all the same.
    """
    count, ordered = len(estimates), sorted(estimate.value for estimate in estimates)
    cut = count // _PAIRS_PER_OUTLIER
    values = [min(max(e.value, ordered[cut]), ordered[-1 - cut]) for e in estimates]
    usual = median(e.error for e in estimates) ** 2 + _LEAST_BIAS**2
    weights = [1 / (usual + e.error**2) for e in estimates]
    mean, kept = fmean(values, weights), count - 2 * cut
    scatter = (
        fmean([(value - mean) ** 2 for value in values], weights) * count / (kept * (kept - 1))
    )
    # A few pairs can agree by luck more closely than each of them was measured.
    least = (
        sum((w * e.error) ** 2 for w, e in zip(weights, estimates, strict=True)) / sum(weights) ** 2
    )
    return mean, math.sqrt(max(scatter, least)), kept - 1


def interval(estimates: list[Estimate], tail: float = 0.025) -> tuple[float, float, float]:
    """The pooled value, and its bounds."""
    if len(estimates) < 2:
        return estimates[0].value if estimates else 0, -math.inf, math.inf
    value, error, freedom = _pooled(estimates)
    margin = t_quantile(tail, freedom) * error
    return value, value - margin, value + margin


def decide(
    estimates: list[Estimate], cases: int, *, final: bool, threshold: float = DEFAULT_THRESHOLD
) -> Decision | None:
    """None means: measure on. False alarms are held to the error rate over all `cases` together."""
    if not final and len(estimates) not in LOOKS:
        return None
    beyond = math.log1p(threshold)
    slack = math.log1p(min(_RULED_OUT * threshold, threshold + _MOST_SLACK)) - beyond
    value, low, high = wide = interval(estimates, _TAIL / cases)
    if low > beyond or high < -beyond:
        return Decision("regression" if value > 0 else "improvement", *wide)
    final = final or len(estimates) >= LOOKS[-1]
    _, low, high = narrow = interval(estimates, _TAIL)
    # What looks like a small change gets the time to prove itself one.
    if max(-low, high) < beyond + slack and (final or abs(value) < beyond + slack / 4):
        return Decision("unchanged", *narrow)
    return Decision("inconclusive", *wide) if final else None


def pairs_to_next_look(estimates: list[Estimate]) -> int:
    return next((look for look in LOOKS if look > len(estimates)), LOOKS[-1] + 1) - len(estimates)


def wanted_error(estimates: list[Estimate], threshold: float = DEFAULT_THRESHOLD) -> float:
    """How finely to measure the next pair: finer than pairs differ anyway gains little."""
    finest = _FINEST * min(threshold, DEFAULT_THRESHOLD)
    if len(estimates) < LOOKS[0]:
        return finest
    between = variance(e.value for e in estimates) - fmean(e.error**2 for e in estimates)
    return max(finest, 0.5 * math.sqrt(max(0, between)))


def slow_start(turns: list[Turn], threshold: float) -> int:
    """How many of a long pair's turns to leave out, since its last third shows another level."""
    third = len(turns) // 3
    if third < _LEAST_CLEAN:
        return 0
    early, late = turns[:third], turns[-third:]
    before, after = of_turns(early), of_turns(late)
    limit = max(2 * threshold, _SURE * math.hypot(before.error, after.error))
    has_sped_up = any(
        median(map(side, late)) < _WARMER * min(map(side, early))
        for side in (attrgetter("base"), attrgetter("head"))
    )
    return len(turns) - third if has_sped_up or abs(after.value - before.value) > limit else 0
