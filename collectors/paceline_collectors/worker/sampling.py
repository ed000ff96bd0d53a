"""When a step is warm, and how many calls and samples to take. The clock is an argument."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

# Runs the step that many times; returns the seconds that they took together.
Timer = Callable[[int], float]

# A step is warm once the median of this many samples is over this share of the one before.
_WINDOW, _STEADY = 3, 0.97
# Ends the search for a step that takes no time at all.
_MAX_CALLS = 10**7
# Seconds. A longer step averages its own noise, and gets fewer samples.
_SLOW_STEP = 0.5
_SLOW_SAMPLES = 3
# Stands in for a time of zero, which has no logarithm and no rate.
NO_TIME = 1e-12


@dataclass(frozen=True)
class Effort:
    processes: int
    samples: int
    sample_seconds: float
    min_warm_up: float
    max_warm_up: float


FULL = Effort(processes=3, samples=5, sample_seconds=0.02, min_warm_up=0.15, max_warm_up=3.0)
QUICK = Effort(processes=2, samples=3, sample_seconds=0.01, min_warm_up=0.05, max_warm_up=0.5)


def warm_up(timer: Timer, effort: Effort) -> int:
    """Run the step until it stops getting faster. Returns the calls that fill a sample."""
    calls, spent = 1, 0.0
    times: list[float] = []
    while True:
        seconds = max(timer(calls), 1e-9)
        spent += seconds
        times.append(seconds / calls)
        # Grown tenfold at most, in case one lucky call was far faster than the rest.
        wanted = min(_MAX_CALLS, math.ceil(effort.sample_seconds / times[-1]))
        filled, calls = wanted <= 2 * calls, min(wanted, 10 * calls)
        recent, earlier = times[-_WINDOW:], times[-2 * _WINDOW : -_WINDOW]
        steady = len(earlier) == _WINDOW and median(recent) > _STEADY * median(earlier)
        if spent >= effort.max_warm_up or (steady and filled and spent >= effort.min_warm_up):
            return calls


def take_samples(timer: Timer, calls: int, effort: Effort) -> list[float]:
    """Seconds per step."""
    samples = [timer(calls) / calls]
    count = _SLOW_SAMPLES if samples[0] > _SLOW_STEP else effort.samples
    samples += [timer(calls) / calls for _ in range(count - 1)]
    return [rounded(sample) for sample in samples]


def rounded(seconds: float) -> float:
    """Five digits are finer than any machine repeats, and keep results small."""
    return float(f"{max(seconds, NO_TIME):.5g}")
