"""Finds the cases of a comparison, and which of them share a process."""

import itertools
from collections import defaultdict

from ..builds.snapshot import Snapshot
from ..errors import InputError
from ..measure import discovery
from ..measure.channel import CaseError, OutOfTimeError
from ..measure.jobs import Job
from ..measure.sides import Both, Side, both
from ..results.format import Case, Setup
from ..system.threads import concurrently
from .batches import Group
from .evidence import Evidence
from .terms import Terms

# A process takes no more cases than this, or the last would wait long for its other side.
_CASES_PER_PROCESS = 16


def _matched(base: dict[str, Job], head: dict[str, Job]) -> dict[str, Job]:
    """Base's cases, each under the name of the case that an edit has made of it."""
    new = [job for name, job in head.items() if name not in base]
    found = {}
    for name, job in base.items():
        alike = (other for other in new if name not in head and other.kind == job.kind)
        if successor := next(alike, None):
            new.remove(successor)
        found[successor.series if successor else name] = job
    return found


def _across_settings(
    jobs: Both[dict[str, Job]], snapshots: Both[Snapshot], terms: Terms
) -> Both[dict[str, Job]]:
    """Base's cases go under the names of head's that differ from them only in the settings."""

    runtimes = defaultdict(set)
    for side in Side:
        for job in jobs[side].values():
            runtimes[side, job.source, job.case.name].add(job.setup.runtime)

    def rest(job: Job) -> object:
        # A workload may take one runtime on the CPU, and another on a GPU.
        old, new = (runtimes[side, job.source, job.case.name] for side in Side)
        free = terms.settings | (
            {"runtime"} if "device" in terms.settings and not old & new else set()
        )
        setup = (getattr(job.setup, key) for key in ("device", "runtime") if key not in free)
        params = {key: value for key, value in job.case.params.items() if key not in terms.settings}
        return job.source, job.case.name, *setup, *sorted(params.items())

    def keyed(side: Side) -> dict[object, Job]:
        found: dict[object, Job] = {}
        for job in jobs[side].values():
            if (other := found.setdefault(rest(job), job)) is not job:
                raise InputError(
                    f"the side {snapshots[side].revision} could mean {other.series} or "
                    f"{job.series}; give it a value for each setting that another side has"
                )
        return found

    base, head = both(keyed)
    is_everywhere = any(key == "threads" or key.startswith("env:") for key in terms.settings)
    if terms.has_only_settings and not is_everywhere:  # a workload may have none of the parameters
        for key in [
            k for k in base.keys() & head.keys() if base[k] == head[k] and not head[k].is_stand_in
        ]:
            del base[key], head[key]
        if not head:
            raise InputError("the sides' settings come to the same for every workload")
    is_whole = not any(job.is_stand_in for side in jobs for job in side.values())
    if terms.has_only_settings and is_whole and not base.keys() & head.keys():
        raise InputError("no case runs with both sides' settings; `paceline list` shows the cases")
    named = {head.get(key, job).series: job for key, job in base.items()}
    return Both(named, {job.series: job for job in head.values()})


def cases_of(snapshots: Both[Snapshot], terms: Terms, deadline: float) -> list[Evidence]:
    """A command is one case until it has run, and so is a file that is not read in time."""
    old, new = concurrently(lambda each: discovery.discover(each, deadline), list(snapshots))
    if any(isinstance(each.exception(), OutOfTimeError) for each in (old, new)):
        project = snapshots.head.project
        jobs = (Job(name, Case(name), Setup()) for name in (*project.sources, *project.commands))
        return [Evidence(Both(job, job), terms) for job in jobs]
    head = {job.series: job for job in new.result()}
    try:
        base = {job.series: job for job in old.result()}
    except InputError:  # what was selected is new
        if terms.has_only_settings:
            raise
        base = {}
    if snapshots.head.revision.has_own_workloads:
        base = _matched(base, head)
    elif terms.settings:
        base, head = _across_settings(Both(base, head), snapshots, terms)
    sides, cases = Both(base, head), []
    unloaded = sides.map(lambda jobs: {j.source: j for j in jobs.values() if j.is_stand_in})
    loaded = {job.source for jobs in sides for job in jobs.values() if not job.is_stand_in}
    for name, job in (base | head).items():
        is_wanted = (
            terms.only is None
            or job.is_stand_in
            or name in terms.only
            or any(map(job.covers, terms.only))
        )
        if (job.is_stand_in and job.source in loaded) or not is_wanted:
            continue
        cases.append(evidence := Evidence(Both(base.get(name, job), job), terms))
        for side in () if job.is_command else Side:
            if job.source in unloaded[side]:
                evidence.fail(side, CaseError(unloaded[side][job.source].case.reason))
            elif name not in sides[side]:
                evidence.leave_out(side)
    return cases


def groups_of(cases: list[Evidence]) -> list[Group]:
    """In their order. What gives its own values has a process to itself."""
    groups = []
    for _, shared in itertools.groupby(cases, lambda e: e.job.process_key if e.job.is_timed else e):
        some = list(shared)
        starts = range(0, len(some), _CASES_PER_PROCESS)
        groups += [Group(some[start : start + _CASES_PER_PROCESS]) for start in starts]
    return groups
