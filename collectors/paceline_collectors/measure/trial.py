"""New processes for some sides, taken through one case after another. It gives raw observations,
and makes no decisions."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import TracebackType
from typing import Self, TypeVar

from ..builds.snapshot import Snapshot
from ..system.machine import usable_cores
from ..system.memory import free_memory
from ..system.threads import concurrently
from ..worker.protocol import (
    Finish,
    Import,
    Loop,
    Looped,
    Pass,
    Profile,
    Profiler,
    Profiles,
    Reply,
    Report,
    Request,
    Start,
    Started,
    Twins,
    WatchUse,
)
from ..worker.sampling import Effort
from . import preloading
from .channel import CaseError
from .jobs import Job
from .observation import Observation, timed_scores
from .sides import Side, SideError
from .worker_client import Worker, new_seed

Result = TypeVar("Result")
Jobs = Mapping[Side, Job]

# The next side must fit with this much to spare, since it may need more than the last.
_HEADROOM = 1.3
# And with this much where it starts unchecked, perhaps with larger cases to follow.
_AMPLE_ROOM = 10


def has_room_for_company(started: Started) -> bool:
    """Whether the other side can work at the same moment."""
    is_alone = not (started.has_children or started.has_card)
    return is_alone and usable_cores() > 1 and started.host_memory * _AMPLE_ROOM < free_memory()


class Trial:
    """Where it has several sides, all but the one at work are frozen, and the first one leads."""

    def __init__(
        self,
        snapshots: Mapping[Side, Snapshot],
        *,
        forked: bool,
        caches: int = 0,
        seed: int = 0,
        deadline: float = math.inf,
        twins: Twins | None = None,
        is_scouting: bool = False,
    ) -> None:
        """A new number for `caches` makes the compilers start cold. With `twins`, its reports say
        whether a case used anything that differs from those. One that `is_scouting` forks even
        before a fresh process has shown what the case imports."""
        self.deadline, self._twins, self._is_scouting = deadline, twins, is_scouting
        self._snapshots, self._forked = snapshots, forked
        self._caches, self._seed = caches, seed or new_seed()
        self._workers: dict[Side, Worker] = {}
        self._is_cold: dict[Side, bool] = {}
        # Libraries that a new process has imported on a guess.
        self._guessed: dict[Side, set[str]] = {}
        # The case that is set up.
        self._jobs: Jobs = {}
        self.started: dict[Side, Started] = {}
        # Seconds after which a request counts as failed, if sooner than the config says.
        self.patience = math.inf

    @property
    def sides(self) -> list[Side]:
        return list(self._snapshots)

    @property
    def is_cold(self) -> bool:
        return all(self._is_cold.values())

    def process_id(self, side: Side) -> int:
        return self._workers[side].process_id

    def stop(self) -> None:
        """The next case, if there is one, gets new processes."""
        workers, self._workers, self._jobs = list(self._workers.values()), {}, {}
        self._guessed.clear()
        for worker in workers:  # one's tear-down may wait for the other's server
            worker.resume()
        concurrently(Worker.stop, workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()

    def start_early(self, source: str) -> None:
        """Its fresh processes import what that file seems to, while its cases are being listed."""
        for side, snapshot in self._snapshots.items():
            libraries = preloading.guess_for_file(source, snapshot)
            self._workers[side] = worker = Worker(snapshot, None, self._seed, source)
            self._is_cold[side], self._guessed[side] = True, {*libraries}
            worker.import_meanwhile(libraries)

    def import_ahead(self, jobs: Jobs) -> float:
        """What fresh processes can do beside others, since it touches no port, file or device.
        Returns the seconds that their imports have taken."""
        self._jobs, seconds = jobs, 0.0
        for side, snapshot in self._snapshots.items():
            address = jobs[side].address
            if early := self._workers.get(side):
                early.share_caches_with(preloading.key_of(address), self._caches)
            sure = preloading.for_fresh(address, snapshot)
            guessed = () if self._twins else preloading.guess(address, snapshot)
            self._guessed[side] = {*self._guessed.get(side, ()), *guessed} - {*sure}
            seconds += self.ask(side, Import((*guessed, *sure)))
        self._jobs = {}
        return seconds

    def make_parents(self, jobs: Jobs) -> None:
        """Those that forked trials will need, now that this one's processes have started."""
        for side, snapshot in self._snapshots.items():
            Worker(snapshot, preloading.for_case(jobs[side].address, snapshot)).stop()

    def _worker(self, side: Side) -> Worker:
        if side not in self._workers:
            address = self._jobs[side].address
            sides = ((self._jobs[each].address, own) for each, own in self._snapshots.items())
            known = preloading.for_all(sides) if self._forked else None
            if self._twins or (self._is_scouting and known is None):
                known = preloading.for_look(address, self._snapshots[side])
            self._workers[side] = worker = Worker(
                self._snapshots[side], known, self._seed, preloading.key_of(address), self._caches
            )
            self._is_cold[side] = not worker.has_cached
            if self._twins:
                worker.ask(WatchUse(self._twins))
        return self._workers[side]

    def _with(self, side: Side, action: Callable[[Worker], Result]) -> Result:
        try:
            (worker := self._worker(side)).resume()
            worker.deadline = self.deadline
            result = action(worker)
        except CaseError as error:
            raise SideError(side, error) from None
        if len(self._snapshots) > 1:
            worker.pause()
        return result

    def _at_once(self, action: Callable[[Side], Result]) -> dict[Side, Result]:
        outcomes = concurrently(action, self.sides)
        return {side: outcome.result() for side, outcome in zip(self.sides, outcomes, strict=True)}

    def ask(self, side: Side, request: Request[Reply]) -> Reply:
        return self._with(side, lambda worker: worker.ask(request, self.patience))

    def in_turn(self, request: Request[Reply]) -> dict[Side, Reply]:
        return {side: self.ask(side, request) for side in self._snapshots}

    def start(
        self,
        jobs: Jobs,
        *,
        at_once: bool = False,
        with_scores: bool = False,
        trace_onnx: bool = False,
        without_reset: bool | None = False,
    ) -> None:
        """One after the other shows whether all fit, and times each side's set-up alone."""
        self._jobs, self.started = jobs, {}

        def start(side: Side) -> Started:
            request = Start(
                jobs[side].address, with_scores, trace_onnx, without_reset=without_reset
            )
            if guessed := self._guessed.pop(side, None):
                with suppress(SideError):
                    return self._with(side, lambda w: w.start(request, self.patience, guessed))
                preloading.distrust(request.address, self._snapshots[side])
                self._workers.pop(side).stop()
            return self._with(side, lambda worker: worker.start(request, self.patience))

        if at_once:
            self.started = self._at_once(start)
            return
        for side in self._snapshots:
            if any(each.host_memory * _HEADROOM > free_memory() for each in self.started.values()):
                raise SideError(side, CaseError("it does not fit beside the other side"))
            self.started[side] = start(side)

    def loop(self, side: Side, effort: Effort) -> Looped:
        def loop(worker: Worker) -> Looped:
            looped = worker.ask(Loop(effort), self.patience)
            if looped.conduct.has_children:
                worker.find_children()
            return looped

        return self._with(side, loop)

    def finish(
        self, *, check: bool, keep: bool, settled: frozenset[str] = frozenset()
    ) -> dict[Side, Report]:
        """Tears the case down, unless it is kept to be profiled."""

        def finish(side: Side) -> Report:
            request = Finish(check, timed_scores(self.started[side]), keep, settled)
            return self._with(side, lambda worker: worker.finish(request))

        reports = {side: finish(side) for side in self._snapshots}
        if any(report.is_spent for report in reports.values()):
            self._jobs = {}
            # A server of this case would answer the next one, and count in its memory.
            if any(report.has_leftovers for report in reports.values()):
                self.stop()
        return reports

    def observe(self, effort: Effort, *, check: bool, keep: bool = False) -> Observation:
        """A plain loop, in a trial of one side that has started."""
        (side,) = self._snapshots
        looped, is_fresh = self.loop(side, effort), self._workers[side].is_fresh
        report = self.finish(check=check, keep=keep)[side]
        return Observation(
            self.started[side],
            looped,
            looped.samples,
            looped.calls,
            looped.tail,
            report,
            self.is_cold and self.started[side].spares_reset is None,
            is_plain=is_fresh,
        )

    def prepare_profile(
        self, jobs: Jobs, profiler: Profiler, *, without_reset: bool = False
    ) -> None:
        """Once a profiler has run, every launch is slower: the trial then times nothing more."""
        self.patience, trace_onnx = math.inf, profiler is Profiler.ONNX_RUNTIME
        if trace_onnx or any(self._jobs.get(side) is not jobs[side] for side in self._snapshots):
            self.start(jobs, at_once=True, trace_onnx=trace_onnx, without_reset=without_reset)

        def prepare(side: Side) -> None:
            self.ask(side, Profile(profiler, steps=0))
            self.ask(side, Profiles())

        if profiler in (Profiler.TORCH, Profiler.JAX, Profiler.CUPTI):  # their start needs no quiet
            self._at_once(prepare)

    def profile(self, requests: list[Profile]) -> dict[Side, list[Pass] | None]:
        """After `prepare_profile`."""
        for request in requests:
            self.in_turn(request)
        return self.in_turn(Profiles())
