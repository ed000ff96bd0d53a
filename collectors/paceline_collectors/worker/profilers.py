"""Per-operator times of a step. Each profiler gives seconds and calls per step, by name."""

import cProfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

from ..backends import Backend
from .protocol import Operators, Profiler

Run = Callable[[], object]


class HostOnlyError(Exception):
    """The backend times only the queueing of work, which says nothing about its kernels."""


class Recorder:
    """Profiles the case that is set up after it was made."""

    def __init__(self, kind: Profiler, backend: Backend) -> None:
        self._kind = kind
        self._passes: list[Operators] = []
        self._steps = 1  # the case's first call
        self._traces = backend.trace_onnx() if kind is Profiler.ONNX_RUNTIME else None

    def record(self, run: Run, steps: int) -> None:
        self._steps += steps
        if self._traces:
            for _ in range(steps):
                run()
        elif self._kind is Profiler.TORCH:
            self._passes.append(torch_operators(run, steps))
        else:
            self._passes.append(python(run, steps))

    def passes(self) -> list[Operators] | None:
        """None where the backend has only host time."""
        if not self._traces:
            return self._passes
        try:
            return [onnx_operators(self._traces(), self._steps)]
        except HostOnlyError:
            return None


def python(run: Run, steps: int) -> Operators:
    """Time in C functions counts towards the Python function that called them."""
    profiler = cProfile.Profile(builtins=False)
    profiler.runcall(lambda: [run() for _ in range(steps)])
    found: Operators = {}
    for entry in profiler.getstats():
        code = entry.code
        if not isinstance(code, str) and not code.co_filename.startswith(
            str(Path(__file__).parents[1] / "worker")
        ):
            name = f"{code.co_qualname} ({Path(code.co_filename).name})"
            seconds, calls = found.get(name, (0, 0))
            found[name] = seconds + entry.inlinetime / steps, calls + entry.callcount / steps
    return found


def torch_operators(run: Run, steps: int) -> Operators:
    """On a GPU, the kernels' own time."""
    import torch

    device = next((gpu for gpu in ("cuda", "xpu") if getattr(torch, gpu).is_initialized()), "cpu")
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities={kinds.CPU, getattr(kinds, device.upper())}) as profiler:
        for _ in range(steps):
            run()
    found, kernels = {}, 0.0
    for event in profiler.key_averages():
        micros = event.self_cpu_time_total if device == "cpu" else event.self_device_time_total
        if event.device_type != torch.autograd.DeviceType.CPU:
            kernels += micros / 1e6 / steps
        elif micros:
            found[event.key] = micros / 1e6 / steps, event.count / steps
    # Kernels that no torch operator launched, such as an extension's.
    if (others := kernels - sum(seconds for seconds, _ in found.values())) > 0.01 * kernels > 0:
        found["other kernels"] = others, 1
    return found


def onnx_operators(events: Iterable[dict[str, Any]], steps: int) -> Operators:
    """From ONNX Runtime's trace. Work on a GPU counts only by the GPU's own timestamps."""
    on_cpu: dict[tuple[str, str], list[float]] = defaultdict(list)
    on_gpu: dict[tuple[str, str], list[float]] = defaultdict(list)
    queued = False
    for event in events:
        kind, name, args = event.get("cat"), event.get("name", ""), event.get("args") or {}
        if kind == "Api" and "&" in name:  # WebGPU's node&operator&program
            on_gpu[name.split("&")[-2], name].append(event["dur"])
        elif kind == "Kernel":  # CUDA's
            on_gpu[args.get("op_name") or name, name].append(event["dur"])
        elif kind == "Node" and name.endswith("_kernel_time"):
            if args.get("provider") == "CPUExecutionProvider":
                on_cpu[args["op_name"], name].append(event["dur"])
            else:
                queued = True
    if queued and not on_gpu:
        raise HostOnlyError
    found: Operators = {}
    for (operator, _), micros in (on_gpu or on_cpu).items():
        # The median over steps, which drops the cold first one.
        size = max(1, len(micros) // steps)
        totals = [sum(micros[start : start + size]) for start in range(0, len(micros), size)]
        seconds, calls = found.get(operator, (0, 0))
        share = len(totals) / steps
        found[operator] = seconds + median(totals) * share / 1e6, calls + len(micros) / steps
    return found
