"""What a metric declares, and what its probe may ask of a step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

# What reordering a float32 sum does. Values this close count as equal.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Threshold:
    """The least change that counts."""

    share: float
    # The least difference, in the series' unit.
    floor: float = 0
    # The share for a series that repeats exactly.
    exact: float = ROUNDING

    def reach(self, old: float, new: float) -> float:
        """How far a rise from `old` to `new` goes: 1 at the threshold, and negative for a fall."""
        return (new - old) / (max(self.share * min(abs(old), abs(new)), self.floor) or ROUNDING)

    def scaled(self, value: float) -> float:
        """On a scale where the threshold is the same distance everywhere: the logarithm, but a
        straight line among the small values, where the floor decides."""
        knee = self.floor / self.share if self.floor and self.share else 1e-300
        if value >= knee:
            return math.log(value)
        return math.log(knee) + (value - knee) / (self.floor or knee) * math.log1p(self.share)


class Watched(Protocol):
    """A step that is set up in this process. All times are seconds."""

    set_up: float
    first_call: float
    # What one warm call takes with its reset, and the time that a probe's own calls may take.
    cost: float
    allowance: float
    # All calls since the first, and those of them that were made while the probes ran.
    made: int
    probed: int
    # The warm calls that were timed one by one.
    calls: Sequence[float]

    @property
    def first_items(self) -> Sequence[float]:
        """From the start of each warm call of a stream."""

    @property
    def gaps(self) -> Sequence[float]:
        """From item to item."""

    @property
    def is_in_host_memory(self) -> bool:
        """Whether its memory is this process's, and not a device's or a browser's."""

    def peak_memory(self) -> int:
        """Bytes since the end of set-up, of its device or this process; 0 if they are unknown."""

    def device_memory(self) -> int:
        """Bytes that it holds on a device now."""

    def call(self, times: int) -> None:
        """Off the record."""


class Probe:
    """Watches a step from just after its first call. It runs during the warm calls, and is paused
    for every reset."""

    def __init__(self, step: Watched) -> None:
        self.step = step

    def resume(self) -> None: ...

    def pause(self) -> None: ...

    def value(self) -> float | None:
        """Once the timing is over. None if the step has no such value."""
        raise NotImplementedError


def reading(read: Callable[[Watched], float | None]) -> type[Probe]:
    """A probe that only looks at the end."""

    class Reading(Probe):
        def value(self) -> float | None:
            return read(self.step)

    return Reading


class Source(Enum):
    """What it takes to get a value."""

    ANY_PROCESS = auto()
    # A process for which no compiler has its work on disk yet.
    COLD_START = auto()
    # Many calls in a row.
    SCAN = auto()
    # A profiler, outside the timed runs. These values repeat closely.
    DEVICE_PROFILE = auto()


def unmoved(before: float, old_step: float, new_step: float) -> float:
    return before


def in_proportion(before: float, old_step: float, new_step: float) -> float:
    return before * new_step / old_step if old_step > 0 else before


@dataclass(frozen=True)
class OwnMetric:
    """Lower is better."""

    name: str
    unit: str
    # None for the case's own.
    threshold: Threshold | None
    probe: type[Probe] | None
    source: Source = Source.ANY_PROCESS
    # What it would be, had it only followed the step's own seconds. That much is no news.
    follows: Callable[[float, float, float], float] = unmoved
    # Whether its probe calls the step itself, which takes time from the other metrics.
    makes_calls: bool = False
    # Whether it is seconds per step, which read as a rate where the case does.
    can_be_rate: bool = False
    # If it is only evidence about the step: the step's verdicts beside which it is no regression.
    excused_by: tuple[str, ...] = ()
