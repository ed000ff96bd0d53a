"""Measures two commits against each other until each case's answer is known."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import msgspec

from . import plan, profiling, sequential, slots
from .client import CaseError, SkippedError
from .contest import Contest
from .errors import InputError
from .plan import Job
from .project import Project, Revision
from .record import Pair, Paired, Run
from .slots import Build
from .turns import CrowdedError, ProcessPair, SideError

DEFAULT_BUDGET = 300.0
# Pairs that every case gets, whatever the budget; fewer say next to nothing.
_LEAST_PAIRS = 3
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
        builds = []
        for side, revision in enumerate((base, head)):
            try:
                builds.append(stack.enter_context(slots.prepared(project, revision)))
            except slots.BuildError as error:
                contests = [
                    Contest(plan.unloadable(name, ""))
                    for name in (*project.sources, *project.commands)
                ]
                for contest in contests:
                    contest.sides[1 - side].end(SkippedError(""))
                    contest.fail(side, error)
                run.paired = Paired(base.commit, [contest.pair(run) for contest in contests])
                return run
        referee = _Referee((builds[0], builds[1]), progress, only)
        referee.measure(time.monotonic() + budget)
        pairs = [contest.pair(run) for contest in referee.contests]
        if profile:
            referee.explain(pairs)
    run.paired = Paired(base.commit, pairs)
    return run


class _Referee:
    def __init__(
        self, builds: tuple[Build, Build], progress: Progress, only: set[str] | None
    ) -> None:
        self._builds, self._progress, self._only = builds, progress, only
        self.contests: list[Contest] = []
        self._commands: list[Job] = []
        self._plan()

    def _is_wanted(self, job: Job) -> bool:
        return self._only is None or job.is_stand_in or any(map(job.covers, self._only))

    def _plan(self) -> None:
        with ThreadPoolExecutor() as pool:
            found = [pool.submit(plan.discover, build) for build in self._builds]
        try:
            base = {job.series: job for job in found[0].result()}
        except InputError:  # what was selected is new
            base = {}
        head = {job.series: job for job in found[1].result()}
        unloaded = [{j.source: j for j in jobs.values() if j.is_stand_in} for jobs in (base, head)]
        for name, job in (base | head).items():
            if not self._is_wanted(job) or (
                job.is_stand_in and not all(job.source in u for u in unloaded)
            ):
                continue
            if job.is_command:
                self._commands.append(job)
                continue
            self.contests.append(contest := Contest(job))
            for side, jobs in enumerate((base, head)):
                if job.source in unloaded[side]:
                    contest.fail(side, CaseError(unloaded[side][job.source].case.reason))
                elif name not in jobs:
                    contest.leave_out(side)

    def measure(self, deadline: float) -> None:
        for number in itertools.count():
            for job in list(self._commands):
                self._run_command(job, number % 2)
            pending = [c for c in self.contests if c.is_open and not c.job.is_command]
            for _, group in itertools.groupby(pending, lambda contest: contest.job.process_key):
                self._run_group(list(group), number % 2)
            final = number + 1 >= _LEAST_PAIRS and time.monotonic() > deadline
            cases = sum(not contest.is_broken for contest in self.contests)
            for contest in self.contests:
                if contest.is_open:
                    contest.decision = sequential.decide(contest.estimates, cases, final=final)
            if not any(contest.is_open for contest in self.contests):
                return

    def _tell(self, job: Job) -> None:
        decided = sum(not contest.is_open for contest in self.contests)
        self._progress(job.series, decided / max(1, len(self.contests)))

    def _run_group(self, contests: list[Contest], leader: int) -> None:
        processes = ProcessPair(self._builds, leader)
        try:
            for contest in contests:
                self._tell(contest.job)
                self._run_case(contest, processes)
        finally:
            processes.stop()

    def _run_case(self, contest: Contest, processes: ProcessPair) -> None:
        job, is_first = contest.job, not contest.estimates
        try:
            if contest.together:
                wanted = sequential.wanted_error(contest.estimates)
                found = processes.in_turns(job, wanted, is_first=is_first)
            else:
                found = processes.one_at_a_time(job, is_first=is_first)
        except (SideError, CrowdedError) as error:
            processes.stop()
            # The other side may have held the memory, a port or a lock: try once without it.
            is_hopeless = isinstance(error, SideError) and (
                not contest.together or isinstance(error.error, SkippedError)
            )
            if isinstance(error, SideError) and is_hopeless:
                contest.fail(error.side, error.error)
            else:
                contest.together = False
                self._run_case(contest, processes)
        else:
            contest.add_round(found, self._builds)

    def _run_command(self, job: Job, leader: int) -> None:
        """A command's processes cannot take turns, so they alternate."""
        from .command_workload import run_once  # the importers are slow to load

        own = {
            c.job.series: c
            for c in self.contests
            if c.job.is_command and c.job.source == job.source
        }
        if own and not any(contest.is_open for contest in own.values()):
            self._commands.remove(job)
            return
        self._tell(job)
        found = {}
        for side in (leader, 1 - leader):
            try:
                cases = run_once(self._builds[side], job.source)
            except CaseError as error:
                if not own:
                    self.contests.append(own.setdefault(job.series, Contest(job)))
                for contest in own.values():
                    contest.fail(side, error)
                return
            found[side] = {
                (j := msgspec.structs.replace(job, case=case)).series: j for case in cases
            }
        for name, entry in (found[0] | found[1]).items() if not own else ():
            if self._only is None or name in self._only:
                bare = msgspec.structs.replace(entry.case, samples=[], status="ok", reason="")
                own[name] = Contest(msgspec.structs.replace(entry, case=bare))
                self.contests.append(own[name])
        for name, contest in own.items():
            if contest.is_open:
                contest.add_cases(
                    *(found[side][name].case if name in found[side] else None for side in (0, 1))
                )

    def explain(self, pairs: list[Pair]) -> None:
        changed = [
            (pair, contest)
            for pair, contest in zip(pairs, self.contests, strict=True)
            if contest.decision
            and contest.decision.verdict in ("regression", "improvement")
            and not contest.job.is_command
        ]
        changed.sort(key=lambda item: -(item[0].ratio or 1))
        for pair, contest in changed[:_PROFILED]:
            self._progress(f"profiling {contest.job.series}", 1)
            before = median(map(median, pair.base.samples))
            libraries = {name for side in contest.sides for name in side.setup.environment}
            seconds = before, before * (pair.ratio or 2)
            pair.profile = profiling.explain(
                self._builds, contest.job, libraries, seconds, contest.together
            )
