"""Explains a change by a runtime's own profiler."""

from collections.abc import Callable
from operator import attrgetter
from statistics import median

from ..measure import device_time
from ..measure.sides import Both, Side
from ..measure.trial import Trial
from ..worker.protocol import Operators, Pass, Profiler
from . import operators
from .inquiry import Inquiry
from .shares import Account, Change

Passes = list[Both[Pass]]
# Copies beside the kernels move the count of those that run at a time by less.
_OVERLAPS = 1.15


class HostOnlyError(Exception):
    """The backend times only the queueing of its work."""


def paired(passes: Both[list[Pass]]) -> Passes:
    return [Both(*two) for two in zip(*passes, strict=False)]


def on_the_device(
    passes: Passes, change: Change, table: Callable[[Pass], Operators] = attrgetter("operators")
) -> Account:
    """A device's own clock can be taken as it is."""
    exact = Change(change.before, change.ratio, change.ratio)
    return operators.account([each.map(table) for each in passes], exact)


def overlap(passes: Passes, change: Change) -> str:
    """A note, if the change comes with one in how many kernels run at a time."""
    timed = [each for each in passes if all(one.device_time for one in each)]
    if not timed:
        return ""
    old, new = (
        median(sum(s for s, _ in one.operators.values()) / (one.device_time or 1) for one in side)
        for side in zip(*timed, strict=True)
    )
    is_cause = new > _OVERLAPS * old if change.ratio < 1 else old > _OVERLAPS * new
    return f"{old:.1f} kernels ran at a time before, and {new:.1f} after" if is_cause else ""


def on_the_host(passes: Passes, change: Change) -> Account:
    """By each operator's share of its pass, in which the machine's speed cancels out."""

    def scaled(one: Pass, total: float) -> Operators:
        table = one.on_host or one.operators
        return {name: (s * total / one.seconds, calls) for name, (s, calls) in table.items()}

    passes = [each for each in passes if all(one.seconds for one in each)]
    seen = median([each.head.seconds / each.base.seconds for each in passes] or [1])
    rounds = [Both(*map(scaled, each, change.totals)) for each in passes]
    return operators.account(rounds, change.held_to(seen))


def take(
    inquiry: Inquiry, profiler: Profiler, seconds: float, prepare: Callable[[Trial], None]
) -> Passes:
    """From new processes. With no `seconds`, as many as a device's clock needs."""
    requests = device_time.passes(profiler, inquiry.cost, to_explain=True, to_fill=seconds)
    found = dict[Side, list[Pass] | None]()
    for sides in [list(Side)] if inquiry.has_aids else [[side] for side in Side]:
        with inquiry.trial(*sides) as trial:
            trial.prepare_profile(
                inquiry.jobs.led_by(Side.BASE), profiler, without_reset=inquiry.without_reset
            )
            prepare(trial)
            found |= trial.profile(requests)
    if None in found.values():
        raise HostOnlyError
    return paired(Both.of(found).map(lambda passes: passes or []))


def of_the_host(inquiry: Inquiry, profiler: Profiler, prepare: Callable[[Trial], None]) -> Account:
    passes: Passes = []

    def more(seconds: float) -> Account:
        passes.extend(take(inquiry, profiler, seconds, prepare))
        return on_the_host(passes, inquiry.change)

    return [*inquiry.accounts(more)][-1]
