"""Kernel times for ONNX Runtime on CUDA, whose wheels are built without CUPTI.

torch's profiler sees every kernel of the process. Each belongs to the node that was running on the
host when it was launched.
"""

import importlib.util
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .onnx_trace import Event, OnnxTrace

# When it was launched and how long it ran, in microseconds, and its name.
Kernel = tuple[float, float, str]


def with_kernels(trace: OnnxTrace) -> OnnxTrace:
    if not importlib.util.find_spec("torch"):
        return trace
    import torch

    if not torch.cuda.is_available():
        return trace
    kernels: list[Kernel] = []

    @contextmanager
    def recording() -> Iterator[None]:
        profile = torch.autograd.profiler.profile(use_device="cuda", use_kineto=True, use_cpu=False)
        with profile as profiler:
            yield
        kernels.extend(_launched(profiler.kineto_results.events(), torch.autograd.DeviceType.CPU))

    with recording():  # its first start takes long
        pass
    return OnnxTrace(lambda: attributed(trace.events(), kernels), recording)


def _launched(events: list[Any], host: object) -> Iterator[Kernel]:
    calls = {
        e.correlation_id(): e
        for e in events
        if e.device_type() == host and e.name().startswith("cu")
    }
    for event in events:
        call = calls.get(event.correlation_id())
        if call and event.device_type() != host and not event.name().startswith("Memcpy"):
            middle = call.start_ns() + call.duration_ns() // 2
            yield middle / 1000, event.duration_ns() / 1000, event.name()


def attributed(events: list[Event], kernels: Iterable[Kernel]) -> list[Event]:
    """The kernels, as a build with CUPTI would list them."""
    nodes = [e for e in events if e.get("cat") == "Node" and e["name"].endswith("_kernel_time")]
    nodes.sort(key=lambda node: node["ts"])
    starts, found = [node["ts"] for node in nodes], list(nodes)
    for launched, duration, name in kernels if nodes else ():
        node = nodes[max(0, bisect_right(starts, launched) - 1)]
        args = {"op_name": node["args"]["op_name"]}
        found.append(
            {"cat": "Kernel", "name": f"{node['name']} {name}", "dur": duration, "args": args}
        )
    return found
