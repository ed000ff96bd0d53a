"""When a step is warm, and how many calls and samples to take. The clock is an argument."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import NamedTuple


class Lap(NamedTuple):
    """The seconds that some calls took together: on the clock, and with their resets."""

    seconds: float
    spent: float


# Runs the step that many times.
Timer = Callable[[int], Lap]

# A step is warm once the median of this many laps is over this share of the one before.
_WINDOW, _STEADY = 3, 0.97
# Laps of a warm-up per sample's length, so that a quick step is seen to be steady early.
_LAPS_PER_SAMPLE = 4
# Laps that are this much slower than the last ones were still cold.
_COLD = 1.08
# Ends the search for a step that takes no time at all.
_MAX_CALLS = 10**7
# Seconds. A longer step averages its own noise, and gets fewer samples.
_SLOW_STEP, _SLOW_SAMPLES = 0.5, 3
# Stands in for a time of zero, which has no logarithm and no rate.
NO_TIME = 1e-12
# Calls in a row that hold one in a hundred, if it comes regularly; and most likely, if at random.
STALL_CALLS, THOROUGH_CALLS = 105, 300
# A quick step gets more calls than that, for this many seconds or up to this number.
_QUICK_SCAN, _MOST_SCANNED = 0.02, 3000


@dataclass(frozen=True)
class Effort:
    samples: int
    sample_seconds: float
    min_warm_up: float
    max_warm_up: float


def warm_up(timer: Timer, effort: Effort) -> tuple[float, float]:
    """Run the step until it stops getting faster. Returns a call's cost, and when it settled."""
    calls = 1
    times: list[float] = []
    costs: list[float] = []
    laps: list[float] = []
    while True:
        lap = timer(calls)
        times.append(max(lap.seconds, NO_TIME) / calls)
        laps.append(max(lap.spent, 1e-9))
        costs.append(laps[-1] / calls)
        # Grown tenfold at most, in case one lucky call was far faster than the rest.
        wanted = calls_to_fill(effort.sample_seconds / _LAPS_PER_SAMPLE, costs[-1])
        filled, calls = wanted <= 2 * calls, min(wanted, 10 * calls)
        recent, earlier, spent = times[-_WINDOW:], times[-2 * _WINDOW : -_WINDOW], sum(laps)
        steady = len(earlier) == _WINDOW and median(recent) > _STEADY * median(earlier)
        is_idle = wanted == _MAX_CALLS and filled  # no number of calls fills the time
        if (
            spent >= effort.max_warm_up
            or is_idle
            or (steady and filled and spent >= effort.min_warm_up)
        ):
            return median(costs[-_WINDOW:]), _settled(times, laps)


def _settled(times: list[float], laps: list[float]) -> float:
    """Where the slow start ends: there, the cold laps before most outnumber the warm ones."""
    level = median(times[-_WINDOW:])
    lead = [0, *accumulate(1 if time > _COLD * level else -1 for time in times)]
    return sum(laps[: lead.index(max(lead))])


def calls_to_fill(seconds: float, cost: float) -> int:
    return max(1, min(_MAX_CALLS, math.ceil(seconds / cost)))


def take_samples(timer: Timer, calls: int, effort: Effort) -> list[float]:
    """Seconds per step."""
    samples = [timer(calls).seconds / calls]
    count = _SLOW_SAMPLES if samples[0] > _SLOW_STEP else effort.samples
    samples += [timer(calls).seconds / calls for _ in range(count - 1)]
    return [rounded(sample) for sample in samples]


def calls_to_scan(cost: float, allowance: float, wanted: int = STALL_CALLS) -> int:
    """A few, if `allowance` seconds would not do to see a stall in one call of a hundred."""
    if cost * STALL_CALLS > allowance:
        return _SLOW_SAMPLES
    return max(min(wanted, int(allowance / cost)), min(_MOST_SCANNED, int(_QUICK_SCAN / cost)))


def p99(seconds: Sequence[float]) -> float:
    """The quickest of the slowest hundredth, so that a stall in just one call of 100 shows."""
    return sorted(seconds)[-max(1, len(seconds) // 100)]


def rounded(seconds: float, digits: int = 4) -> float:
    """Four digits are finer than any machine repeats, and keep results small."""
    return float(f"{max(seconds, NO_TIME):.{digits}g}")
