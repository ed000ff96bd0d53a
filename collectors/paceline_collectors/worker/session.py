"""The state of a worker: its backends, and the case that is set up."""

import gc
import inspect
import os
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from .. import backends
from ..api import Step, Workload
from ..suites.adopted import Adopted, AdoptedStep
from . import cases, contention, cores, outputs, sampling, stopwatch
from .checks import run_check, scores_of
from .completion import Completer
from .loading import InapplicableError, Loader
from .protocol import (
    Address,
    Device,
    Listing,
    Pass,
    Profile,
    Report,
    Samples,
    Scored,
    Settings,
    Start,
    Started,
    Tail,
    Timing,
    Warm,
)
from .sampling import Lap
from .startup.imports import Watcher
from .startup.redirect import Redirect

if TYPE_CHECKING:
    from .profilers import Recorder

# Recorded when a workload has loaded them, so that an upgrade shows as a step's cause.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "torch", "torchvision", "torchaudio", "triton"),
    *("transformers", "onnxruntime", "jax", "tensorflow", "cupy", "mlx"),
)
# Seconds. From here on, a turn times its calls one by one without changing what they take.
_TIMED_SINGLY = 5e-5


class Session:
    def __init__(self, settings: Settings, unmapped: int = 0) -> None:
        """`unmapped` is the resident memory that being forked has spared this process."""
        self._settings, self._unmapped = settings, unmapped
        self._loader, self._watcher = Loader(settings), Watcher(settings.redirect)
        self._backends: dict[tuple[str, str], backends.Backend] = {}
        # Seconds that loading took, other than in imports. Every case of the process needs it.
        self._loading = 0.0
        self._backend: backends.Backend
        self._step: Step | None = None
        self._recorder: Recorder | None = None
        self._unpin: Callable[[], None] = lambda: None
        # The seconds of the latest calls in a row that were timed one by one.
        self._calls: list[float] = []

    def _open(self, runtime: str, device: str) -> backends.Backend:
        if (runtime, device) not in self._backends:
            settings = self._settings
            context = backends.Context(
                settings.threads,
                Path(settings.cache),
                Path(settings.root),
                settings.redirect.counterpart,
                settings.onnxruntime_web,
                self._unmapped,
            )
            self._backends[runtime, device] = backends.open_backend(runtime, device, context)
        return self._backends[runtime, device]

    def probe(self, runtime: str, device: str) -> Device:
        try:
            return Device(name=self._open(runtime, device).name)
        except backends.UnavailableError as error:
            return Device(problem=str(error))

    def close(self) -> None:
        self._tear_down()
        for backend in self._backends.values():
            backend.close()

    def cases(self, source: str, devices: tuple[str, ...]) -> Listing:
        with self._watcher.watching():
            workloads = self._loader.workloads(source)
        declared = list(cases.describe(source, workloads, devices, self._settings))
        return Listing([str(w.name) for w in workloads], declared, self._watcher.imports())

    def start(self, request: Start) -> Started:
        address = request.address
        self._forget_case()
        with self._watcher.watching():
            if request.trace_onnx:  # first, since a workload's file may make sessions as it loads
                self._profiling().trace_onnx(self._open(address.runtime, address.device))
            allocations = backends.torch_allocations()
            workload, values = cases.find(address, self._load(address), self._settings)
            self._backend = self._open(address.runtime, address.device)
            for backend in self._backends.values():
                backend.begin()
            self._backend.claim()
            completer = Completer()
            self._step, set_up = self._set_up(address, workload, values, completer)
        imports = self._watcher.imports()
        self._adopt_gpu(address, allocations)
        self._backend.reset_peak_memory()
        self.stopwatch = self._backend.stopwatch(self._step.run, self._step.reset, completer)
        with self._loader.excusing(address.source, workload):
            output, first_call = self.stopwatch.output()
        self._adopt_gpu(address, allocations)
        # Of the first call: a step with state has then been through the same on every commit.
        self._peak = self._backend.peak_memory()
        self._output = outputs.digest(output, getattr(self._step, "resolution", 0))
        scores = self._scores(output) if request.with_scores else {}
        del output
        host_memory = backends.Backend.peak_memory(self._backend)
        self._backend.reset_peak_memory()
        # Collections during the samples then walk only what the step itself made.
        gc.freeze()
        return Started(set_up, first_call, host_memory, self._backend.device, scores, imports)

    def _tear_down(self) -> None:
        if isinstance(self._step, AdoptedStep) and self._step.tear_down:
            self._step.tear_down()

    def _forget_case(self) -> None:
        if self._step is not None:
            self._tear_down()
            self._step = None
            vars(self).pop("stopwatch", None)
            gc.unfreeze()
            gc.collect()

    def _load(self, address: Address) -> list[Workload]:
        start, imports = time.perf_counter(), self._watcher.seconds
        workloads = self._loader.workloads(address.source, address.name)
        self._loading += time.perf_counter() - start - (self._watcher.seconds - imports)
        return workloads

    def _set_up(
        self, address: Address, workload: Workload, values: dict[str, Any], completer: Completer
    ) -> tuple[Step, float]:
        """The step, and the seconds that it would take a process of its own to get there."""
        given = {"device": address.device, "backend": self._backend}
        wanted = {key: given[key] for key in cases.arguments_of(workload) & given.keys()}
        first = [self._backend] if isinstance(workload, Adopted) else []
        start, imports = stopwatch.clock(), self._watcher.seconds
        try:
            with self._loader.excusing(address.source, workload):
                step = workload.set_up(*first, **{**wanted, **values})
                if inspect.iscoroutine(step):
                    step = completer.awaited(step)
        except NotImplementedError as error:
            raise InapplicableError from error
        if not callable(step):
            raise TypeError(
                f"{address.name} must return the step to time, not {type(step).__name__}"
            )
        if synchronize := self._backend.synchronizer():
            synchronize()
        own = max(0, stopwatch.clock() - start - (self._watcher.seconds - imports))
        return _as_step(step), own + self._loading + self._watcher.seconds

    def _adopt_gpu(self, address: Address, before: dict[str, int]) -> None:
        """A step with no `device` belongs to the GPU that it uses."""
        if not self._backend.device and address.runtime in ("", "torch"):
            now = backends.torch_allocations()
            if used := [device for device, count in now.items() if count > before.get(device, 0)]:
                self._backend = self._open("torch", used[0])

    def _scores(self, output: Any) -> dict[str, Scored]:
        assert self._step
        return scores_of(self._step.metrics(output)) if self._step.metrics else {}

    def warm_up(self, effort: sampling.Effort) -> Warm:
        was_alone = cores.single_threaded_since()
        self._cost, settled = sampling.warm_up(self.stopwatch.time, effort)
        calls = sampling.calls_to_fill(effort.sample_seconds, self._cost)
        warm = Warm(calls, self._cost, settled, was_alone())
        self.stopwatch.find_devices()
        for record in (self._calls, self.stopwatch.first_items, self.stopwatch.gaps):
            record.clear()
        return warm

    def measure(self, effort: sampling.Effort) -> Samples:
        warm = self.warm_up(effort)
        timer = self.stopwatch.time if warm.calls > 1 else self._time_singly
        return Samples(sampling.take_samples(timer, warm.calls, effort), warm)

    def _time_singly(self, calls: int) -> Lap:
        total, stopwatch = 0.0, self.stopwatch
        for _ in range(calls):
            seconds, own = contention.less_queueing(
                lambda: stopwatch.time(1).seconds, time.perf_counter
            )
            self._calls.append(own)
            total += seconds
        return Lap(total, total)

    def pin(self, core: int) -> None:
        self._unpin = cores.pin(core)

    def turn(self, calls: int) -> Timing:
        timer = self._time_singly
        if self._cost < _TIMED_SINGLY:
            timer = self.stopwatch.time
            timer(1)  # the other side has had the caches, and the GPU
        return contention.watched(lambda: timer(calls).seconds, time.perf_counter)

    def scan(self, calls: int) -> Tail:
        self._time_singly(max(1, calls) - len(self._calls))
        seconds = self._calls
        return Tail(median(seconds), fmean(seconds), sampling.p99(seconds), len(seconds))

    def _profiling(self) -> "Recorder":
        from .profilers import Recorder

        self._recorder = self._recorder or Recorder()
        return self._recorder

    def profile(self, request: Profile) -> None:
        self._profiling().record(lambda: self.stopwatch.time(1), request)

    def profiles(self) -> list[Pass] | None:
        self._unpin()
        recorder, self._recorder = self._profiling(), None
        return recorder.passes()

    def finish(self, *, check: bool) -> Report:
        assert self._step
        self._unpin()
        firsts, gaps = self.stopwatch.first_items, self.stopwatch.gaps
        first_item, item_p99 = (
            median(firsts) if firsts else None,
            sampling.p99(gaps) if gaps else None,
        )
        memory, checked = max(self._peak, self._backend.peak_memory()), None
        self._backend.verify(self.stopwatch.output, memory)
        environment = _versions(self._settings.redirect) | self._backend.environment()
        if check and self._step.check:
            checked = run_check(self._step.check, self.stopwatch.output()[0])
        if check:
            self._backend.verify_thoroughly()
        notes, variables = dict(self._step.notes), dict(os.environ)
        return Report(
            memory,
            environment,
            variables,
            notes,
            self._output,
            checked,
            first_item,
            item_p99,
            runtimes=[name for name in ("onnxruntime", "torch") if name in sys.modules],
            is_spent=check and getattr(self._step, "check_ends_it", False),
        )


def _as_step(step: Any) -> Step:
    if isinstance(step, Step):
        return step
    # By name: the workload file may have imported another copy of the class.
    return (
        Step(**{f.name: getattr(step, f.name) for f in fields(step)})
        if type(step).__name__ == "Step" and hasattr(step, "notes")
        else Step(step)
    )


def _versions(redirect: Redirect) -> dict[str, str]:
    modules = {name: sys.modules.get(name) for name in _LIBRARIES}
    loaded = {
        name: getattr(module, "__version__", None)
        for name, module in modules.items()
        if not redirect.is_commits(getattr(module, "__file__", None) or "")
    }
    versions = {name: str(version) for name, version in loaded.items() if version}
    return {"python": platform.python_version(), **versions}
