"""Spreads Python's own work over the cores. A forked process sees all that this one holds."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ..errors import OperationError
from .machine import usable_cores

Result = TypeVar("Result")

# Each comes to hold its own copy of much of the memory.
_MOST = 4
_jobs: list[Callable[[], Any]] = []


def count() -> int:
    """Of the processes that would work at once. Only on Linux is a fork safe."""
    return min(_MOST, usable_cores()) if sys.platform == "linux" else 1


def in_forks(jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Their results, in order. Whatever else a job changes may be lost."""
    if min(count(), len(jobs)) < 2:
        yield from (job() for job in jobs)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(count(), len(jobs)), context, _adopt, (jobs,))
    try:
        yield from pool.map(_run, range(len(jobs)))
    except BrokenProcessPool:
        raise OperationError("a helper process was killed, most likely out of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(jobs: Sequence[Callable[[], Any]]) -> None:
    from threadpoolctl import threadpool_limits

    _jobs[:] = jobs
    threadpool_limits(1)  # the idle threads of NumPy's BLAS would spin on the others' cores
    # They have nothing to clean up, and the parent says what has happened.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _run(number: int) -> Any:
    return _jobs[number]()
