"""Decides a paired comparison, by a rule that stays valid however often it is asked.

The unit of evidence is a pair of processes, since each process has a bias of its own. Estimates
are logarithms of head's cost over base's.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from statistics import fmean, median, variance

from ..results.format import Verdict

# A change must lie beyond the first; "unchanged" must rule out the second.
BEYOND, RULED_OUT = math.log(1.01), math.log(1.03)
# The numbers of pairs at which a verdict may be given. The error rate is split among these and
# one last look, when time runs out.
LOOKS = (3, 5, 7, 9, 12, 16, 24, 40, 80)
_ERROR_RATE = 0.05
# Fewer undisturbed turns say less than all turns together.
_LEAST_CLEAN = 4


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
    spread = 1.4826 * median(abs(ratio - middle) for ratio in ratios)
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
    """A trimmed mean, its standard error and degrees of freedom (Yuen)."""
    values, count = sorted(estimate.value for estimate in estimates), len(estimates)
    cut = count // 9
    kept = values[cut : count - cut]
    winsorised = kept[:1] * cut + kept + kept[-1:] * cut
    # A few pairs can agree by luck more closely than each of them was measured.
    spread = max(variance(winsorised), median(estimate.error for estimate in estimates) ** 2)
    freedom = len(kept) - 1
    return fmean(kept), math.sqrt(spread * (count - 1) / (len(kept) * freedom)), freedom


def decide(estimates: list[Estimate], cases: int, *, final: bool) -> Decision | None:
    """None means: measure on. False alarms are held to the error rate over all `cases` together."""
    if len(estimates) < 2:
        value = estimates[0].value if estimates else 0
        return Decision("inconclusive", value, -math.inf, math.inf) if final else None
    if not final and len(estimates) not in LOOKS:
        return None
    value, error, freedom = _pooled(estimates)
    tail = _ERROR_RATE / (len(LOOKS) + 1)
    wide, narrow = (t_quantile(share, freedom) * error for share in (tail / cases, tail))
    if abs(value) - wide > BEYOND:
        return Decision(
            "regression" if value > 0 else "improvement", value, value - wide, value + wide
        )
    final = final or len(estimates) >= LOOKS[-1]
    # What looks like a small change gets the time to prove itself one.
    if abs(value) + narrow < RULED_OUT and (final or abs(value) < RULED_OUT / 2):
        return Decision("unchanged", value, value - narrow, value + narrow)
    return Decision("inconclusive", value, value - wide, value + wide) if final else None


def wanted_error(estimates: list[Estimate]) -> float:
    """How finely to measure the next pair: finer than pairs differ anyway gains little."""
    if len(estimates) < 3:
        return 0.002
    between = variance(e.value for e in estimates) - fmean(e.error**2 for e in estimates)
    return max(0.002, 0.5 * math.sqrt(max(0, between)))
