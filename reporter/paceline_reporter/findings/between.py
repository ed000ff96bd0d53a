"""What the history says about a series between any two of its points."""

from collections.abc import Iterable
from typing import NamedTuple

from paceline_collectors.metrics.definition import Threshold

from ..quantities import relative
from .changes import Change


class Net(NamedTuple):
    """Of the changes between two points, where they do not cancel out."""

    # The largest of those that go its way.
    cause: Change
    share: float | None


class Stretches(NamedTuple):
    """A series, cut wherever the answer changes."""

    # The rows at which each starts, but for the first.
    starts: list[int]
    # For each of those, from each earlier one.
    nets: list[list[Net | None]]


def stretches(changes: Iterable[Change], least: Threshold) -> Stretches:
    """`changes` are those of one series, oldest first."""
    shifts = [c for c in changes if c.what in ("step", "drift") and c.state != "cleared"]
    # From within a drift, it is not known how much of it is still to come.
    starts = sorted({*(c.row for c in shifts), *(_start(c) for c in shifts)})
    nets = []
    for number, last in enumerate(starts):
        passed = [change for change in shifts if change.row <= last]
        firsts = [0, *starts[:number]]
        nets.append([_net([c for c in passed if _start(c) > first], least) for first in firsts])
    return Stretches(starts, nets)


def _start(change: Change) -> int:
    return (change.previous_row or 0) + 1 if change.what == "drift" else change.row


def _size(change: Change) -> float:
    return (change.after or 0) - (change.before or 0)


def _net(changes: list[Change], least: Threshold) -> Net | None:
    if not changes:
        return None
    before, size = changes[0].before or 0, sum(map(_size, changes))
    if abs(size) <= least.share * min(abs(before), abs(before + size)) or abs(size) < least.floor:
        return None
    cause = max(changes, key=lambda change: _size(change) * size)
    return Net(cause, relative(before, before + size))
