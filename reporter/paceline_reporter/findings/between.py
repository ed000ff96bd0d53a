"""What the history says about a series between any two of its points."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from paceline_collectors.metrics.definition import Threshold

from .changes import Change


class Net(NamedTuple):
    """Of the changes between two points, where they do not cancel out."""

    # The one that goes its way and says most.
    cause: Change
    # None where the points have only part of a drift between them.
    share: float | None


class Stretches(NamedTuple):
    """A series, cut wherever the answer changes."""

    # The rows at which each starts, but for the first.
    starts: list[int]
    # To each, from each earlier one and from itself.
    nets: list[list[Net | None]]


def stretches(changes: Iterable[Change], least: Threshold) -> Stretches:
    """`changes` are those of one series, oldest first."""
    shifts = [c for c in changes if c.what in ("step", "drift") and c.state != "cleared"]
    # From within a drift, it is not known how much of it is still to come.
    starts = sorted({*(c.row for c in shifts), *(_start(c) for c in shifts)})
    firsts = [0, *starts]
    nets = [
        [_between(shifts, first, last, least) for first in firsts[: number + 1]]
        for number, last in enumerate(firsts)
    ]
    return Stretches(starts, nets)


def _start(change: Change) -> int:
    return (change.previous_row or 0) + 1 if change.what == "drift" else change.row


def _size(change: Change) -> float:
    return (change.after or 0) - (change.before or 0)


def _between(shifts: list[Change], first: int, last: int, least: Threshold) -> Net | None:
    """From the stretch that starts at one row, to that which starts at another."""
    touched = [change for change in shifts if first < change.row and _start(change) <= last]
    whole = [change for change in touched if first < _start(change) and change.row <= last]
    partly = (Net(change, None) for change in touched if change not in whole)
    return _net(whole, least) or next(partly, None)


def _net(changes: list[Change], least: Threshold) -> Net | None:
    if not changes:
        return None
    before, size = changes[0].before or 0, sum(map(_size, changes))
    if abs(size) <= least.share * min(abs(before), abs(before + size)) or abs(size) < least.floor:
        return None
    alike = [change for change in changes if _size(change) * size > 0]
    cause = max(alike, key=lambda change: (change.state != "recovered", abs(_size(change))))
    return Net(cause, size / abs(before) if before else math.copysign(math.inf, size))
