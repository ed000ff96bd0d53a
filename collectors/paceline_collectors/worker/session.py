"""The state of a worker: its backends, and the case that is set up."""

import gc
import inspect
import os
import platform
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import backends
from . import cases, contention, outputs, sampling, stopwatch
from .checks import run_check
from .loading import Loader
from .protocol import (
    Address,
    Device,
    Listing,
    Operators,
    Profiler,
    Report,
    Samples,
    Settings,
    Timing,
)
from .redirect import Redirect

# Recorded when a workload has loaded them, so that an upgrade shows as a step's cause.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "torch", "torchvision", "torchaudio", "triton"),
    *("transformers", "onnxruntime", "jax", "tensorflow", "cupy", "mlx"),
)


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loader = Loader(settings)
        self._backends: dict[tuple[str, str], backends.Backend] = {}
        self._backend: backends.Backend
        self._step: Any = None
        self._run: Callable[[], Any] | None = None
        self._wait: stopwatch.Wait

    def _open(self, runtime: str, device: str) -> backends.Backend:
        if (runtime, device) not in self._backends:
            context = backends.Context(
                self._settings.threads,
                Path(self._settings.cache),
                Path(self._settings.root),
                self._settings.redirect.counterpart,
                self._settings.onnxruntime_web,
            )
            self._backends[runtime, device] = backends.open_backend(runtime, device, context)
        return self._backends[runtime, device]

    def probe(self, runtime: str, device: str) -> Device:
        try:
            return Device(name=self._open(runtime, device).name)
        except backends.UnavailableError as error:
            return Device(problem=str(error))

    def close(self) -> None:
        for backend in self._backends.values():
            backend.close()

    def cases(self, source: str, devices: tuple[str, ...]) -> Listing:
        workloads = self._loader.workloads(source)
        declared = list(cases.describe(source, workloads, devices, self._settings))
        return Listing([str(workload.name) for workload in workloads], declared)

    def start(self, address: Address, profiler: Profiler | None = None) -> int:
        if profiler:  # first, since a workload's file may make its sessions as it loads
            from .profilers import Recorder

            self._recorder = Recorder(profiler, self._open(address.runtime, address.device))
        workload, values = cases.find(
            address, self._loader.workloads(address.source), self._settings
        )
        self._backend = backend = self._open(address.runtime, address.device)
        if self._step is not None:
            self._step = self._run = None
            gc.unfreeze()
            gc.collect()
        backend.begin()
        given = {"device": address.device, "backend": backend}
        wanted = {key: given[key] for key in cases.arguments_of(workload) & given.keys()}
        with self._loader.excusing(address.source, workload):
            self._step = workload.set_up(**{**wanted, **values})
        if not callable(self._step):
            raise TypeError(
                f"{address.name} must return the step to time, not {type(self._step).__name__}"
            )
        self._run = self._step.run if _is_step(self._step) else self._step
        backend.reset_peak_memory()
        with self._loader.excusing(address.source, workload):
            output = self._run()
        if inspect.iscoroutine(output) or inspect.isgenerator(output):
            raise TypeError("the step returned a coroutine or generator without running it")
        self._wait = stopwatch.waiter(output, backend.synchronizer())
        self._wait.until_done(output)
        # Collections during the samples then walk only what the step itself made.
        gc.freeze()
        # Of the first call: a step with state has then been through the same on every commit.
        self._output = outputs.digest(output)
        return backends.Backend.peak_memory(backend)

    def warm_up(self, effort: sampling.Effort) -> int:
        return sampling.warm_up(self.time, effort)

    def turn(self, calls: int) -> Timing:
        return contention.watched(lambda: self.time(calls), time.perf_counter)

    def profile(self, steps: int) -> None:
        self._recorder.record(lambda: self.time(1), steps)

    def profiles(self) -> list[Operators] | None:
        return self._recorder.passes()

    def time(self, calls: int) -> float:
        assert self._run
        return self._backend.time(self._run, self._wait, calls)

    def measure(self, effort: sampling.Effort) -> Samples:
        calls = self.warm_up(effort)
        return Samples(sampling.take_samples(self.time, calls, effort), calls)

    def finish(self, *, check: bool) -> Report:
        assert self._run
        self._backend.verify(self._run)
        memory, checked = self._backend.peak_memory(), None
        environment = _versions(self._settings.redirect) | self._backend.environment()
        notes = dict(self._step.notes) if _is_step(self._step) else {}
        if check and _is_step(self._step) and self._step.check:
            output = self._run()
            self._wait.until_done(output)
            checked = run_check(self._step.check, output)
        return Report(memory, environment, dict(os.environ), notes, self._output, checked)


def _is_step(step: Any) -> bool:
    # By name: the workload file may have imported another copy of the class.
    return type(step).__name__ == "Step" and hasattr(step, "notes")


def _versions(redirect: Redirect) -> dict[str, str]:
    modules = {name: sys.modules.get(name) for name in _LIBRARIES}
    loaded = {
        name: getattr(module, "__version__", None)
        for name, module in modules.items()
        if not redirect.is_commits(getattr(module, "__file__", None) or "")
    }
    versions = {name: str(version) for name, version in loaded.items() if version}
    return {"python": platform.python_version(), **versions}
