"""Finds out how a step spends its time, and whether others take any of it."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from ..system import process_tree
from . import contention, stopwatch
from .protocol import Conduct

# Other threads may work for this share of the time: a driver's do a little.
_ALONE = 0.1
# A thread that sleeps for less than this share of the time has no wait that matters.
_WAITING = 0.03
# The columns of /proc/stat in which a core is not idle: see proc_stat(5).
_BUSY_COLUMNS = (1, 2, 3, 6, 7)


def _busy_seconds() -> float:
    """Of the cores that this process may use."""
    if sys.platform == "linux":
        with suppress(OSError):
            names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
            rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
            ticks = sum(int(row[n]) for row in rows if row[0] in names for n in _BUSY_COLUMNS)
            return ticks / os.sysconf("SC_CLK_TCK")
    return 0


def _queued() -> dict[int, float]:
    """Per thread of the whole tree: the seconds that it has waited for a CPU."""
    return {
        thread: waiting / 1e9
        for process in (os.getpid(), *process_tree.descendants())
        for thread, (_, waiting) in contention.scheduled(process).items()
    }


def _other_threads_seconds() -> float:
    return time.process_time() - time.thread_time()


def asleep() -> float:
    """A clock that runs while this thread does not."""
    return time.perf_counter() - time.thread_time()


class Observer:
    """From the moment that it is made."""

    def __init__(self) -> None:
        self._ended = process_tree.ended_children_seconds()
        self._busy, self._queued = _busy_seconds(), _queued()
        self._tree, self._threads = process_tree.cpu_seconds(), _other_threads_seconds()
        self._own, self._real = time.thread_time(), time.perf_counter()
        self._clock = stopwatch.clock()

    def conduct(self, excused: float = 0) -> Conduct:
        """It was asleep for `excused` seconds off the clock."""
        real, own = time.perf_counter() - self._real, time.thread_time() - self._own
        is_real = contention.is_real(stopwatch.clock() - self._clock, real)
        threads = _other_threads_seconds() - self._threads
        tree = process_tree.cpu_seconds() - self._tree
        queued = {thread: now - self._queued.get(thread, 0) for thread, now in _queued().items()}
        living = bool(process_tree.descendants())
        has_children = living or process_tree.ended_children_seconds() > self._ended
        is_alone = not has_children and threads < _ALONE * real
        own_queued = queued.get(threading.get_native_id(), 0)
        # Its own threads and processes may keep each other waiting, which is no one else's doing.
        outsiders = max(0, _busy_seconds() - self._busy - tree)
        lost = own_queued if is_alone else min(max(queued.values(), default=0), outsiders)
        return Conduct(
            is_alone,
            has_children,
            may_queue=living or threading.active_count() > 1,
            waits=is_real and real - own - own_queued - excused > _WAITING * real,
            disturbed=min(1, lost / real) if is_real else 0,
        )
