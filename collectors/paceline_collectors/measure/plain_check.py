"""Holds the aids to a plain stopwatch: taking turns, freezing, pinning, forking and subtracting
waits. All of it is pure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median

# How much longer than a plain loop needed to reach its level the later processes warm up.
MARGIN = 1.5


class Outcome(Enum):
    OPEN = auto()
    AGREES = auto()
    DISAGREES = auto()


@dataclass(frozen=True)
class Seen:
    """Of one pair of processes: each side's seconds per call, and the logarithm of their ratio."""

    base: float
    head: float
    change: float


@dataclass(frozen=True)
class _Standard:
    # How far apart the two may be, as logarithms: in the change, and in a side's own time where
    # the aids make that shorter, and longer.
    change: float
    shorter: float
    longer: float
    # Plain pairs: that must agree, and after which the aids go if all are off the same way.
    plain_pairs: int
    unanimous: int


# A step that only computes has no wait that an aid could hide, and two of its plain loops differ
# by as much as the machine's speed does. Turns keep caches and clocks cold, which hides nothing.
# Where that speed jumps, three pairs can be off the same way by chance.
_COMPUTING = _Standard(0.1, 0.3, 0.7, 1, 5)
# One that waits is held to what "unchanged" rules out.
_WAITING = _Standard(0.03, 0.15, 0.25, 2, 3)
# The two may also differ by this share of a change that both show.
_OF_THE_CHANGE = 0.25
# Where every pair shows this much of a change, the aids have not hidden it, and one plain pair that
# agrees with them is enough.
_UNHIDDEN = math.log(1.2)
# Plain pairs after which the aids go if their median is off.
_MOST_PAIRS = 6


def is_alike(one: float, other: float) -> bool:
    """Of two processes' seconds per call."""
    return abs(math.log(one / other)) < _COMPUTING.shorter


def outcome(
    plain: Sequence[Seen], aided: Sequence[Seen], *, waits: bool, disturbed: float = 0
) -> Outcome:
    """`disturbed` is the share of the plain loops' time that other jobs took, and that could not be
    taken off. It excuses nothing of a step that waits."""
    standard = _WAITING if waits else _COMPUTING
    changes = [each.change for each in (*plain, *aided)]
    is_plain_to_see = plain and (min(changes) > _UNHIDDEN or max(changes) < -_UNHIDDEN)
    if not aided or (len(plain) < standard.plain_pairs and not is_plain_to_see):
        return Outcome.OPEN
    excuse = 0 if waits else 2 * disturbed
    shown = min(abs(median(each.change for each in some)) for some in (plain, aided))
    change = standard.change + _OF_THE_CHANGE * shown
    features: list[tuple[Callable[[Seen], float], float, float]] = [
        (lambda each: each.change, change, change),
        (lambda each: math.log(each.base), standard.longer, standard.shorter),
        (lambda each: math.log(each.head), standard.longer, standard.shorter),
    ]
    found = Outcome.AGREES
    for feature, below, above in features:
        # Processes may differ among themselves, so a plain one need only lie among the others.
        low, high = min(map(feature, aided)) - below, max(map(feature, aided)) + above
        values = sorted(map(feature, plain))
        is_unanimous = values[0] > high + excuse or values[-1] < low - excuse
        if is_unanimous or (waits and not low <= median(values) <= high):
            if len(plain) >= (standard.unanimous if is_unanimous else _MOST_PAIRS):
                return Outcome.DISAGREES
            found = Outcome.OPEN
    return found
