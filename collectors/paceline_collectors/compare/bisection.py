"""Finds the commit that made a change, given a way to compare two commits."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..results.format import Pair

# Compares the commits at two positions. None if either cannot be measured.
Compare = Callable[[int, int], Pair | None]


@dataclass
class Outcome:
    """Positions count from the good commit, which is 0."""

    culprit: int | None
    candidates: list[int]
    note: str = ""


def _size(pair: Pair) -> float:
    return math.log(pair.ratio or 1)


def _holds_most(pair: Pair, whole: Pair) -> bool | None:
    """Whether the pair holds most of the whole change. None if that is unclear."""
    if whole.head.is_wrong and not whole.base.is_wrong:
        return pair.head.is_wrong
    if not pair.low or not pair.high:  # one pair can be enough to dismiss a stall
        return False if pair.verdict == "unchanged" else None
    shares = sorted(math.log(bound) / _size(whole) for bound in (pair.low, pair.high))
    if pair.verdict == "inconclusive" and shares[0] < 0.5 < shares[1]:
        return None
    return _size(pair) / _size(whole) > 0.5


def search(last: int, whole: Pair, compare: Compare) -> Outcome:
    """`whole` compares position 0 with `last`, and shows the change."""
    good, bad, unusable = 0, last, set[int]()
    while untried := [n for n in range(good + 1, bad) if n not in unusable]:
        middle = min(untried, key=lambda n: abs(2 * n - good - bad))
        # Always against the first commit: it is built already, and errors do not add up.
        pair = compare(0, middle)
        has_it = _holds_most(pair, whole) if pair else None
        if has_it is None:
            unusable.add(middle)
        elif has_it:
            bad = middle
        else:
            good = middle
    confirmation = whole if (good, bad) == (0, last) else compare(good, bad)
    if (
        confirmation is None
        or confirmation.verdict != whole.verdict
        or not _holds_most(confirmation, whole)
    ):
        note = "no one commit holds most of the change: it is gradual, or too noisy to place"
        return Outcome(None, list(range(1, last + 1)), note)
    if bad - good > 1:
        note = "the commits between them do not build, fail, or gave no clear answer"
        return Outcome(None, list(range(good + 1, bad + 1)), note)
    return Outcome(bad, [bad])
