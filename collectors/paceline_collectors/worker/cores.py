"""Keeps a step's calls on one core, where that does not squeeze it."""

import os
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# Other threads and child processes may work for this share of the time: a driver's do a little.
_ALONE = 0.1


def single_threaded_since() -> Callable[[], bool]:
    def others() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() - time.thread_time() + children.ru_utime + children.ru_stime

    before, start = others(), time.perf_counter()
    return lambda: others() - before < _ALONE * (time.perf_counter() - start)


def pin(core: int) -> Callable[[], None]:
    """Only this thread. Returns what frees it, and any thread that it has started since."""
    if sys.platform != "linux" or core not in (usual := os.sched_getaffinity(0)):
        return lambda: None
    os.sched_setaffinity(0, {core})

    def free() -> None:
        for task in Path("/proc/self/task").iterdir():
            with suppress(OSError):
                if os.sched_getaffinity(int(task.name)) == {core}:
                    os.sched_setaffinity(int(task.name), usual)

    return free
