"""Measures two commits against each other until each case's answer is known."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from ..builds.snapshot import Snapshot
from ..errors import InputError
from ..measure import discovery
from ..measure.jobs import Job, unloadable
from ..measure.worker_client import CaseError, SkippedError
from ..project import Project, Revision
from ..results.format import Pair, Paired, Run
from . import profiling, stopping_rule
from .evidence import Evidence
from .process_pair import CrowdedError, ProcessPair
from .sides import Both, Side, SideError
from .snapshots import built_alike

# Seconds: about as long as anyone waits for a pull request's check.
DEFAULT_BUDGET = 300.0
# Pairs that every case gets, whatever the budget; fewer say next to nothing.
_LEAST_PAIRS = 3
# Changed cases that are profiled. The rest mostly have the same cause.
_PROFILED = 5

# Told what is being measured, and the share of cases that are decided.
Progress = Callable[[str, float], None]


def compare(
    project: Project,
    base: Revision,
    head: Revision,
    progress: Progress,
    budget: float = DEFAULT_BUDGET,
    *,
    only: set[str] | None = None,
    profile: bool = True,
) -> Run:
    """`only` narrows it to some series. The run is not saved."""
    run = project.new_run(head)
    with ExitStack() as stack:
        try:
            snapshots = stack.enter_context(
                built_alike(project, Both(replace(base, is_past=True), head))
            )
        except SideError as failure:
            cases = [
                Evidence(unloadable(name, "")) for name in (*project.sources, *project.commands)
            ]
            for evidence in cases:
                evidence.sides[failure.side.other].end(SkippedError(""))
                evidence.fail(failure.side, failure.error)
            run.paired = Paired(base.commit, [evidence.pair(run) for evidence in cases])
            return run
        schedule = _Schedule(snapshots, progress, only)
        schedule.measure(time.monotonic() + budget)
        pairs = [evidence.pair(run) for evidence in schedule.cases]
        if profile:
            schedule.explain(pairs)
    run.paired = Paired(base.commit, pairs)
    return run


class _Schedule:
    def __init__(
        self, snapshots: Both[Snapshot], progress: Progress, only: set[str] | None
    ) -> None:
        self._snapshots, self._progress, self._only = snapshots, progress, only
        self.cases: list[Evidence] = []
        self._commands: list[Job] = []
        self._plan()

    def _is_wanted(self, job: Job) -> bool:
        return self._only is None or job.is_stand_in or any(map(job.covers, self._only))

    def _plan(self) -> None:
        with ThreadPoolExecutor() as pool:
            found = self._snapshots.map(lambda snapshot: pool.submit(discovery.discover, snapshot))
        try:
            base = {job.series: job for job in found.base.result()}
        except InputError:  # what was selected is new
            base = {}
        head = {job.series: job for job in found.head.result()}
        unloaded = Both(base, head).map(
            lambda jobs: {j.source: j for j in jobs.values() if j.is_stand_in}
        )
        for name, job in (base | head).items():
            if not self._is_wanted(job) or (
                job.is_stand_in and not all(job.source in u for u in unloaded)
            ):
                continue
            if job.is_command:
                self._commands.append(job)
                continue
            self.cases.append(evidence := Evidence(job))
            for side, jobs in zip(Side, (base, head), strict=True):
                if job.source in unloaded[side]:
                    evidence.fail(side, CaseError(unloaded[side][job.source].case.reason))
                elif name not in jobs:
                    evidence.leave_out(side)

    def measure(self, deadline: float) -> None:
        for number in itertools.count():
            leader = Side.HEAD if number % 2 else Side.BASE
            for job in list(self._commands):
                self._run_command(job, leader)
            pending = [c for c in self.cases if c.is_open and not c.job.is_command]
            for _, group in itertools.groupby(pending, lambda evidence: evidence.job.process_key):
                self._run_group(list(group), leader)
            final = number + 1 >= _LEAST_PAIRS and time.monotonic() > deadline
            count = sum(not evidence.is_broken for evidence in self.cases)
            for evidence in self.cases:
                if evidence.is_open:
                    evidence.decision = stopping_rule.decide(evidence.estimates, count, final=final)
            if not any(evidence.is_open for evidence in self.cases):
                return

    def _tell(self, job: Job) -> None:
        decided = sum(not evidence.is_open for evidence in self.cases)
        self._progress(job.series, decided / max(1, len(self.cases)))

    def _run_group(self, cases: list[Evidence], leader: Side) -> None:
        processes = ProcessPair(self._snapshots, leader)
        try:
            for evidence in cases:
                self._tell(evidence.job)
                self._run_case(evidence, processes)
        finally:
            processes.stop()

    def _run_case(self, evidence: Evidence, processes: ProcessPair) -> None:
        job, is_first = evidence.job, not evidence.estimates
        try:
            if evidence.together:
                wanted = stopping_rule.wanted_error(evidence.estimates)
                found = processes.in_turns(job, wanted, is_first=is_first)
            else:
                found = processes.one_at_a_time(job, is_first=is_first)
        except (SideError, CrowdedError) as error:
            processes.stop()
            # The other side may have held the memory, a port or a lock: try once without it.
            is_hopeless = isinstance(error, SideError) and (
                not evidence.together or isinstance(error.error, SkippedError)
            )
            if isinstance(error, SideError) and is_hopeless:
                evidence.fail(error.side, error.error)
            else:
                evidence.together = False
                self._run_case(evidence, processes)
        else:
            evidence.add_turns(found, self._snapshots)

    def _run_command(self, job: Job, leader: Side) -> None:
        """A command's processes cannot take turns, so they alternate."""
        from ..measure.command_workload import run_once  # the importers are slow to load

        own = {
            c.job.series: c for c in self.cases if c.job.is_command and c.job.source == job.source
        }
        if own and not any(evidence.is_open for evidence in own.values()):
            self._commands.remove(job)
            return
        self._tell(job)
        found = {}
        for side in (leader, leader.other):
            try:
                cases, setup = run_once(self._snapshots[side], job.source)
            except CaseError as error:
                if not own:
                    self.cases.append(own.setdefault(job.series, Evidence(job)))
                for evidence in own.values():
                    evidence.fail(side, error)
                return
            found[side] = {
                (j := msgspec.structs.replace(job, case=case, setup=setup)).series: j
                for case in cases
            }
        for name, entry in (found[Side.BASE] | found[Side.HEAD]).items() if not own else ():
            if self._only is None or name in self._only:
                bare = msgspec.structs.replace(entry.case, samples=[], status="ok", reason="")
                own[name] = Evidence(msgspec.structs.replace(entry, case=bare))
                self.cases.append(own[name])
        for name, evidence in own.items():
            if evidence.is_open:
                base, head = (
                    found[side][name].case if name in found[side] else None for side in Side
                )
                evidence.add_cases(Both(base, head))
                for side in [side for side in Side if name in found[side]]:
                    evidence.sides[side].setup = found[side][name].setup

    def explain(self, pairs: list[Pair]) -> None:
        changed = [
            (pair, evidence)
            for pair, evidence in zip(pairs, self.cases, strict=True)
            if evidence.decision
            and evidence.decision.verdict in ("regression", "improvement")
            and not evidence.job.is_command
        ]
        changed.sort(key=lambda item: -(item[0].ratio or 1))
        for pair, evidence in changed[:_PROFILED]:
            self._progress(f"profiling {evidence.job.series}", 1)
            value = pair.base.value() or 0
            before = pair.base.work / value if pair.base.work else value
            libraries = {name for side in evidence.sides for name in side.setup.environment}
            seconds = Both(before, before * (pair.ratio or 2))
            pair.profile = profiling.explain(
                self._snapshots, evidence.job, libraries, seconds, evidence.together
            )
