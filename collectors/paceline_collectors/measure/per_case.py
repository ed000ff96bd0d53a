"""Measures jobs in several fresh processes each."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import asdict
from statistics import median_low

import msgspec

from ..backends import is_gpu
from ..builds import variables
from ..builds.snapshot import Snapshot
from ..project import Project
from ..results.format import Case, Check, Setup
from ..system.machine import gpu_driver
from ..worker import sampling
from ..worker.protocol import Measure, Report, Start
from .jobs import Job
from .worker_client import CaseError, Worker

# Told which job a process is about to measure.
Progress = Callable[[Job], None]


def effort_of(project: Project) -> sampling.Effort:
    return sampling.QUICK if project.quick else sampling.FULL


def measure(
    snapshot: Snapshot, jobs: list[Job], progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    """Yields a case each time a process adds to it; the last one of a series is complete."""
    yield from ((job.case, job.setup) for job in jobs if job.case.status != "ok")
    for job in jobs:
        if job.is_command:
            yield from _measure_command(snapshot, job, progress)
    runnable = [job for job in jobs if job.case.status == "ok" and not job.is_command]
    for _, group in itertools.groupby(runnable, lambda job: job.process_key):
        yield from _measure_group(snapshot, list(group), progress)


def _measure_command(
    snapshot: Snapshot, job: Job, progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    # Imported here: the importers are slow to load.
    from ..importers.intake import merged
    from .command_workload import run_once

    cases: list[Case] = []
    for _ in range(effort_of(snapshot.project).processes):
        progress(job)
        try:
            found, setup = run_once(snapshot, job.source)
        except CaseError as error:
            yield job.ended(error), job.setup
            return
        cases = merged(cases + found)
        yield from ((case, setup) for case in cases)


def _measure_group(
    snapshot: Snapshot, jobs: list[Job], progress: Progress
) -> Iterator[tuple[Case, Setup]]:
    effort = effort_of(snapshot.project)
    measurements = [Measurement(job) for job in jobs]
    for _ in range(effort.processes):
        worker = None
        try:
            for measurement in [
                measurement for measurement in measurements if measurement.case.status == "ok"
            ]:
                progress(measurement.job)
                worker = worker or Worker(snapshot)
                try:
                    _measure_once(worker, measurement, effort, snapshot)
                except CaseError as error:
                    measurement.end(error)
                    # Its device or heap may be in any state now.
                    worker.stop()
                    worker = None
                yield measurement.case, measurement.setup
        finally:
            if worker:
                worker.stop()


def _measure_once(
    worker: Worker, measurement: "Measurement", effort: sampling.Effort, snapshot: Snapshot
) -> None:
    worker.restart_clock()
    worker.ask(Start(measurement.job.address))
    samples = worker.ask(Measure(effort))
    report = worker.finish(check=not measurement.case.samples)
    measurement.add(samples.seconds, samples.calls, report, snapshot)


class Measurement:
    """A case as its processes report on it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.case = msgspec.structs.replace(job.case, samples=[])
        self.setup = job.setup
        self._memory: list[int] = []

    def add(self, samples: list[float], calls: int, report: Report, snapshot: Snapshot) -> None:
        self._memory.append(report.memory)
        self.case.samples.append(samples)
        self.case.calls = calls
        self.case.memory = median_low(self._memory)
        self.case.notes = {key: snapshot.scrub(text) for key, text in report.notes.items()}
        if report.check:
            self.case.check = check = Check(**asdict(report.check))
            check.reason = snapshot.scrub(check.reason)
            check.details |= {
                k: snapshot.scrub(v) for k, v in check.details.items() if isinstance(v, str)
            }
        if len(self.case.samples) == 1:
            environment = dict(report.environment)
            if is_gpu(self.setup.device) and gpu_driver():
                environment["GPU driver"] = gpu_driver()
            self.setup = msgspec.structs.replace(
                self.setup,
                environment=environment,
                packages=report.packages,
                settings=variables.recorded(report.variables),
            )

    def end(self, error: Exception) -> None:
        self.case = self.job.ended(error)
