"""Measures cases as a plain loop would: each side in a process of its own, with nothing else set
up. The processes are fresh, but for a look that watches which code the cases use."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

import msgspec

from ..builds.snapshot import Snapshot
from ..measure import device_time
from ..measure.channel import SkippedError
from ..measure.observation import Observation
from ..measure.sides import Both, Side, SideError
from ..measure.trial import Trial, has_room_for_company
from ..measure.worker_client import new_seed
from ..metrics.definition import Source
from ..system.threads import in_the_background
from ..worker.protocol import Pass, Started
from ..worker.sampling import STALL_CALLS, Effort
from . import efforts, estimates
from .changed_code import ChangedCode
from .evidence import Evidence
from .pairs import PairSeen

# Seconds. Where a start takes longer, a thorough loop costs less than starting again for one.
_DEAR_START = 1.0
# Of a case's share of the budget. A watched look makes only one more call of this length.
_SLOW_CALL = 0.1


@dataclass
class _Visit:
    """Of one case."""

    is_brief: bool
    seen: dict[Side, Observation] = field(default_factory=dict)
    passes: dict[Side, list[Pass]] = field(default_factory=dict)
    # Whether each side went on without its reset, where that was tried.
    spared: dict[Side, bool] = field(default_factory=dict)
    seconds: float = 0


def trials_of(
    snapshots: Both[Snapshot], leader: Side, caches: int, changed: ChangedCode | None = None
) -> dict[Side, Trial]:
    """One for each side, in their order."""
    seed = new_seed()
    return {
        side: Trial(
            {side: snapshot},
            forked=False,
            caches=caches,
            seed=seed,
            twins=changed.twins[side] if changed else None,
        )
        for side, snapshot in snapshots.led_by(leader).items()
    }


class PlainPair:
    """One pair for each of some cases that share a process."""

    def __init__(
        self,
        snapshots: Both[Snapshot],
        cases: list[Evidence],
        trials: dict[Side, Trial],
        changed: ChangedCode | None = None,
    ) -> None:
        """With `changed`, it is a watched look."""
        self._snapshots, self.cases, self.trials, self._changed = snapshots, cases, trials, changed
        self._visits = {
            each: _Visit(
                bool(changed)
                or (not each.fresh and (not each.watched or each.looks_gross or each.looks_worse()))
            )
            for each in cases
        }
        self._import_seconds, self._is_over = 0.0, False
        # With cores to spare: runs something while the pair goes on.
        self.meanwhile: Callable[[Callable[[], None]], object] | None = None

    def import_ahead(self, side: Side) -> None:
        began, seconds = time.monotonic(), 0.0
        try:
            seconds = self.trials[side].import_ahead({side: self.cases[0].jobs[side]})
        except SideError:  # it will fail again, where the case can be blamed
            self.trials[side].stop()
        # The next pair will not have started early.
        self._import_seconds = max(seconds, time.monotonic() - began)

    def measure(self, share: float, allowance: float, before: Callable[[Evidence], None]) -> None:
        """A case's `share` of the budget is seconds, like its `allowance` for calls in a row."""
        first, second = (
            partial(self._run, side, trial, share, allowance, before)
            for side, trial in self.trials.items()
        )
        beside: list[Future[None]] = []

        def start_the_second(started: Started) -> None:
            # A watched look need only tell a gross change.
            if self._changed and not beside and has_room_for_company(started):
                beside.append(in_the_background(second))

        try:
            first(start_the_second)
            beside[0].result() if beside else second()
        finally:  # what both sides have given counts, whatever stopped the rest
            self._is_over = True
            for evidence, visit in self._visits.items():
                if len(visit.seen) == len(Side) and not evidence.is_broken:
                    self._add(evidence, visit)

    def _run(
        self,
        side: Side,
        trial: Trial,
        share: float,
        allowance: float,
        before: Callable[[Evidence], None],
        once_started: Callable[[Started], None] = lambda started: None,
    ) -> None:
        live = [evidence for evidence in self.cases if not evidence.is_broken]
        profiled = [each for each in live if not each.has_aids and each.needs_device_time]
        for evidence in takewhile(lambda _: not self._is_over, live):
            before(evidence)
            visit, began = self._visits[evidence], time.monotonic()
            try:
                self._start(trial, side, evidence)
                once_started(trial.started[side])
                if self.meanwhile and not (visit.seen or evidence.fresh or self._changed):
                    self.meanwhile(partial(trial.make_parents, {side: evidence.jobs[side]}))
                is_dear = self._import_seconds + time.monotonic() - began > _DEAR_START
                if is_dear and not visit.seen and not self._changed and allowance > _DEAR_START:
                    visit.is_brief = False
                effort = (
                    efforts.look(share)
                    if visit.is_brief
                    else _effort(side, evidence, visit, allowance)
                )
                if self._changed and not evidence.watched:
                    effort = replace(effort, slow_call=_SLOW_CALL * share)
                elif self._changed and side is Side.HEAD:
                    effort = replace(effort, stall_calls=STALL_CALLS, allowance=allowance)
                # CUPTI costs next to nothing, for a case that is still set up at the end.
                is_cheap = (
                    evidence is live[-1] and trial.started[side].has_card and not self._changed
                )
                if is_cheap and evidence not in profiled and evidence.needs(Source.DEVICE_PROFILE):
                    profiled.append(evidence)
                visit.seen[side] = trial.observe(
                    effort,
                    check=not evidence.fresh and not self._changed,
                    keep=evidence is live[-1] and evidence in profiled,
                )
            except SideError as failure:
                trial.stop()  # its device or heap may be in any state now
                # Watching may itself be at fault, as when Numba meets a mark.
                if not self._changed or isinstance(failure.error, SkippedError):
                    evidence.fail(side, failure.error)
            finally:
                visit.seconds += time.monotonic() - began
        for evidence in [each for each in reversed(profiled) if not each.is_broken]:
            if seen := self._visits[evidence].seen.get(side):
                self._visits[evidence].passes[side] = _passes(trial, side, evidence, seen)
        trial.stop()

    def _start(self, trial: Trial, side: Side, evidence: Evidence) -> None:
        spared = self._visits[evidence].spared
        without_reset = evidence.spares_reset if all([*spared.values()]) else False
        trial.start({side: evidence.jobs[side]}, with_scores=True, without_reset=without_reset)
        if evidence.spares_reset is None:
            spared[side] = bool(trial.started[side].spares_reset)

    def _add(self, evidence: Evidence, visit: _Visit) -> None:
        if visit.spared:
            evidence.spares_reset = all(visit.spared.values())
            # One side has had the warmer caches. A watched look still shows what the case uses.
            if any(visit.spared.values()) and not (evidence.spares_reset or self._changed):
                return
        sides = Both.of(visit.seen)
        estimate = estimates.of_values(sides.base.seconds, sides.head.seconds)
        ahead = self._import_seconds / len(self.cases)
        importing = ahead + sum(side.started.importing for side in sides)
        seconds = visit.seconds + ahead
        pair = PairSeen(sides, estimate, seconds, is_brief=visit.is_brief, importing=importing)
        if self._changed:
            evidence.add_watched(pair, has_other_doubts=self._changed.is_beyond_watching)
            return
        evidence.add(pair, self._snapshots, is_plain=True)
        if len(visit.passes) == len(Side) and not evidence.shared_pairs:
            evidence.add_passes(Both.of(visit.passes))


def _effort(side: Side, evidence: Evidence, visit: _Visit, allowance: float) -> Effort:
    if side is Side.HEAD:
        calls = efforts.heads_calls(evidence) if evidence.plain else STALL_CALLS
    else:
        calls = efforts.bases_calls(evidence, visit.seen[Side.HEAD].tail if visit.seen else None)
    effort = efforts.plain(evidence, side, allowance)
    return replace(effort, stall_calls=calls, confirms=side is Side.HEAD)


def _passes(trial: Trial, side: Side, evidence: Evidence, seen: Observation) -> list[Pass]:
    report = seen.report
    setup = msgspec.structs.replace(
        evidence.job.setup, device=report.device, environment=report.environment
    )
    if not (profiler := device_time.profiler_of(setup)):
        return []
    with suppress(SideError):  # the case's times stand without them
        trial.prepare_profile({side: evidence.jobs[side]}, profiler)
        requests = device_time.passes(profiler, evidence.sides.base.case.seconds() or seen.seconds)
        return trial.profile(requests)[side] or []
    trial.stop()
    return []
