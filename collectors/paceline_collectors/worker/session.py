"""The state of a worker: its backends, and the case that is set up."""

import gc
import importlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from .. import backends
from ..api import Step, Workload
from ..cuda import driver
from ..metrics.memory import MEMORY
from ..suites.adopted import Adopted, AdoptedStep, InapplicableError
from ..system import host_memory, process_tree
from . import cases, cores, modules, outputs, returned, sampling, stopwatch
from .checks import run_check, scores_of
from .completion import Completer
from .loading import Loader
from .protocol import (
    Address,
    Device,
    Finish,
    Listing,
    Pass,
    Profile,
    Report,
    Scored,
    Settings,
    Start,
    Started,
    Twins,
    Use,
)
from .startup.imports import Watcher
from .timekeeper import Timekeeper

if TYPE_CHECKING:
    from .profilers import Recorder
    from .usage import Usage

# A score that is a time is the median over this many warm calls, or those that fill these seconds.
_SCORED_CALLS, _SCORED_SECONDS = 15, 0.3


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
        self._usage: Usage | None = None
        self._set_up_alone, self._is_adopted = 0.0, False
        self._unpin: Callable[[], None] = lambda: None
        # Those of the backend and the workload's file, which outlast a case.
        self._older_processes: set[int] = set()
        self._teardown: Callable[[], object] | None = None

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
        try:
            self._tear_down()
        finally:
            while self._backends:
                self._backends.popitem()[1].close()

    def cases(self, source: str, devices: tuple[str, ...]) -> Listing:
        with self._watcher.watching():
            workloads = self._loader.workloads(source)
        modules.compile_once(self._settings.redirect)
        declared = list(cases.describe(source, workloads, devices, self._settings))
        return Listing(
            [str(w.name) for w in workloads],
            declared,
            self._watcher.imports(),
            self._watcher.is_pristine,
        )

    def import_ahead(self, libraries: tuple[str, ...]) -> float:
        """Returns the seconds of all such imports so far."""
        # On the CPU: other processes are importing too, and the disk may be cold.
        start = time.thread_time()
        for name in libraries:
            with suppress(Exception):  # the case's own import will say why
                importlib.import_module(name)
        self._loading += time.thread_time() - start
        return self._loading

    def start(self, request: Start) -> Started:
        address = request.address
        self._forget_case()
        aside = self._usage.off_the_clock if self._usage else nullcontext
        earlier = self._watcher.seconds
        with self._watcher.watching(), aside():
            if request.trace_onnx:  # first, since a workload's file may make sessions as it loads
                self._profiling().trace_onnx(self._open(address.runtime, address.device))
            allocations = backends.torch_allocations()
            workload, values = cases.find(address, self._load(address), self._settings)
            self._backend = self._open(address.runtime, address.device)
            for backend in self._backends.values():
                backend.begin()
            self._backend.claim()
            completer, self._older_processes = Completer(), {*process_tree.descendants()}
            self._step, set_up = self._set_up(address, workload, values, completer)
        if self._usage and self._step.reset:
            self._step = replace(self._step, reset=self._usage.off_the_clock()(self._step.reset))
        imports, importing = self._watcher.imports(), self._watcher.seconds - earlier
        self._adopt_gpu(address, allocations)
        self._backend.reset_peak_memory()
        is_spared = None
        if (
            request.without_reset is None
            and isinstance(self._step, AdoptedStep)
            and self._step.state
        ):
            from .repeating import can_spare_the_reset

            is_spared = can_spare_the_reset(self._step, self._set_up_alone)
        reset = None if request.without_reset or is_spared else self._step.reset
        watch = self._backend.stopwatch(self._step.run, reset, completer)
        with self._loader.excusing(address.source, workload, getattr(self._step, "advice", "")):
            output, first_call = watch.output()
        self._adopt_gpu(address, allocations)
        # Of the first call: a step with state has then been through the same on every commit.
        peak = self._backend.peak_memory()
        self._output = outputs.digest(output)
        scores = self._scores(output) if request.with_scores else {}
        del output
        held = backends.Backend.peak_memory(self._backend) + host_memory.peak_of_descendants()
        self._backend.reset_peak_memory()
        # Collections during the samples then walk only what the step itself made.
        gc.freeze()
        self.keeper = Timekeeper(
            watch, self._backend, set_up + request.preloading, first_call, peak
        )
        has_children = bool(process_tree.descendants())
        return Started(
            held,
            scores,
            imports,
            has_children,
            has_tear_down=bool(self._teardown),
            has_card=bool(driver.in_use()),
            spares_reset=is_spared,
            importing=importing,
        )

    def watch_use(self, twins: Twins) -> None:
        from .usage import Usage

        self._usage = Usage(twins)

    def _tear_down(self) -> None:
        tear_down, self._teardown = self._teardown, None
        if tear_down:
            tear_down()

    def _forget_case(self) -> None:
        self._tear_down()
        if self._step is not None:
            self._step = None
            vars(self).pop("keeper", None)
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
                step, self._teardown = returned.begun(step, completer)
        except NotImplementedError as error:
            raise InapplicableError from error
        if not callable(step):
            raise TypeError(
                f"{address.name} must return the step to time, not {type(step).__name__}"
            )
        if synchronize := self._backend.synchronizer():
            synchronize()
        own = max(0, stopwatch.clock() - start - (self._watcher.seconds - imports))
        self._set_up_alone = own
        return returned.as_step(step), own + self._loading + self._watcher.seconds

    def _adopt_gpu(self, address: Address, before: dict[str, int]) -> None:
        """A step with no `device` belongs to the GPU that it uses."""
        self._is_adopted, now = not address.device, backends.torch_allocations()
        used = [device for device, count in now.items() if count > before.get(device, 0)]
        if address.device:
            used = [each for each in used if each == address.device.removesuffix(":0")]
        if used and address.runtime != "onnxruntime":
            # torch knows its own memory better than the driver does.
            self._backend = self._open("torch", address.device or used[0])
        elif not self._backend.device and (cards := driver.in_use()):
            self._backend = self._open("", cards[0].device)

    def _scores(self, output: Any) -> dict[str, Scored]:
        assert self._step
        return scores_of(self._step.metrics(output)) if self._step.metrics else {}

    def pin(self, core: int) -> None:
        self._unpin = cores.pin(core)

    def _profiling(self) -> "Recorder":
        from .profilers import Recorder

        self._recorder = self._recorder or Recorder()
        return self._recorder

    def profile(self, request: Profile) -> None:
        self._profiling().record(self.keeper, request)

    def profiles(self) -> list[Pass] | None:
        self._unpin()
        recorder, self._recorder = self._profiling(), None
        return recorder.passes()

    def _warm_scores(self, names: tuple[str, ...]) -> dict[str, float]:
        if not names:
            return {}
        count = min(_SCORED_CALLS, sampling.calls_to_fill(_SCORED_SECONDS, self.keeper.cost))
        found = [self._scores(self.keeper.output()) for _ in range(count)]
        values = {name: [each[name].value for each in found if name in each] for name in names}
        return {name: median(some) for name, some in values.items() if some}

    def finish(self, request: Finish) -> Report:
        assert self._step
        self._unpin()
        metrics, checked = self.keeper.metrics(request.settled), None
        scores = self._warm_scores(request.warm_scores)
        self._backend.verify(self.keeper.output, self.keeper.peak_memory())
        card = self.keeper.neighbours.state()
        seems_cached = request.check and self.keeper.seems_cached()
        saved = ""
        if request.check and (named := getattr(self._step, "named_outputs", None)):
            saved = outputs.saved(lambda: named(self.keeper.output()), self._settings.scratch)
        if request.check and self._step.check:
            checked = run_check(self._step.check, self.keeper.output())
        is_used = self._backend.is_used_by(self.keeper.output)
        if is_used is False:
            if not self._is_adopted:
                raise backends.UnavailableError(f"the step ran nothing on {self._backend.device}")
            self._backend, card = self._open("", ""), None
            metrics[MEMORY.name] = self._backend.peak_memory() + host_memory.peak_of_descendants()
        environment = modules.versions(self._settings.redirect) | self._backend.environment()
        if request.check:
            self._backend.verify_thoroughly()
        notes, variables = dict(self._step.notes), dict(os.environ)
        is_spent = not request.keep or (
            request.check and getattr(self._step, "check_ends_it", False)
        )
        if is_spent:
            self._tear_down()
        return Report(
            metrics,
            scores,
            environment,
            variables,
            notes,
            self._output,
            checked,
            runtimes=[name for name in ("onnxruntime", "torch", "jax") if name in sys.modules],
            is_spent=is_spent,
            has_children=bool(children := {*process_tree.descendants()}),
            use=self._usage.so_far() if self._usage else Use.DOUBT,
            has_leftovers=bool(children - self._older_processes) or is_used is not None,
            device=self._backend.device,
            card=card,
            seems_cached=seems_cached,
            saved_outputs=saved,
        )
