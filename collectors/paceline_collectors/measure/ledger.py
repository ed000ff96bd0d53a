"""What a machine has measured already."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..backends import can_adopt
from ..project import Project
from ..results.branch import Published, all_runs
from ..results.format import Case, Machine, Setup, Status, series_name
from .jobs import Job


@dataclass
class _Attempts:
    """Of one series at one commit. The sets hold fingerprints of the workload's code."""

    status: Status
    tried: set[str] = field(default_factory=set)
    inapplicable: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self) -> None:
        self._commits: dict[str, dict[str, _Attempts]] = defaultdict(dict)
        self._adopted: dict[tuple[str, str], _Attempts] = {}

    def record(self, commit: str, cases: Iterable[tuple[Case, Setup]]) -> None:
        for case, setup in cases:
            known = self._commits[commit].setdefault(
                series_name(case, setup), _Attempts(case.status)
            )
            if can_adopt(setup.device):  # its job may name no device
                self._adopted[commit, series_name(case, replace(setup, device=""))] = known
            known.tried.add(setup.code)
            if known.status != "ok":
                known.status = case.status
            if case.inapplicable:
                known.inapplicable.add(setup.code)

    @property
    def commits(self) -> set[str]:
        return {commit for commit, series in self._commits.items() if series}

    @property
    def working(self) -> set[str]:
        """The commits that gave a value."""
        return {commit for commit in self._commits if "ok" in self.statuses(commit).values()}

    def statuses(self, commit: str) -> dict[str, Status]:
        return {name: known.status for name, known in self._commits[commit].items()}

    def _of(self, commit: str, job: Job) -> list[_Attempts]:
        series = self._commits[commit]
        names = [name for name in series if job.covers(name)] if job.is_command else []
        found = [*map(series.get, (*names, job.series)), self._adopted.get((commit, job.series))]
        return [attempts for attempts in found if attempts]

    def has_measured(self, job: Job) -> bool:
        return any(self._of(commit, job) for commit in self.commits)

    def untried(self, commit: str, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if not self._of(commit, job)]

    def missing(self, commit: str, jobs: list[Job]) -> list[Job]:
        """Those that failed are tried again, as are those that lacked a device."""
        return [
            job
            for job in jobs
            if not any(
                a.status == "ok" or job.setup.code in a.inapplicable for a in self._of(commit, job)
            )
        ]

    def newest(self, line: list[str]) -> set[str]:
        """The commits at which some series last gave a value."""
        found = {name: c for c in line for name, known in self.statuses(c).items() if known == "ok"}
        return set(found.values())

    def bridges(self, line: list[str], planned: dict[str, list[Job]]) -> dict[str, list[Job]]:
        """By commit: the planned jobs whose workload was edited since they last gave a value
        there. Measuring them again there tells the edit's effect from the commits'."""
        commits = self.commits
        newest_first = [commit for commit in reversed(line) if commit in commits]
        jobs = {job.series: job for some in planned.values() for job in some}
        found = defaultdict(list)
        for job in [job for job in jobs.values() if job.case.status == "ok"]:
            for commit in newest_first:
                attempts = self._of(commit, job)
                if any(attempt.status == "ok" for attempt in attempts):
                    is_tried = any(job.setup.code in attempt.tried for attempt in attempts)
                    if not is_tried and job not in planned.get(commit, ()):
                        found[commit].append(job)
                    break
        return found


def read(project: Project, published: Published | None) -> dict[Machine, Ledger]:
    """Of each machine's clean runs, the cases that are this shard's."""
    ledgers: dict[Machine, Ledger] = defaultdict(Ledger)
    for run in all_runs(project.results, published):
        if not run.dirty and run.source == "paceline":
            entries = ((case, run.setup_of(case)) for case in run.cases)
            ledgers[run.machine].record(run.commit, (e for e in entries if project.has(*e)))
    return ledgers
