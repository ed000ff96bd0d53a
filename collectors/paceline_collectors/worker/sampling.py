"""When a step is warm, and how many calls and samples to take. The clock is an argument."""

import math
from collections.abc import Callable, Iterable, Sequence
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
# A loop's level is that of this part of it, at its end. Another level lies this many times as far
# from it as its own samples do.
_LAST_PART, _CLEARLY = 6, 5
# Ends the search for a step that takes no time at all.
_MAX_CALLS = 10**7
# Seconds. A longer step averages its own noise, and gets fewer samples.
SLOW_STEP, SLOW_SAMPLES = 0.5, 3
# Stands in for a time of zero, which has no logarithm and no rate.
NO_TIME = 1e-12
# Calls in a row that hold one in a hundred, if it comes regularly; and most likely, if at random.
STALL_CALLS, THOROUGH_CALLS = 105, 300
# Calls in which a queue of some dozen items fills or drains, if one end is clearly the slower.
QUEUE_CALLS = 200
# A quick step gets more calls than that, for this many seconds or up to this number.
_QUICK_SCAN, _MOST_SCANNED = 0.02, 3000
# A loader's workers deliver in bursts, so that the median of single calls says nothing. A sample of
# a step with a queue spans this many calls and seconds; fewer calls, if they take longer than that.
_BURST_CALLS, _BURST_SECONDS, _LONGEST_BURST = 8, 0.02, 0.25


@dataclass(frozen=True)
class Effort:
    """What a loop does at least, once the step has stopped getting faster."""

    seconds: float
    samples: int
    sample_seconds: float
    max_warm_up: float
    # Calls in a row: to look for stalls, and for the queues of helpers to fill or drain.
    stall_calls: int = 0
    queue_calls: int = 0
    # The seconds that those may take.
    allowance: float = 0
    # Whether to go on after a lone stall, to see if it comes again.
    confirms: bool = False
    # After a first call of more seconds than this, it takes only its samples.
    slow_call: float = 0


def warm_up(timer: Timer, effort: Effort) -> float:
    """Run the step until it stops getting faster. Returns what a call costs."""
    calls, spent = 1, 0.0
    times: list[float] = []
    costs: list[float] = []
    while True:
        lap = timer(calls)
        times.append(max(lap.seconds, NO_TIME) / calls)
        costs.append(max(lap.spent, 1e-9) / calls)
        spent += lap.spent
        # Grown tenfold at most, in case one lucky call was far faster than the rest.
        wanted = calls_to_fill(effort.sample_seconds / _LAPS_PER_SAMPLE, costs[-1])
        filled, calls = wanted <= 2 * calls, min(wanted, 10 * calls)
        recent, earlier = times[-_WINDOW:], times[-2 * _WINDOW : -_WINDOW]
        steady = len(earlier) == _WINDOW and median(recent) > _STEADY * median(earlier)
        if spent >= effort.max_warm_up or (filled and (steady or wanted == _MAX_CALLS)):
            return median(costs[-_WINDOW:])


def unsettled(samples: Sequence[float], tolerance: float) -> int:
    """How many come before the level at which they end: a step may start cold, and one whose
    queues are full starts quick. Up to there, those off the level most outnumber the others."""
    last = max(_WINDOW, len(samples) // _LAST_PART)
    if len(samples) < 2 * _WINDOW:
        return 0
    logs = [math.log(sample) for sample in samples]
    level, starts = median(logs[-last:]), [0]
    for sign in (1, -1):
        gaps = [sign * (each - level) for each in logs]
        lead = [0, *accumulate(1 if gap > math.log1p(tolerance) else -1 for gap in gaps[:-last])]
        start = lead.index(max(lead))
        # The machine's own speed wanders, but seldom as cleanly as that.
        if start and median(gaps[:start]) > _CLEARLY * median(map(abs, gaps[start:])):
            starts.append(start)
    return max(starts)


def calls_to_fill(seconds: float, cost: float) -> int:
    return max(1, min(_MAX_CALLS, math.ceil(seconds / cost)))


def calls_per_sample(seconds: float, cost: float, *, may_queue: bool) -> int:
    if not may_queue:
        return calls_to_fill(seconds, cost)
    calls = _BURST_CALLS
    while calls > 2 and calls * cost > _LONGEST_BURST:
        calls //= 2
    is_too_slow = cost > SLOW_STEP
    return 1 if is_too_slow else max(calls, calls_to_fill(max(seconds, _BURST_SECONDS), cost))


def calls_to_scan(cost: float, allowance: float, wanted: int) -> int:
    """A few, if `allowance` seconds would not do to see a stall in one call of a hundred."""
    if cost * min(wanted, STALL_CALLS) > allowance:
        return SLOW_SAMPLES
    return max(min(wanted, int(allowance / cost)), min(_MOST_SCANNED, int(_QUICK_SCAN / cost)))


def thinned(samples: Iterable[float], count: int) -> list[float]:
    """At most that many, evenly spread from the quickest to the slowest, which keeps the median."""
    ordered = sorted(samples)
    count = min(count, len(ordered))
    return [ordered[(2 * n + 1) * len(ordered) // (2 * count)] for n in range(count)]


def rounded(seconds: float, digits: int = 4) -> float:
    """Four digits are finer than any machine repeats, and keep results small."""
    return float(f"{max(seconds, NO_TIME):.{digits}g}")
