"""Names the operators behind a change, by profiling both sides outside the timed runs."""

from contextlib import ExitStack
from statistics import median_low

from ..backends import is_gpu, kind_of
from ..builds.snapshot import Snapshot
from ..measure.jobs import Job
from ..measure.worker_client import CaseError, Worker
from ..results.format import Operator, Profile
from ..worker import protocol
from ..worker.protocol import Operators, Profiler
from .sides import Both

# Operators per profile, and the share of the change below which one is left out.
_SHOWN, _LEAST_SHARE = 8, 0.03
# A median over short passes; the profilers' own cost grows with the steps that they record.
_PASSES, _PASS_SECONDS, _MAX_STEPS = 5, 0.01, 200
# The share of a change that a runtime's operators must hold, or Python is profiled instead.
_EXPLAINED = 0.3
_PROFILERS = {"onnxruntime": Profiler.ONNX_RUNTIME, "torch": Profiler.TORCH}
# Seconds. A longer step gets one pass.
_SLOW_STEP = 0.5
_HOST_ONLY = "this backend reports only host time, so no operator is blamed"


def explain(
    snapshots: Both[Snapshot],
    job: Job,
    libraries: set[str],
    seconds: Both[float],
    together: bool,
) -> Profile:
    """`seconds` is a step's time on each side; `libraries` are those that it loaded."""
    runtimes = [
        kind for name, kind in _PROFILERS.items() if name in libraries or name == job.setup.runtime
    ]
    if kind_of(job.setup.device) in ("ocl", "mps"):
        return Profile(Profiler.TORCH.value, note=_HOST_ONLY)
    change = seconds.head - seconds.base
    for kind in [*runtimes, Profiler.PYTHON]:
        try:
            before, after = _profile(snapshots, job, kind, max(seconds), together)
        except CaseError as error:
            return Profile(kind.value, note=f"profiling failed: {str(error).splitlines()[0]}")
        if before is None or after is None:
            return Profile(kind.value, note=_HOST_ONLY)
        operators = _moved(before, after, change)
        held = sum(share for op in operators if (share := (op.after - op.before) / change) > 0)
        if held >= _EXPLAINED or kind is Profiler.PYTHON:
            break
    on_gpu = is_gpu(job.setup.device) or "webgpu" in job.setup.device
    clock = "host time" if kind is Profiler.PYTHON else "device time"
    return Profile(f"{kind}, {clock}" if on_gpu else kind.value, operators)


def _profile(
    snapshots: Both[Snapshot], job: Job, kind: Profiler, seconds: float, together: bool
) -> list[Operators | None]:
    if together:
        return _in_turns(list(snapshots), job, kind, seconds)
    return [_in_turns([snapshot], job, kind, seconds)[0] for snapshot in snapshots]


def _in_turns(
    snapshots: list[Snapshot], job: Job, kind: Profiler, seconds: float
) -> list[Operators | None]:
    steps = max(1, min(_MAX_STEPS, round(_PASS_SECONDS / seconds)))
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(snapshot)) for snapshot in snapshots]
        for worker in workers:
            worker.ask(protocol.Start(job.address, kind))
            worker.pause()
        for _ in range(_PASSES if seconds < _SLOW_STEP else 1):
            for worker in workers:
                worker.take_turn(protocol.Profile(steps))
        return [_typical(worker.take_turn(protocol.Profiles())) for worker in workers]


def _typical(passes: list[Operators] | None) -> Operators | None:
    if passes is None:
        return None
    names = {name for one in passes for name in one}
    return {name: median_low([one.get(name, (0, 0)) for one in passes]) for name in names}


def _moved(before: Operators, after: Operators, change: float) -> list[Operator]:
    """Those that moved furthest the way the step did, then those whose count changed."""
    operators = []
    for name in sorted(before.keys() | after.keys()):
        (old, old_calls), (new, new_calls) = (side.get(name, (0, 0)) for side in (before, after))
        if (new - old) / change > _LEAST_SHARE or round(old_calls, 1) != round(new_calls, 1):
            operators.append(Operator(name, old, new, round(old_calls, 1), round(new_calls, 1)))
    return sorted(operators, key=lambda op: -(op.after - op.before) / change)[:_SHOWN]
