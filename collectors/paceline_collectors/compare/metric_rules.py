"""Decides a metric of which each pair of processes gives one value per side."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from ..results.format import Verdict
from ..thresholds import ROUNDING, Threshold
from . import stopping_rule
from .stopping_rule import Decision, Estimate

# Pairs that must agree before a value is taken to repeat exactly.
_REPEATS = 3
# What a pair adds to the case for a change: if it shows it, if it shows half of it, and if not.
_HIT, _NEAR, _MISS = 1, -0.25, -2
# At this sum a change is proven, and at that one it is given up. Among more cases it takes more.
_PROVEN, _DISMISSED = 4, -1
_MORE_CASES = (4, 20)
# What hovers about its threshold for this many pairs goes by their median.
_MOST_PAIRS = 16


@dataclass(frozen=True)
class Values:
    base: float
    head: float
    # What head would be, had the metric only followed the step's own time.
    expected: float


def growth(old: float, new: float) -> float:
    if min(old, new) > 0:
        return math.log(new / old)
    # With a zero or a negative value, a ratio means nothing.
    return (new - old) / (max(abs(old), abs(new)) or 1)


def estimates(values: list[Values], sign: int) -> list[Estimate]:
    """`sign` is -1 where higher is better."""
    return [Estimate(sign * growth(pair.base, pair.head), 0) for pair in values]


def precisely(
    values: list[Values], sign: int, threshold: Threshold, cases: int, *, final: bool
) -> Decision | None:
    """For scores and counts: exactly if both sides repeat, else like a time."""
    found = estimates(values, sign)
    repeats = len(values) >= _REPEATS and all(
        abs(growth(values[0].base, pair.base)) <= ROUNDING
        and abs(growth(values[0].head, pair.head)) <= ROUNDING
        for pair in values
    )
    if not repeats:
        return stopping_rule.decide(found, cases, final=final, threshold=threshold.share)
    size = found[0].value
    if abs(size) <= math.log1p(threshold.exact):
        return Decision("unchanged", size, size, size)
    return Decision("regression" if size > 0 else "improvement", size, size, size)


def reach(pair: Values, threshold: Threshold) -> float:
    """In thresholds: the part of a change that the step's own time does not explain."""
    whole, own = (threshold.reach(start, pair.head) for start in (pair.base, pair.expected))
    return min(whole, own, key=abs) if whole * own > 0 else 0


def by_recurrence(
    values: list[Values], threshold: Threshold, cases: int, *, final: bool
) -> Decision | None:
    """For what one hiccup can move a long way: it counts if it comes back, pair after pair."""
    if not values:
        return None
    reaches = [reach(pair, threshold) for pair in values]
    needed = _PROVEN + sum(cases >= count for count in _MORE_CASES)
    worse, better = (sum(_weight(sign * each) for each in reaches) for sign in (1, -1))
    middle, decided = median(reaches), _with_interval(values)
    if max(worse, better) <= _DISMISSED:
        return decided("unchanged")
    is_unanimous = final and max(worse, better) == len(values) >= _REPEATS
    if max(worse, better) >= needed or is_unanimous or len(values) >= _MOST_PAIRS:
        return decided(
            "regression" if middle >= 1 else "improvement" if middle <= -1 else "unchanged"
        )
    return decided("inconclusive" if middle >= 1 else "unchanged") if final else None


def _weight(reach: float) -> float:
    return _HIT if reach >= 1 else _NEAR if reach >= 1 / 2 else _MISS


def _with_interval(values: list[Values]) -> Callable[[Verdict], Decision]:
    found = estimates(values, 1)
    middle, (_, low, high) = median(e.value for e in found), stopping_rule.interval(found)
    return lambda verdict: Decision(verdict, middle, min(low, middle), max(high, middle))
