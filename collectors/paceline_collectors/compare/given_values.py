"""Compares what gives its own values: commands, and asv's `track_` and `peakmem_`. Their processes
cannot take turns, so they alternate."""

from collections.abc import Callable

from msgspec.structs import replace

from ..builds.snapshot import Snapshot
from ..measure.channel import CaseError
from ..measure.jobs import Job
from ..measure.sides import Both, Side, SideError, both
from .evidence import Evidence


def _cases_of(snapshot: Snapshot, job: Job, side: Side, deadline: float) -> dict[str, Job]:
    from ..measure.values import run_once  # the importers are slow to load

    try:
        cases, setup = run_once(snapshot, job, deadline)
    except CaseError as error:
        raise SideError(side, error) from None
    jobs = (replace(job, case=case, setup=setup) for case in cases)
    return {each.series: each for each in jobs}


def take_value(
    snapshots: Both[Snapshot], evidence: Evidence, leader: Side, deadline: float
) -> None:
    def case_of(side: Side) -> Job:
        job = evidence.jobs[side]
        return _cases_of(snapshots[side], job, side, deadline)[job.series]

    try:
        evidence.add_cases(both(case_of, leader))
    except SideError as failure:
        evidence.fail(failure.side, failure.error)


def run_command(
    snapshots: Both[Snapshot],
    cases: list[Evidence],
    leader: Side,
    deadline: float,
    new: Callable[[Job], Evidence | None],
) -> None:
    """`cases` holds one that stands for the command, until its own replace that."""
    first = cases[0]
    try:
        found = both(lambda side: _cases_of(snapshots[side], first.job, side, deadline), leader)
    except SideError as failure:
        for evidence in cases:
            evidence.fail(failure.side, failure.error)
        return
    if not any(evidence.pairs or evidence.is_broken for evidence in cases):
        entries = (found.base | found.head).values()
        bare = (
            replace(e, case=replace(e.case, samples=[], status="ok", reason="")) for e in entries
        )
        cases[:] = filter(None, map(new, bare))
    for evidence in [each for each in cases if each.is_open]:
        evidence.add_cases(Both(*(side.get(evidence.job.series) for side in found)))
