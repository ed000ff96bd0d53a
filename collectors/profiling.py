"""Names the operators behind a change, by profiling both sides outside the timed runs."""

from contextlib import ExitStack
from statistics import median_low
from typing import Any

from .backends import is_gpu, kind_of
from .client import CaseError, Worker
from .plan import Job
from .record import Operator, Profile
from .slots import Build

_SHOWN = 8
_PASSES, _PASS_SECONDS, _MAX_STEPS = 5, 0.01, 200
# The share of a change that a runtime's operators must hold, or Python is profiled instead.
_EXPLAINED = 0.3
_NAMES = {"onnxruntime": "ONNX Runtime", "torch": "torch.profiler", "python": "cProfile"}
_HOST_ONLY = "this backend reports only host time, so no operator is blamed"


def explain(
    builds: tuple[Build, Build],
    job: Job,
    libraries: set[str],
    seconds: tuple[float, float],
    together: bool,
) -> Profile:
    """`seconds` is a step's time on each side; `libraries` are those that it loaded."""
    runtimes = [
        name for name in ("onnxruntime", "torch") if name in libraries or name == job.setup.runtime
    ]
    if kind_of(job.setup.device) in ("ocl", "mps"):
        return Profile(_NAMES["torch"], note=_HOST_ONLY)
    change = seconds[1] - seconds[0]
    for kind in [*runtimes, "python"]:
        try:
            before, after = _profile(builds, job, kind, max(seconds), together)
        except CaseError as error:
            return Profile(_NAMES[kind], note=f"profiling failed: {str(error).splitlines()[0]}")
        if before is None or after is None:
            return Profile(_NAMES[kind], note=_HOST_ONLY)
        operators = _moved(before, after, change)
        held = sum(share for op in operators if (share := (op.after - op.before) / change) > 0)
        if held >= _EXPLAINED or kind == "python":
            break
    on_gpu = is_gpu(job.setup.device) or "webgpu" in job.setup.device
    clock = "host time" if kind == "python" else "device time"
    return Profile(_NAMES[kind] + f", {clock}" * on_gpu, operators)


def _profile(
    builds: tuple[Build, Build], job: Job, kind: str, seconds: float, together: bool
) -> list[dict[str, Any] | None]:
    if together:
        return _in_turns(list(builds), job, kind, seconds)
    return [_in_turns([build], job, kind, seconds)[0] for build in builds]


def _in_turns(
    builds: list[Build], job: Job, kind: str, seconds: float
) -> list[dict[str, Any] | None]:
    steps = max(1, min(_MAX_STEPS, round(_PASS_SECONDS / seconds)))
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(build)) for build in builds]
        for worker in workers:
            worker.ask("start_profiling", kind=kind, **job.address())
            worker.pause()
        for _ in range(_PASSES if seconds < 0.5 else 1):
            for worker in workers:
                worker.take_turn("profile", steps=steps)
        return [_typical(worker.take_turn("profiles")) for worker in workers]


def _typical(passes: list[dict[str, Any]] | None) -> dict[str, Any] | None:
    if passes is None:
        return None
    names = {name for one in passes for name in one}
    return {name: median_low([one.get(name, [0, 0]) for one in passes]) for name in names}


def _moved(before: dict[str, Any], after: dict[str, Any], change: float) -> list[Operator]:
    """Those that moved furthest the way the step did, then those whose count changed."""
    operators = []
    for name in sorted(before.keys() | after.keys()):
        (old, old_calls), (new, new_calls) = (side.get(name, (0, 0)) for side in (before, after))
        if (new - old) / change > 0.03 or round(old_calls, 1) != round(new_calls, 1):
            operators.append(Operator(name, old, new, round(old_calls, 1), round(new_calls, 1)))
    return sorted(operators, key=lambda op: -(op.after - op.before) / change)[:_SHOWN]
