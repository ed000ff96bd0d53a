"""What the detector finds."""

from typing import NamedTuple

from ..arrays import Array


class Step(NamedTuple):
    """Places count the series' own points. Levels and sizes are costs."""

    series: int
    # The last point before it, and the first after it: neighbours, except for a drift.
    previous: int
    at: int
    before: float
    after: float
    error: float
    confirmed: bool
    # Where else `at` could be.
    earliest: int
    latest: int
    # The most that later steps took back of it, at any time.
    undone: float
    is_drift: bool = False

    @property
    def size(self) -> float:
        return self.after - self.before


class Detection(NamedTuple):
    # By series, then place.
    steps: list[Step]
    # Per series: the level of its first and of its newest points, the standard deviation of a
    # point, and the smallest step that it could have shown.
    first: Array
    last: Array
    noise: Array
    visible: Array
