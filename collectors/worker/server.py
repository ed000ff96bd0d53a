"""Answers the harness's requests, one JSON line each."""

import faulthandler
import gc
import inspect
import json
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import backends, sampling
from ..errors import InputError
from . import cases, contention, stopwatch
from .checks import run_check
from .fingerprint import fingerprint
from .isolation import isolate
from .settings import Settings

# Recorded when a workload has loaded them, so that an upgrade shows as a step's cause.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "torch", "torchvision", "torchaudio", "triton"),
    *("transformers", "onnxruntime", "jax", "tensorflow", "cupy", "mlx"),
)


class Session:
    """Each public method is a request."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._backends: dict[tuple[str, str], backends.Backend] = {}
        self._backend: backends.Backend
        self._step: Any = None
        self._run: Callable[[], Any] | None = None
        self._wait: stopwatch.Wait

    def _open(self, runtime: str, device: str) -> backends.Backend:
        if (runtime, device) not in self._backends:
            context = backends.Context(
                self._settings["threads"],
                Path(self._settings["cache"]),
                Path(self._settings["root"]),
                self._settings["built"],
                self._settings["onnxruntime_web"],
            )
            self._backends[runtime, device] = backends.open_backend(runtime, device, context)
        return self._backends[runtime, device]

    def probe(self, runtime: str, device: str) -> dict[str, str]:
        try:
            return {"name": self._open(runtime, device).name}
        except backends.UnavailableError as error:
            return {"problem": str(error)}

    def close(self) -> None:
        for backend in self._backends.values():
            backend.close()

    def cases(self, source: str, devices: list[str]) -> list[dict[str, Any]]:
        return list(cases.describe(source, devices, self._settings))

    def start(
        self, source: str, name: str, runtime: str, device: str, params: dict[str, Any]
    ) -> int:
        """Set a case up and make its first call, which compiles and loads. Returns host bytes."""
        workload, values = cases.find(source, name, runtime, device, params, self._settings)
        self._backend = backend = self._open(runtime, device)
        if self._step is not None:
            self._step = self._run = None
            gc.unfreeze()
            gc.collect()
        backend.begin()
        given = {"device": device, "backend": backend}
        wanted = {key: given[key] for key in cases.arguments_of(workload) & given.keys()}
        self._step = workload.set_up(**{**wanted, **values})
        if not callable(self._step):
            raise TypeError(f"{name} must return the step to time, not {type(self._step).__name__}")
        self._run = self._step.run if _is_step(self._step) else self._step
        backend.reset_peak_memory()
        output = self._run()
        if inspect.iscoroutine(output) or inspect.isgenerator(output):
            raise TypeError("the step returned a coroutine or generator without running it")
        self._wait = stopwatch.waiter(output, backend.synchronizer())
        self._wait.until_done(output)
        # Collections during the samples then walk only what the step itself made.
        gc.freeze()
        # Of the first call: a step with state has then been through the same on every commit.
        self._output = fingerprint(output)
        return backends.Backend.peak_memory(backend)

    def warm_up(self, effort: dict[str, Any]) -> int:
        return sampling.warm_up(self.time, sampling.Effort(**effort))

    def turn(self, calls: int) -> tuple[float, bool]:
        return contention.watched(lambda: self.time(calls), time.perf_counter)

    def start_profiling(self, kind: str, **address: Any) -> None:
        from .profilers import Recorder

        self._recorder = Recorder(kind, self._open(address["runtime"], address["device"]))
        self.start(**address)

    def profile(self, steps: int) -> None:
        self._recorder.record(lambda: self.time(1), steps)

    def profiles(self) -> Any:
        return self._recorder.passes()

    def time(self, calls: int) -> float:
        assert self._run
        return self._backend.time(self._run, self._wait, calls)

    def measure(self, effort: dict[str, Any]) -> tuple[list[float], int]:
        """Samples, and calls per sample. One request, as a pause would let the device cool."""
        limits = sampling.Effort(**effort)
        calls = sampling.warm_up(self.time, limits)
        return sampling.take_samples(self.time, calls, limits), calls

    def finish(self, check: bool) -> dict[str, Any]:
        assert self._run
        self._backend.verify(self._run)
        report: dict[str, Any] = {
            "memory": self._backend.peak_memory(),
            "environment": _versions() | self._backend.environment(),
            "notes": dict(self._step.notes) if _is_step(self._step) else {},
            "output": self._output,
            "check": None,
        }
        if check and _is_step(self._step) and self._step.check:
            output = self._run()
            self._wait.until_done(output)
            report["check"] = run_check(self._step.check, output)
        return report


def _is_step(step: Any) -> bool:
    # By name: the workload file may have imported another copy of the class.
    return type(step).__name__ == "Step" and hasattr(step, "notes")


def _versions() -> dict[str, str]:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    versions = {name: str(version) for name, version in loaded.items() if version}
    return {"python": platform.python_version(), **versions}


def _explain(error: BaseException) -> str:
    """The error first, then the frames outside the worker."""
    own = (str(Path(__file__).parent), "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(own)
    ]
    cause = "out of memory: " if "MemoryError" in type(error).__name__ else ""
    where = [f"  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-5:]]
    return "\n".join([f"{cause}{type(error).__name__}: {error}".rstrip(": "), *where])


def serve(settings: Settings) -> None:
    # Workloads may print and read; the requests get pipes of their own.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    with suppress(OSError):  # when memory runs out, the kernel should pick the worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    isolate(settings)
    session = Session(settings)
    for line in requests:
        command, arguments = json.loads(line)
        try:
            reply = ["ok", getattr(session, command)(**arguments)]
        except InputError as error:
            reply = ["input" if command == "cases" else "failed", str(error)]
        except backends.UnavailableError as error:
            reply = ["skipped", str(error)]
        except (Exception, SystemExit) as error:
            reply = ["failed", _explain(error)]
        print(json.dumps(reply), file=replies, flush=True)
