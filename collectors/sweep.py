"""Measures one commit after another into the results folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from . import harness, journal, plan, slots, store
from .machine import this_machine
from .plan import Job
from .project import Project, Revision
from .record import Case, Setup, Status, series_name

# How far back from the newest commit to look for one whose workloads load.
_PLANNING_TRIES = 5


def statuses(project: Project) -> dict[str, dict[str, Status]]:
    """By commit and series: how this machine's earlier, clean runs went."""
    journal.recover(project.results)
    machine = this_machine(project.label)
    found: dict[str, dict[str, Status]] = defaultdict(dict)
    for run in store.load(project.results, {}):
        if run.machine == machine and not run.dirty:
            for case in run.cases:
                name = series_name(case, run.setup_of(case))
                if found[run.commit].get(name) != "ok":
                    found[run.commit][name] = case.status
    return found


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
    for revision in revisions[::-1][:_PLANNING_TRIES]:
        try:
            with slots.prepared(project, revision) as build:
                jobs = plan.discover(build)
        except slots.BuildError as error:
            jobs = [
                plan.unloadable(source, str(error))
                for source in (*project.sources, *project.commands)
            ]
        attempts.append(jobs)
        if not any(job.is_stand_in for job in jobs):
            break
    return min(attempts, key=lambda jobs: sum(job.is_stand_in for job in jobs))


def cases_of(
    project: Project, revision: Revision, jobs: list[Job], progress: harness.Progress
) -> Iterator[tuple[Case, Setup]]:
    try:
        with slots.prepared(project, revision) as build:
            if any(job.is_stand_in for job in jobs):  # this commit may load where others did not
                sources = {job.source for job in jobs if job.is_stand_in}
                jobs = [job for job in jobs if not job.is_stand_in]
                jobs += [job for job in plan.discover(build) if job.source in sources]
            yield from harness.measure(build, jobs, progress)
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
