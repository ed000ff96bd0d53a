"""Measures a case at two commits with one pair of processes."""

import secrets
import time
from dataclasses import dataclass, field, replace
from statistics import median

from ..builds.snapshot import Snapshot
from ..measure.jobs import Job
from ..measure.worker_client import CaseError, Worker
from ..system.memory import free_memory
from ..worker import sampling
from ..worker.protocol import (
    Finish,
    Measure,
    Reply,
    Report,
    Request,
    Samples,
    Start,
    TakeTurn,
    WarmUp,
)
from . import stopping_rule
from .sides import Both, Side, SideError, both
from .stopping_rule import Turn

# Both sides are equally cold, and the median ignores the first turns, so warming up is brief.
_EFFORT = sampling.Effort(
    processes=0, samples=5, sample_seconds=0.004, min_warm_up=0.0, max_warm_up=0.015
)
# The turns that a median needs; fewer for a step of over that many seconds.
_MIN_TURNS, _SLOW_TURNS, _SLOW_STEP = 6, 3, 0.25
# Seconds that a pair usually gets, and how many times that it waits for undisturbed turns.
_MIN_PATIENCE, _WAIT_FOR_QUIET = 0.25, 12
# The second side must fit with this much to spare, since it may need more than the first.
_HEADROOM = 1.3


class CrowdedError(Exception):
    """The two sides cannot be alive at once."""


@dataclass
class Turns:
    """What one pair of processes found."""

    turns: list[Turn]
    calls: int
    reports: Both[Report]


@dataclass
class ProcessPair:
    """A process per side, kept from case to case. Only one of them is ever unfrozen."""

    snapshots: Both[Snapshot]
    # The side that goes first.
    leader: Side
    seed: int = field(default_factory=lambda: 1 + secrets.randbelow(2**31))
    workers: dict[Side, Worker] = field(default_factory=dict)

    @property
    def _order(self) -> tuple[Side, Side]:
        return self.leader, self.leader.other

    def stop(self) -> None:
        while self.workers:
            self.workers.popitem()[1].stop()

    def _ask(self, side: Side, request: Request[Reply]) -> Reply:
        try:
            return self.workers[side].take_turn(request)
        except CaseError as error:
            raise SideError(side, error) from None

    def _finish(self, side: Side, *, check: bool) -> Report:
        return replace(self._ask(side, Finish(check)), packages=self.workers[side].trace.packages())

    def _start(self, job: Job, *, is_first: bool) -> None:
        """The first time one after the other, to see whether both fit; then both at once."""
        for side in self._order:
            if side not in self.workers:
                self.workers[side] = Worker(self.snapshots[side], self.seed)
            self.workers[side].restart_clock()
        if is_first:
            if self._ask(self.leader, Start(job.address)) * _HEADROOM > free_memory():
                raise CrowdedError
            self._ask(self.leader.other, Start(job.address))
            return
        for worker in self.workers.values():
            worker.resume()
            worker.send(Start(job.address))
        for side, worker in self.workers.items():
            try:
                worker.receive(Start(job.address))
            except CaseError as error:
                raise SideError(side, error) from None
            worker.pause()

    def in_turns(self, job: Job, wanted_error: float, *, is_first: bool) -> Turns:
        began = time.monotonic()
        self._start(job, is_first=is_first)
        # A pair that was dear to start is worth measuring for longer.
        patience = max(_MIN_PATIENCE, (time.monotonic() - began) / 2)
        calls = max(self._ask(side, WarmUp(_EFFORT)) for side in self._order)
        turns: list[Turn] = []
        began = time.monotonic()
        while not _is_enough(turns, wanted_error, (time.monotonic() - began) / patience):
            base, head = both(lambda side: self._ask(side, TakeTurn(calls)), self.leader)
            old, new = (max(timing.seconds, sampling.NO_TIME) / calls for timing in (base, head))
            turns.append(Turn(old, new, base.disturbed or head.disturbed))
        return Turns(turns, calls, both(lambda side: self._finish(side, check=is_first)))

    def one_at_a_time(self, job: Job, *, is_first: bool) -> Turns:
        def alone(side: Side) -> tuple[Samples, Report]:
            self.stop()
            self.workers[side] = Worker(self.snapshots[side], self.seed)
            try:
                self._ask(side, Start(job.address))
                return self._ask(side, Measure(sampling.FULL)), self._finish(side, check=is_first)
            finally:
                self.stop()

        (base, base_report), (head, head_report) = both(alone, self.leader)
        turns = [Turn(old, new) for old, new in zip(base.seconds, head.seconds, strict=False)]
        return Turns(turns, head.calls, Both(base_report, head_report))


def _is_enough(turns: list[Turn], wanted_error: float, spent: float) -> bool:
    """`spent` is the time so far, as a share of what a pair usually gets."""
    if len(turns) >= _SLOW_TURNS and median(turn.base for turn in turns) > _SLOW_STEP:
        return True
    if len(turns) < _MIN_TURNS:
        return False
    # One quiet moment is worth more than any number of disturbed turns, so wait for it.
    if sum(not turn.disturbed for turn in turns) < _MIN_TURNS:
        return spent > _WAIT_FOR_QUIET
    return spent > 1 or stopping_rule.of_turns(turns).error <= wanted_error
