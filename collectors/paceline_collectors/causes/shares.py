"""Tells what has moved in a profile from the profile's own noise. All of it is pure."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import NamedTuple, TypeVar

from ..compare.estimates import t_quantile
from ..measure.sides import Both
from ..results.format import Node, Operator

Key = TypeVar("Key", bound=Hashable)

# Names per profile, and the share of the change below which one is left out.
SHOWN, LEAST_SHARE = 8, 0.03
# The chance that one untouched name stands out at one look. There are dozens of both.
_BY_CHANCE = 0.001
# Shares of the change. With less named, the next profiler is tried; with more, little is left.
_EXPLAINED, _MOSTLY = 0.3, 0.75
# The standard error of a share that is known well enough, if that many rounds have shown it.
_KNOWN, _ROUNDS = 0.04, 8
# A name with this share is not left unproven while there is time.
_WORTH_A_NAME = 0.1
# No share is more than the whole, so one that is nearly that can err only one way.
_ALL, _KNOWN_IF_ALL = 0.9, 0.1


@dataclass(frozen=True)
class Change:
    """As it was measured. A profile only divides it up: its own clock is not to be trusted."""

    before: float
    ratio: float
    # The ratio that is nearest to 1 of those that may be true.
    least: float

    @property
    def seconds(self) -> float:
        return self.before * (self.ratio - 1)

    @property
    def totals(self) -> Both[float]:
        return Both(self.before, self.before * self.ratio)

    def held_to(self, ratio: float) -> "Change":
        """For a profiler that has seen a ratio of its own, as it may have missed what changed."""
        return Change(self.before, self.ratio, sorted((1, ratio, self.least))[1])


class Shift(NamedTuple):
    """Of one name, in shares of the change."""

    share: float
    error: float
    stands_out: bool


def shift(seconds: Sequence[tuple[float, float]], change: Change) -> Shift:
    """From its seconds before and after, in each round."""
    count, slack = len(seconds), change.least / change.ratio

    def mean_and_error(factor: float) -> tuple[float, float]:
        shares = [(after * factor - before) / change.seconds for before, after in seconds]
        return fmean(shares), stdev(shares) / math.sqrt(count) if count > 1 else 0

    (share, error), (least, its_error) = mean_and_error(1), mean_and_error(slack)
    margin = its_error and t_quantile(_BY_CHANCE, count - 1) * its_error
    return Shift(share, error, least > margin and share > LEAST_SHARE)


def shifts(rounds: Sequence[Both[Mapping[Key, float]]], change: Change) -> dict[Key, Shift]:
    keys = dict.fromkeys(key for sides in rounds for side in sides for key in side)
    return {
        key: shift([(r.base.get(key, 0), r.head.get(key, 0)) for r in rounds], change)
        for key in keys
    }


@dataclass(frozen=True)
class Account:
    """What a profile has shown so far."""

    operators: list[Operator] = field(default_factory=list)
    graph: list[Node] = field(default_factory=list)
    # Of the change: what is named; its standard error; and the most that could come to be named.
    share: float = 0
    error: float = 0
    most: float = 0
    rounds: int = 0

    @property
    def explains(self) -> bool:
        return self.share >= _EXPLAINED

    @property
    def lacks(self) -> float:
        """How many times as much profiling would settle it."""
        if self.most < _EXPLAINED:
            return 0
        known = _KNOWN_IF_ALL if self.share > _ALL else _KNOWN
        is_enough = self.rounds >= _ROUNDS or self.share > _MOSTLY
        return max((self.error / known) ** 2 - 1, not is_enough)


def error_of(named: Iterable[Shift], every: Iterable[Shift]) -> float:
    """While much is unexplained, any name may yet stand out."""
    named, every = list(named), list(every)
    if sum(each.share for each in named) > _MOSTLY:
        return max(each.error for each in named)
    is_due = any(each.share > _WORTH_A_NAME and not each.stands_out for each in every)
    # With that error, the profile is made twice as long.
    return max([math.sqrt(2) * _KNOWN * is_due, *(each.error for each in every)])


def most_of(rounds: Sequence[Both[Mapping[Key, float]]], change: Change) -> float:
    whole = shift([(sum(r.base.values()), sum(r.head.values())) for r in rounds], change)
    return whole.share + 2 * whole.error
