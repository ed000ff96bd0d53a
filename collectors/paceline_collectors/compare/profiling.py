"""Chooses the changes to explain, and the profilers for each."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

from ..backends import is_gpu, kind_of
from ..builds.snapshot import Snapshot
from ..causes import by_operators, by_stacks
from ..causes.by_operators import HostOnlyError
from ..causes.inquiry import PATIENCE, Inquiry
from ..causes.shares import Account, Change
from ..measure import device_time
from ..measure.channel import OutOfTimeError
from ..measure.sides import Both, SideError
from ..measure.trial import Trial
from ..metrics.device import COLD_DEVICE_TIME, DEVICE_TIME
from ..results.format import Pair, Profile
from ..worker.protocol import Profiler
from . import aided_pairs, efforts
from .evidence import Evidence

# Changed cases that are profiled. The rest mostly have the same cause.
_PROFILED = 5
_PROFILERS = {"onnxruntime": Profiler.ONNX_RUNTIME, "torch": Profiler.TORCH, "jax": Profiler.JAX}
# The standard error of a share that is only a hint.
_ROUGH = 0.1
_NO_TIME = "the time ran out before the cause could be named"
_HOST_ONLY = "this backend reports only host time, so no operator is blamed"


def explain_changes(
    snapshots: Both[Snapshot],
    cases: list[Evidence],
    pairs: list[Pair],
    progress: Callable[[str, float], None],
    deadline: float,
) -> None:
    both = list(zip(pairs, cases, strict=True))
    for pair, evidence in both:
        for cold in [m for m in pair.metrics if m.head.metric == COLD_DEVICE_TIME.name]:
            if cold.verdict == "regression" and not cold.is_echo:
                passes, change = by_operators.paired(evidence.passes), _change(cold)
                found = by_operators.on_the_device(passes, change, attrgetter("when_cold"))
                cold.profile = _profile(f"{Profiler.CUPTI}, {COLD_DEVICE_TIME.name}", found, change)
    changed = sorted((e for e in both if _has_changed(*e)), key=lambda e: -(e[0].ratio or 1))
    # A command's cases all come from one run.
    worst = {e.job.source if e.job.is_command else e: (p, e) for p, e in reversed(changed)}
    chosen = [each for each in changed if each in worst.values()][:_PROFILED]
    for rank, (pair, evidence) in enumerate(chosen, 1):
        progress(f"profiling {evidence.job.series}", 1)
        kernels = [m for m in pair.metrics if m.head.metric == DEVICE_TIME.name]
        change = _change(kernels[0] if evidence.has_slower_kernels else pair)
        # The worst get the most, and leave some for the next.
        left = (deadline - time.monotonic()) / (1 if rank == len(chosen) else 3)
        inquiry = Inquiry(
            snapshots,
            evidence.jobs,
            change,
            change.before,
            patience=min(PATIENCE / rank, left),
            deadline=deadline,
        )
        try:
            pair.profile = explain(inquiry, evidence)
        except OutOfTimeError:
            pair.profile = Profile("", note=_NO_TIME)
            return


def _has_changed(pair: Pair, evidence: Evidence) -> bool:
    is_time = pair.head.unit == "s" or pair.head.unit.endswith("/s")
    is_profilable = evidence.job.is_timed or (
        evidence.job.is_command and is_time and not pair.head.is_aside
    )
    verdict = evidence.decision and evidence.decision.verdict
    has_moved = verdict in ("regression", "improvement") or evidence.has_slower_kernels
    return bool(is_profilable and has_moved and pair.ratio and (pair.base.value() or 0) > 0)


def _change(pair: Pair) -> Change:
    """A command's rate goes by the seconds of one of its items."""
    seconds, ratio = pair.base.seconds() or 1, pair.ratio or 2
    is_bare_rate = pair.base.unit != "s" and not pair.base.work
    least = (pair.low if ratio > 1 else pair.high) or 1
    return Change(1 / seconds if is_bare_rate else seconds, ratio, sorted((1, least, ratio))[1])


def _profile(profiler: str, found: Account, change: Change, note: str = "") -> Profile:
    if found.error > _ROUGH and found.lacks:
        rough = f"the profile was brief, so shares may be off by {min(1, 2 * found.error):.0%}"
        note = "; ".join(filter(None, [rough if found.operators else _NO_TIME, note]))
    return Profile(profiler, found.operators, note, change.seconds, found.graph)


def explain(inquiry: Inquiry, evidence: Evidence) -> Profile | None:
    if evidence.job.is_command:
        found = by_stacks.of_a_command(replace(inquiry, cost=evidence.seconds_of_a_run))
        return _profile(found.profiler, found.account, inquiry.change, found.hint)
    if kind_of(evidence.sides.head.setup.device) in ("ocl", "mps"):
        return Profile(Profiler.TORCH.value, note=_HOST_ONLY)
    inquiry = replace(
        inquiry,
        cost=max(
            [side.looped.cost for pair in evidence.seen[-1:] for side in pair.sides]
            or [inquiry.cost]
        ),
        has_aids=bool(evidence.aided),
        without_reset=bool(evidence.spares_reset),
        waits=evidence.waits,
        warm_up=efforts.before_a_profile(evidence),
    )
    try:
        return _of_a_step(inquiry, evidence)
    except HostOnlyError:
        return Profile(Profiler.ONNX_RUNTIME.value, note=_HOST_ONLY)
    except SideError as failure:
        return Profile("", note=f"profiling failed: {str(failure.error).splitlines()[0]}")


def _of_a_step(inquiry: Inquiry, evidence: Evidence) -> Profile | None:
    setup, profile = evidence.sides.head.setup, None
    on_gpu = is_gpu(setup.device) or "webgpu" in setup.device
    libraries = {setup.runtime, *(name for side in evidence.sides for name in side.runtimes)}
    if setup.runtime != evidence.sides.base.setup.runtime and evidence.sides.base.setup.runtime:
        libraries = set()  # their operators have nothing in common
    libraries -= {"jax"} if on_gpu else set()
    runtimes = [profiler for name, profiler in _PROFILERS.items() if name in libraries]
    if not runtimes and device_time.profiler_of(setup) is Profiler.CUPTI:
        runtimes = [Profiler.CUPTI]
    for profiler in runtimes:
        name, found = _by_operators(inquiry, evidence, profiler, on_gpu=on_gpu)
        profile = _profile(name, found, inquiry.change)
        if found.explains:
            return profile
        if note := by_operators.overlap(by_operators.paired(evidence.passes), inquiry.change):
            return _profile(name, replace(found, error=0), inquiry.change, note)
    if kind_of(setup.device).startswith(("wasm", "browser")):  # no sampler sees into a page
        return profile
    with suppress(by_stacks.ElsewhereError):
        sampled = by_stacks.of_a_step(inquiry)
        name = sampled.profiler + ", host time" * on_gpu
        if sampled.account.operators or not (profile and profile.operators):
            profile = _profile(name, sampled.account, inquiry.change, sampled.hint)
    return profile


def _by_operators(
    inquiry: Inquiry, evidence: Evidence, profiler: Profiler, *, on_gpu: bool
) -> tuple[str, Account]:
    def prepare(trial: Trial) -> None:
        if inquiry.has_aids:
            aided_pairs.share_a_core(trial, evidence)

    if not on_gpu:
        return profiler.value, by_operators.of_the_host(inquiry, profiler, prepare)
    if profiler is Profiler.TORCH and evidence.has_the_same_kernel_time:
        return f"{profiler}, host time", by_operators.of_the_host(inquiry, profiler, prepare)
    # Those that gave the device's time will do, if they have the operators.
    passes = by_operators.paired(evidence.passes)
    is_same = profiler is device_time.profiler_of(evidence.sides.head.setup)
    if not (passes and is_same and device_time.passes(profiler, inquiry.cost)[0].with_operators):
        passes = by_operators.take(inquiry, profiler, 0, prepare)
    found = by_operators.on_the_device(passes, inquiry.change)
    overlaps = by_operators.overlap(passes, inquiry.change)
    if found.lacks and not (found.explains or overlaps):  # three passes prove only a stark change
        with suppress(OutOfTimeError):
            passes += by_operators.take(inquiry, profiler, 0, prepare)
        found = by_operators.on_the_device(passes, inquiry.change)
    if found.explains or overlaps or not any(each.head.on_host for each in passes):
        return f"{profiler}, device time", found
    return f"{profiler}, host time", by_operators.of_the_host(inquiry, profiler, prepare)
