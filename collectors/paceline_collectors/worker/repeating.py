"""Finds out whether a step can be called again on what its last call has left."""

import cProfile
import hashlib
import pickle
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace

from ..suites.adopted import AdoptedStep
from . import stopwatch

# Seconds. A quicker set-up costs less than finding out whether it must be repeated.
_DEAR_RESET = 0.002
# Nor is it worth finding out for a first call that takes this many times as long.
_OUTWEIGHS_THE_RESET = 20
# Calls that reach state outside the process, which no digest can see.
_OUTSIDE = re.compile(r"posix\.|\b_?io\.|sqlite|socket|mmap")
# A second call that is this many times and seconds quicker has found its work done.
_QUICKER, _NOTICEABLY = 2, 1e-4


def can_spare_the_reset(step: AdoptedStep, set_up: float) -> bool | None:
    """None if it was not called to find out. `set_up` is the seconds that its set-up took."""
    if not (step.reset and step.state) or set_up < _DEAR_RESET:
        return None
    start = stopwatch.clock()
    with suppress(Exception):  # it comes again in the first call, where it may be excused
        step.run()
    if stopwatch.clock() - start > _OUTWEIGHS_THE_RESET * set_up:
        return False
    return is_repeatable(step.run, step.reset, step.state)


def _digest(state: object) -> bytes:
    summed = hashlib.sha256()
    pickle.Pickler(SimpleNamespace(write=summed.update), pickle.HIGHEST_PROTOCOL).dump(state)
    return summed.digest()


def _watched(step: Callable[[], object]) -> tuple[Counter[object], float]:
    """What one call calls in turn, and its seconds."""
    profiler, start = cProfile.Profile(), stopwatch.clock()
    profiler.runcall(step)
    seconds = stopwatch.clock() - start
    return Counter({entry.code: entry.callcount for entry in profiler.getstats()}), seconds


def is_repeatable(
    step: Callable[[], object], reset: Callable[[], object], state: Callable[[], object]
) -> bool:
    """Only if two calls in a row do the same, and leave `state` as the reset made it."""
    reset()
    try:
        before = _digest(state())
        calls, first = _watched(step)
        if any(isinstance(name, str) and _OUTSIDE.search(name) for name in calls):
            return False
        if _digest(state()) != before:
            return False
        again, second = _watched(step)
    except Exception:  # its state cannot be pickled, or it cannot run twice
        return False
    return again == calls and first < max(_QUICKER * second, second + _NOTICEABLY)
