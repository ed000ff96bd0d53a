"""Measures one commit after another into the results folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ..builds import slots
from ..project import Project, Revision
from ..results import journal
from ..results.branch import Branch, all_runs
from ..results.format import Case, Machine, Run, Setup, Status, series_name
from ..system.machine import this_machine
from . import discovery, per_case
from .jobs import Job, unloadable

# How far back from the newest commit to look for one whose workloads load.
PLANNING_TRIES = 5


def own_cases(project: Project, run: Run) -> dict[str, Status]:
    """By series: how it went, for the cases of a run that are this shard's."""
    entries = ((case, run.setup_of(case)) for case in run.cases)
    return {series_name(*entry): entry[0].status for entry in entries if project.has(*entry)}


def statuses(
    project: Project, branch: Branch | None, machine: Machine | None = None
) -> dict[str, dict[str, Status]]:
    """By commit and series: how the clean runs of a machine, by default this one, went."""
    machine = machine or this_machine(project.label)
    found: dict[str, dict[str, Status]] = defaultdict(dict)
    for run in all_runs(project.results, branch, {}):
        if run.machine == machine and not run.dirty and run.source == "paceline":
            known = found[run.commit]
            known |= {
                name: status
                for name, status in own_cases(project, run).items()
                if known.get(name) != "ok"
            }
    return found


def has_failed(cases: list[tuple[Case, Setup]]) -> bool:
    """A case failed or gave a wrong output, or a device that was asked for measured nothing."""
    working = {setup.device for case, setup in cases if case.status == "ok"}
    return any(
        case.status == "failed"
        or case.is_wrong
        or (case.status == "skipped" and setup.device not in working)
        for case, setup in cases
    )


def missing(jobs: list[Job], done: dict[str, Status]) -> list[Job]:
    measured = {series for series, status in done.items() if status == "ok"}
    return [
        job
        for job in jobs
        if not (any(map(job.covers, measured)) if job.is_command else job.series in measured)
    ]


def plan_jobs(project: Project, revisions: list[Revision]) -> list[Job]:
    """The cases for all of `revisions`, as the newest one that loads declares them."""
    attempts = []
    for revision in revisions[::-1][:PLANNING_TRIES]:
        try:
            with slots.prepared(project, revision) as build:
                jobs = discovery.discover(build)
        except slots.BuildError as error:
            jobs = [
                unloadable(source, str(error)) for source in (*project.sources, *project.commands)
            ]
        attempts.append(jobs)
        if not any(job.is_stand_in for job in jobs):
            break
    return min(attempts, key=lambda jobs: sum(job.is_stand_in for job in jobs))


def cases_of(
    project: Project, revision: Revision, jobs: list[Job], progress: per_case.Progress
) -> Iterator[tuple[Case, Setup]]:
    try:
        with slots.prepared(project, revision) as build:
            if any(job.is_stand_in for job in jobs):  # this commit may load where others did not
                sources = {job.source for job in jobs if job.is_stand_in}
                jobs = [job for job in jobs if not job.is_stand_in]
                jobs += [job for job in discovery.discover(build) if job.source in sources]
            yield from per_case.measure(build, jobs, progress)
    except slots.BuildError as error:
        yield from ((job.ended(error), job.setup) for job in jobs)


def measure_commit(
    project: Project,
    revision: Revision,
    jobs: list[Job],
    progress: Callable[[Job], None],
    earlier: dict[str, Status] | None = None,
) -> list[tuple[Case, Setup]]:
    """Measure and save. A failure that `earlier` already holds is not stored again."""
    finished = {}
    with journal.Journal(project.results, project.new_run(revision)) as log:
        for case, setup in cases_of(project, revision, jobs, progress):
            name = series_name(case, setup)
            repeated = case.status != "ok" and (earlier or {}).get(name) == case.status
            if not repeated or name in finished:
                log.add(case, setup)
            finished[name] = case, setup
    return list(finished.values())
