"""Finds the cases that a run should measure."""

import math
from collections.abc import Collection, Iterable
from functools import partial
from itertools import chain

from ..builds.snapshot import Snapshot
from ..errors import InputError
from ..patterns import matches
from ..project import BUILT_INS, SETUP_KEYS
from ..results.format import Case, Setup
from ..results.privacy import UNAVAILABLE
from ..system.threads import concurrently
from ..worker.protocol import EVERY_WORKLOAD, Device, ListCases, Probe
from ..worker.startup.imports import Imports
from . import preloading
from .channel import CaseError, InapplicableError
from .jobs import Job, unloadable
from .worker_client import Worker

# A runtime and a device.
Target = tuple[str, str]


def probe(snapshot: Snapshot, targets: Collection[Target]) -> dict[Target, Device]:
    # torch is slow to load, so its devices share a process; other drivers get their own.
    alone = [[each] for each in targets if each[0] == "onnxruntime"]
    shared = [each for each in targets if [each] not in alone]
    asked = concurrently(partial(_probe_in_turn, snapshot), [shared, *alone])
    answers = dict(chain.from_iterable(each.result() for each in asked))
    return {each: answers[each] for each in targets}


def _probe_in_turn(snapshot: Snapshot, targets: list[Target]) -> list[tuple[Target, Device]]:
    """A driver that fails takes its process with it, and the rest get a new one."""
    answers = list[tuple[Target, Device]]()
    while left := targets[len(answers) :]:
        with Worker(snapshot, Imports(() if left[0][0] == "onnxruntime" else ("torch",))) as worker:
            for target in left:
                try:
                    answers.append((target, worker.ask(Probe(*target))))
                except CaseError as error:
                    answers.append((target, Device(problem=f"its driver failed\n{error}")))
                    break
    return answers


def discover(snapshot: Snapshot, deadline: float = math.inf) -> list[Job]:
    project, codes = snapshot.project, snapshot.working.workloads.fingerprints
    jobs: list[Job] = []
    unmatched = project.params.keys() - {*BUILT_INS, EVERY_WORKLOAD}
    for source in project.sources:
        try:
            with Worker(snapshot, preloading.for_listing(source, snapshot)) as worker:
                worker.deadline = deadline
                found = worker.ask(ListCases(source, project.devices))
        except InapplicableError:
            unmatched.clear()
        except CaseError as error:
            jobs.append(unloadable(source, str(error)))
            unmatched.clear()
        else:
            jobs += _selected([Job.of(c, codes[source]) for c in found.cases], project.selection)
            preloading.learn_listing(source, snapshot, found)
            unmatched -= set(found.workloads)
    if unmatched and not snapshot.revision.is_past:
        _refuse_params(snapshot, unmatched)
    _refuse_unused(project.params.get(EVERY_WORKLOAD, {}).keys() - SETUP_KEYS, jobs)
    if project.runtime:
        jobs = _of_runtime(jobs, project.runtime)
    commands = [Job(n, Case(n), Setup(code=codes[n]), is_command=True) for n in project.commands]
    jobs += _selected(commands, project.selection)
    # A plain CPU needs no probe, which would cost a runtime's start.
    runnable = [j for j in jobs if j.case.status == "ok" and j.setup.device not in ("", "cpu")]
    probes = probe(
        snapshot, dict.fromkeys((job.setup.runtime, job.setup.device) for job in runnable)
    )
    for job in runnable:
        if problem := probes[job.setup.runtime, job.setup.device].problem:
            job.case.status, job.case.reason = "skipped", UNAVAILABLE + snapshot.scrub(problem)
    if not project.devices:  # nobody asked for the devices that this machine lacks
        jobs = [job for job in jobs if job.case.status != "skipped"]
    _validate(jobs, project.selection, project.devices)
    return [job for job in jobs if job.is_stand_in or project.has(job.case, job.setup)]


def _refuse_params(snapshot: Snapshot, names: set[str]) -> None:
    """Unless the configured files that this command leaves out declare those workloads."""
    for source in snapshot.project.other_sources:
        try:
            with Worker(snapshot, Imports()) as worker:
                names -= set(worker.ask(ListCases(source, ())).workloads)
        except (CaseError, InputError):
            return
    if names:
        raise InputError(f"[params.{min(names)}] matches no workload; `paceline list` shows them")


def _refuse_unused(given: Iterable[str], jobs: list[Job]) -> None:
    known = {key for job in jobs for key in job.case.params}
    if (unknown := set(given) - known) and not any(job.is_stand_in for job in jobs):
        listed = ", ".join(sorted(known)) or "none"
        raise InputError(f"no workload has a parameter {min(unknown)!r}; they have: {listed}")


def _of_runtime(jobs: list[Job], runtime: str) -> list[Job]:
    kept = [job for job in jobs if job.is_stand_in or job.setup.runtime == runtime]
    if not kept:
        listed = ", ".join(sorted({job.setup.runtime for job in jobs} - {""})) or "none"
        raise InputError(f"no workload declares the runtime {runtime!r}; they have: {listed}")
    return kept


def _wanted(job: Job, pattern: str) -> bool:
    if job.is_command and job.covers(pattern):
        return True
    return pattern == job.source or matches(pattern, job.case.name) or matches(pattern, job.series)


def _selected(jobs: list[Job], selection: tuple[str, ...]) -> list[Job]:
    return [job for job in jobs if not selection or any(_wanted(job, p) for p in selection)]


def _validate(jobs: list[Job], selection: tuple[str, ...], devices: tuple[str, ...]) -> None:
    seen: dict[str, Job] = {}
    for job in jobs:
        if (first := seen.setdefault(job.series, job)) is not job:
            raise InputError(
                f"{job.series} is declared twice, in {first.source} and {job.source}; "
                "give one of them another `name`"
            )
    if any(job.is_stand_in for job in jobs):
        return
    for pattern in selection:
        if not any(_wanted(job, pattern) for job in jobs):
            raise InputError(f"no workload matches {pattern!r}; `paceline list` shows them")
    if not jobs:
        where = f"on {', '.join(devices)}" if devices else "here"
        raise InputError(f"none of these workloads runs {where}; `paceline list` shows the devices")
