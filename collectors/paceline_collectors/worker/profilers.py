"""Per-operator times of a step. Each profiler gives seconds and calls per step, by name."""

import cProfile
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from ..backends import Backend
from ..backends.onnx_trace import HostOnlyError, OnnxTrace
from .protocol import Operators, Pass, Profile, Profiler

Run = Callable[[], object]
# These take as long as the host's memory does, so they are no part of the device time.
_HOST_COPIES = ("Memcpy HtoD", "Memcpy DtoH", "Memcpy M2D", "Memcpy D2M")


class Recorder:
    def __init__(self) -> None:
        self._passes: list[Pass] = []
        self._steps = 1  # the case's first call
        self._trace: OnnxTrace | None = None

    def trace_onnx(self, backend: Backend) -> None:
        """For the case that is set up next."""
        self._trace = backend.trace_onnx()
        self._steps = 1 if self._trace.recording is nullcontext else 0

    def record(self, run: Run, request: Profile) -> None:
        self._steps += request.steps
        if request.profiler is Profiler.ONNX_RUNTIME:
            assert self._trace
            with self._trace.recording():
                for _ in range(request.steps):
                    run()
        elif request.profiler is Profiler.TORCH:
            self._passes.append(
                torch_pass(run, request.steps, with_operators=request.with_operators)
            )
        else:
            self._passes.append(Pass(python(run, request.steps)))

    def passes(self) -> list[Pass] | None:
        """None where the backend has only host time."""
        if not self._trace:
            return self._passes
        try:
            return [onnx_pass(self._trace.events(), self._steps)]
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


def torch_pass(run: Run, steps: int, *, with_operators: bool = True) -> Pass:
    """On a GPU, the kernels' own time."""
    import torch

    device = next((gpu for gpu in ("cuda", "xpu") if getattr(torch, gpu).is_initialized()), None)
    # torch.profiler's engine, without the seconds that it spends importing the compiler.
    recording = torch.autograd.profiler.profile(
        use_device=device, use_kineto=True, use_cpu=with_operators or not device
    )
    with recording as profiler:
        for _ in range(steps):
            run()
    if device:
        return kernels_pass(profiler.kineto_results.events(), torch.autograd.DeviceType.CPU, steps)
    found = {
        event.key: (event.self_cpu_time_total / 1e6 / steps, event.count / steps)
        for event in profiler.key_averages()
        if event.self_cpu_time_total and not event.is_user_annotation
    }
    return Pass(found)


def kernels_pass(events: Iterable[Any], host: object, steps: int) -> Pass:
    """From Kineto's events. A kernel goes by its ATen operator, or else by its own name."""
    launchers, kernels = {}, []
    for event in events:
        if event.is_user_annotation():  # on the device too, where it spans the real kernels
            continue
        if event.device_type() != host:
            kernels.append((event.name(), event.linked_correlation_id(), event.duration_ns() / 1e9))
        elif not event.linked_correlation_id() and event.name().startswith("aten::"):
            launchers[event.correlation_id()] = event.name()
    seconds, calls = defaultdict[str, float](float), defaultdict[str, set[int]](set)
    for number, (kernel, launcher, duration) in enumerate(kernels):
        name = launchers.get(launcher) or _kernel_name(kernel)
        seconds[name] += duration
        calls[name].add(launcher if launcher in launchers else -number)
    own = [duration for kernel, _, duration in kernels if not kernel.startswith(_HOST_COPIES)]
    operators = {name: (total / steps, len(calls[name]) / steps) for name, total in seconds.items()}
    # With no kernel at all, the profiler may just as well have been refused the device.
    return Pass(operators, sum(own) / steps, len(own) / steps) if own else Pass(operators)


@cache
def _kernel_name(signature: str) -> str:
    """`scale` for `void scale<float>(float*, int)`."""
    plain = signature.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split(r"[<(]", plain)[0].strip() or signature


def onnx_pass(events: Iterable[dict[str, Any]], steps: int) -> Pass:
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
    if not on_gpu:
        return Pass(found)
    return Pass(found, sum(s for s, _ in found.values()), sum(c for _, c in found.values()))
