"""Measures jobs in several new processes each."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ..builds.snapshot import Snapshot
from ..project import Project
from ..results.format import Case, Setup
from ..worker import sampling
from ..worker.protocol import Measure, Profiler, Profiles, Scan, Start, Tail
from ..worker.sampling import Effort
from . import device_time, parents, preloading
from .channel import CaseError
from .jobs import Job
from .measurement import Measurement, Observation, device_metrics
from .worker_client import Worker

# Told which job a process is about to measure.
Progress = Callable[[Job], None]


@dataclass(frozen=True)
class Plan:
    processes: int
    # The first process warms up for at least `watch` seconds, to see past a slow start. The
    # others take as long as it needed.
    effort: Effort
    watch: float
    # Seconds that looking for stalls may take a process.
    scan: float


FULL = Plan(
    3,
    Effort(samples=5, sample_seconds=0.02, min_warm_up=0.02, max_warm_up=3.0),
    watch=0.5,
    scan=2.0,
)
QUICK = Plan(
    2,
    Effort(samples=3, sample_seconds=0.01, min_warm_up=0.02, max_warm_up=0.5),
    watch=0.05,
    scan=0.5,
)
# How much longer than the first process the others warm up.
_MARGIN = 1.3
# A p99 of this many medians looks like a stall, which the other processes must then bear out.
_STALL = 1.5
# Seconds. A scan this short is repeated in any case.
_SHORT_SCAN = 0.03


def plan_of(project: Project) -> Plan:
    return QUICK if project.quick else FULL


class Sampler:
    """Takes one case through one process after another, and learns from the first."""

    def __init__(self, job: Job, plan: Plan) -> None:
        self.measurement, self._plan = Measurement(job), plan
        self._warm_up, self._scans = plan.watch, True

    def observe(self, worker: Worker, *, is_cold: bool, check: bool) -> Observation:
        started = worker.start(Start(self.measurement.job.address, with_scores=True))
        effort = self._plan.effort
        samples = worker.ask(
            Measure(replace(effort, min_warm_up=max(effort.min_warm_up, self._warm_up)))
        )
        warm, tail = samples.warm, None
        calls = sampling.calls_to_scan(warm.cost, self._plan.scan)
        if self._scans or calls < sampling.STALL_CALLS or calls * warm.cost < _SHORT_SCAN:
            tail = worker.ask(Scan(calls))
        if check:
            self._warm_up, self._scans = _MARGIN * warm.settled, _shows_a_stall(tail)
        report = worker.finish(check=check)
        return Observation(started, samples.seconds, warm.calls, tail, report, is_cold)


def _shows_a_stall(tail: Tail | None) -> bool:
    return tail is not None and tail.p99 > _STALL * tail.median


def measure(
    snapshot: Snapshot, jobs: list[Job], progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    """Yields a case each time a process adds to it; the last one of a series is complete."""
    yield from ((job.case, job.setup) for job in jobs if job.case.status != "ok")
    for job in jobs:
        if not job.is_timed and job.case.status == "ok":
            yield from _measure_values(snapshot, job, progress)
    runnable = [job for job in jobs if job.case.status == "ok" and job.is_timed]
    for _, group in itertools.groupby(runnable, lambda job: job.process_key):
        yield from _measure_group(snapshot, list(group), progress)


def _measure_values(
    snapshot: Snapshot, job: Job, progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    # Imported here: the importers are slow to load.
    from ..importers.intake import merged
    from .values import run_once

    cases: list[Case] = []
    for _ in range(plan_of(snapshot.project).processes):
        progress(job)
        try:
            found, setup = run_once(snapshot, job)
        except CaseError as error:
            yield job.ended(error), job.setup
            return
        cases = merged(cases + found)
        yield from ((case, setup) for case in cases)


def _measure_group(
    snapshot: Snapshot, jobs: list[Job], progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    plan, address = plan_of(snapshot.project), jobs[0].address
    samplers = [Sampler(job, plan) for job in jobs]
    for number in range(plan.processes):
        worker, last, is_cold = None, None, True
        parents.renew()
        try:
            for sampler in [s for s in samplers if s.measurement.case.status == "ok"]:
                progress((measurement := sampler.measurement).job)
                if worker is None:
                    imports = preloading.for_case(address, [snapshot])
                    worker = Worker(snapshot, imports, workload=preloading.key_of(address))
                    is_cold = not number or not worker.has_cached
                try:
                    measurement.add(
                        sampler.observe(worker, is_cold=is_cold, check=not number), snapshot
                    )
                    last = measurement
                except CaseError as error:
                    measurement.end(error)
                    # Its device or heap may be in any state now.
                    worker.stop()
                    worker = last = None
                yield measurement.case, measurement.setup
            if worker and number + 1 == plan.processes:
                # Last of all: once a profiler has run, every launch in the process is slower.
                for measurement in reversed([sampler.measurement for sampler in samplers]):
                    if _add_device_time(worker, measurement, is_set_up=measurement is last):
                        yield measurement.case, measurement.setup
        finally:
            if worker:
                worker.stop()


def _add_device_time(worker: Worker, measurement: Measurement, *, is_set_up: bool) -> bool:
    profiler, seconds = device_time.profiler_of(measurement.setup), measurement.case.seconds()
    if profiler is None or not seconds:
        return False
    with suppress(CaseError):  # the case's times stand without it
        trace_onnx = profiler is Profiler.ONNX_RUNTIME
        if trace_onnx or not is_set_up:
            worker.start(Start(measurement.job.address, trace_onnx=trace_onnx))
        for request in device_time.passes(profiler, seconds):
            worker.ask(replace(request, with_operators=False))
        passes = worker.ask(Profiles())
        measurement.add_metrics(device_metrics(passes or []))
        return True
    return False
