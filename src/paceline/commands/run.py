"""`paceline run`"""

import importlib.util

from paceline.messages import Bar, progress, say
from paceline.workspace import find_workspace
from paceline_collectors.builds import cache
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.measure import ledger, per_commit
from paceline_collectors.measure.jobs import Job
from paceline_collectors.measure.ledger import Ledger
from paceline_collectors.measure.per_case import plan_of
from paceline_collectors.project import Project, Revision
from paceline_collectors.results.branch import Published
from paceline_collectors.results.format import Case, Setup, commit_label
from paceline_collectors.system.machine import this_machine
from paceline_reporter.output.terminal import show_cases

Measured = list[tuple[str, Case, Setup]]


def main(
    workloads: tuple[str, ...],
    commits: str | None,
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    shard: str | None,
    cluster: str | None,
) -> ExitCode:
    workspace = find_workspace()
    project = workspace.project(workloads, devices, quick=quick, label=machine, shard=shard)
    revisions = _revisions(project, commits)
    if not revisions:
        raise InputError(f"{commits} holds no commit; write the older one first, as OLD..NEW")
    with progress() as bar:
        bar("preparing")
        if cluster:
            measured = _on_cluster(project, workspace.published(), revisions, cluster, bar)
        else:
            done = ledger.read(project, workspace.published())[this_machine(project.label)]
            measured = _measure(project, revisions, bar, done, resume=".." in (commits or ""))
    cache.keep_bounded(project.cache)
    if not measured:
        say(
            "Everything is measured already." if not shard else "This shard has nothing to measure."
        )
        return ExitCode.FINE
    show_cases(measured)
    failed = per_commit.has_failed([(case, setup) for _, case, setup in measured])
    return ExitCode.FAILED if failed else ExitCode.FINE


def _revisions(project: Project, commits: str | None) -> list[Revision]:
    if commits is None:
        return [project.working_tree()]
    git = Git(project.repository)
    if ".." in commits:
        git.deepen()
    listed = git.first_parents(commits) if ".." in commits else [git.resolve(commits)]
    return project.revisions(listed)


def _measure(
    project: Project, revisions: list[Revision], bar: Bar, done: Ledger, *, resume: bool
) -> Measured:
    jobs = per_commit.plan_jobs(project, revisions)
    planned = {r.commit: done.missing(r.commit, jobs) if resume else jobs for r in revisions}
    measured: Measured = []
    started, total = 0, len(revisions) * len(jobs) * plan_of(project).processes

    def advance(job: Job) -> None:
        nonlocal started
        bar(job.series, started / total)
        started += 1

    if done.commits and not revisions[-1].dirty:
        line = per_commit.line_around(project, revisions[-1].commit)
        per_commit.bridge_edits(project, done, line, planned, say, lambda job: bar(job.series))
    for number, revision in enumerate(revisions):
        started = total * number // len(revisions)
        if missing := planned[revision.commit]:
            say(f"Measuring {revision} ({number + 1} of {len(revisions)})")
            earlier = done.statuses(revision.commit) if resume else {}
            cases = per_commit.measure_commit(project, revision, missing, advance, earlier)
            label = commit_label(revision.commit[:8], dirty=revision.dirty)
            measured += [(label, case, setup) for case, setup in cases]
            cache.keep_bounded(project.cache)
    return measured


def _on_cluster(
    project: Project, published: Published, revisions: list[Revision], address: str, bar: Bar
) -> Measured:
    if not importlib.util.find_spec("distributed"):
        raise InputError('--cluster needs Dask: pip install "paceline[cluster]"')
    if revisions[0].dirty:
        raise InputError("a cluster measures commits, not uncommitted edits; add --commits")
    from paceline_collectors.cluster import backfill

    measured: Measured = []
    for number, run in enumerate(backfill.measure(project, published, revisions, address, say), 1):
        say(f"Measured {run.commit[:8]} on {run.machine.hardware()}")
        bar("measuring", number / len(revisions))
        # An older commit that is measured again after an edit may be too old for it.
        if run.commit in {revision.commit for revision in revisions}:
            measured += [(run.commit[:8], case, run.setup_of(case)) for case in run.cases]
    return measured
