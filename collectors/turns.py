"""Measures a case at two commits with one pair of processes."""

import math
import re
import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from . import sampling, sequential
from .client import CaseError, Worker
from .plan import Job
from .sequential import Turn
from .slots import Build

# Both sides are equally cold, and the median ignores the first turns, so warming up is brief.
_EFFORT = sampling.Effort(
    processes=0, samples=5, sample_seconds=0.004, min_warm_up=0.0, max_warm_up=0.015
)
_MIN_TURNS, _SLOW_TURNS, _SLOW_STEP = 6, 3, 0.25
_MIN_PATIENCE, _WAIT_FOR_QUIET = 0.25, 12
_HEADROOM = 1.3


class SideError(Exception):
    def __init__(self, side: int, error: CaseError) -> None:
        self.side, self.error = side, error


class CrowdedError(Exception):
    """The two sides cannot be alive at once."""


@dataclass
class Round:
    """What one pair of processes found. Lists hold base, then head."""

    turns: list[Turn]
    calls: int
    reports: list[dict[str, Any]]


@dataclass
class ProcessPair:
    """A process per side, kept from case to case. Only one of them is ever unfrozen."""

    builds: tuple[Build, Build]
    # The side that goes first.
    leader: int
    seed: int = field(default_factory=lambda: 1 + secrets.randbelow(2**31))
    workers: dict[int, Worker] = field(default_factory=dict)

    @property
    def _order(self) -> tuple[int, int]:
        return self.leader, 1 - self.leader

    def stop(self) -> None:
        while self.workers:
            self.workers.popitem()[1].stop()

    def _ask(self, side: int, command: str, **arguments: Any) -> Any:
        try:
            return self.workers[side].take_turn(command, **arguments)
        except CaseError as error:
            raise SideError(side, error) from None

    def _start(self, job: Job, *, is_first: bool) -> None:
        """The first time one after the other, to see whether both fit; then both at once."""
        for side in self._order:
            if side not in self.workers:
                self.workers[side] = Worker(self.builds[side], self.seed)
            self.workers[side].restart_clock()
        if is_first:
            if self._ask(self.leader, "start", **job.address()) * _HEADROOM > _free_memory():
                raise CrowdedError
            self._ask(1 - self.leader, "start", **job.address())
            return
        for worker in self.workers.values():
            worker.resume()
            worker.send("start", **job.address())
        for side, worker in self.workers.items():
            try:
                worker.receive()
            except CaseError as error:
                raise SideError(side, error) from None
            worker.pause()

    def in_turns(self, job: Job, wanted_error: float, *, is_first: bool) -> Round:
        began = time.monotonic()
        self._start(job, is_first=is_first)
        # A pair that was dear to start is worth measuring for longer.
        patience = max(_MIN_PATIENCE, (time.monotonic() - began) / 2)
        calls = max(self._ask(side, "warm_up", effort=asdict(_EFFORT)) for side in self._order)
        turns: list[Turn] = []
        began = time.monotonic()
        while not _is_enough(turns, wanted_error, (time.monotonic() - began) / patience):
            taken = {side: self._ask(side, "turn", calls=calls) for side in self._order}
            base, head = (max(taken[side][0], 1e-12) / calls for side in (0, 1))
            turns.append(Turn(base, head, taken[0][1] or taken[1][1]))
        return Round(turns, calls, [self._ask(side, "finish", check=is_first) for side in (0, 1)])

    def one_at_a_time(self, job: Job, *, is_first: bool) -> Round:
        samples, reports = {}, {}
        for side in self._order:
            self.stop()
            with ExitStack() as stack:
                stack.callback(self.stop)
                self.workers[side] = Worker(self.builds[side], self.seed)
                self._ask(side, "start", **job.address())
                samples[side], calls = self._ask(side, "measure", effort=asdict(sampling.FULL))
                reports[side] = self._ask(side, "finish", check=is_first)
        turns = [Turn(*pair) for pair in zip(samples[0], samples[1], strict=False)]
        return Round(turns, calls, [reports[0], reports[1]])


def _is_enough(turns: list[Turn], wanted_error: float, spent: float) -> bool:
    """`spent` is the time so far, as a share of what a pair usually gets."""
    if len(turns) >= _SLOW_TURNS and median(turn.base for turn in turns) > _SLOW_STEP:
        return True
    if len(turns) < _MIN_TURNS:
        return False
    # One quiet moment is worth more than any number of disturbed turns, so wait for it.
    if sum(not turn.disturbed for turn in turns) < _MIN_TURNS:
        return spent > _WAIT_FOR_QUIET
    return spent > 1 or sequential.of_turns(turns).error <= wanted_error


def _free_memory() -> float:
    """Bytes, within the container's limit if there is one."""
    free = math.inf
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text()):
            free = int(found[1]) * 1024
    with suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup")
        used = re.search(r"^anon (\d+)", (group / "memory.stat").read_text(), re.MULTILINE)
        free = min(free, int((group / "memory.max").read_text()) - int(used[1] if used else 0))
    return free
