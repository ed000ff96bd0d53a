"""Gives each open case its next pair of processes: a plain one, or aided ones in batches.

A batch starts its pairs at the same moment, since that is most of a pair's cost on a GPU. Then it
times them one after another.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..builds.snapshot import Snapshot
from ..measure import device_time, parents
from ..measure.plain_check import Outcome
from ..measure.sides import Both, Side, SideError
from ..measure.trial import Trial
from ..metrics.definition import Source
from ..system.machine import usable_cores
from ..system.memory import free_memory
from ..system.threads import concurrently, in_the_background
from . import aided_pairs, stopping_rule
from .changed_code import ChangedCode
from .evidence import Evidence
from .plain_pairs import PlainPair, trials_of

# Cores that a pair needs to start at full speed. With fewer than two pairs' worth, none share.
_CORES_PER_PAIR, _LEAST_CORES = 2, 8
# The share of the free memory that a batch may take.
_MEMORY_SHARE = 0.4
# Pairs that start together cost little more than one, and a verdict may need them.
_LEAST_BATCH = 6
# Bytes of device memory that a batch may hold, where one pair does not need more.
_DEVICE_MEMORY = 16e9


@dataclass(eq=False)
class Group:
    """Cases that share a process."""

    cases: list[Evidence]
    # Its pairs so far, by which the sides take turns to lead.
    plain: int = 0
    aided: int = 0
    # Which of its compilers' caches is the newest.
    caches: int = 0
    # Those that the schedule wants measured next.
    due: list[Evidence] = field(default_factory=list)

    def waiting(self, *, plain: bool) -> list[Evidence]:
        return [each for each in self.due if each.is_open and each.wants_plain == plain]

    @property
    def wanted_pairs(self) -> int:
        """A step that waits for more than its card may share a port, and gets no company."""
        cases = self.waiting(plain=False)
        if any(e.check is Outcome.OPEN and e.waits and not e.has_only_a_card for e in cases):
            return 1
        return max(_LEAST_BATCH, *(stopping_rule.pairs_to_next_look(len(e.aided)) for e in cases))

    @property
    def host_memory(self) -> int:
        pairs = (pair.sides for evidence in self.cases for pair in evidence.looks)
        return max(sum(side.started.host_memory for side in pair) for pair in pairs)

    @property
    def device_memory(self) -> int:
        return max(sum(side.case.memory for side in evidence.sides) for evidence in self.cases)


def _leader(pairs: int) -> Side:
    """Going first may be an advantage."""
    return Side.BASE if pairs % 2 else Side.HEAD


@dataclass
class Runner:
    snapshots: Both[Snapshot]
    # Told of a case before each of its pairs, and whenever it has new evidence.
    before: Callable[[Evidence], None]
    after: Callable[[Evidence], None]
    # Seconds: a case's share of the budget, and what a side may spend on calls in a row in a pair.
    share: float = 0
    allowance: float = 0
    lanes: int = field(
        default_factory=lambda: (
            usable_cores() // _CORES_PER_PAIR if usable_cores() >= _LEAST_CORES else 1
        )
    )
    # By source: the processes that wait for a first look at one of its cases.
    _early: dict[str, dict[Side, Trial]] = field(default_factory=dict)

    def start_early(self) -> None:
        """Listing the cases takes one import of their libraries, and so does the first look."""
        for source in self.snapshots.head.project.sources[:1]:
            self._early[source] = trials_of(self.snapshots, Side.HEAD, 0)
            for trial in self._early[source].values():
                trial.start_early(source)

    def stop_the_early(self) -> None:
        while self._early:
            concurrently(Trial.stop, list(self._early.popitem()[1].values()))

    def look(self, groups: list[Group], deadline: float, changed: ChangedCode | None) -> None:
        """A first pair for each case that is due; with `changed`, a watched one."""
        pairs = []
        for group in groups:
            early = None if changed else self._early.pop(group.due[0].job.source, None)
            trials = early or trials_of(self.snapshots, Side.HEAD, -bool(changed), changed)
            pairs.append(PlainPair(self.snapshots, group.due, trials, changed))
        self.stop_the_early()
        self._run_plainly(pairs, deadline)

    def round(self, groups: list[Group], deadline: float) -> None:
        """At least one pair for each group: a plain one, if any of its cases wants that."""
        plain = [group for group in groups if group.waiting(plain=True)]
        for start in range(0, len(plain), self.lanes):
            self._run_plainly(
                list(map(self._plain_pair, plain[start : start + self.lanes])), deadline
            )
        waiting = [group for group in groups if group.waiting(plain=False) and group not in plain]
        while waiting:
            batch = self._next_batch(waiting)
            self._run(batch, deadline)
            waiting = [group for group in waiting if group not in batch]

    def _run_plainly(self, pairs: list[PlainPair], deadline: float) -> None:
        trials = [trial for pair in pairs for trial in pair.trials.values()]
        for trial in trials:
            trial.deadline = deadline
        for pair in pairs if self.lanes > 1 else ():
            pair.meanwhile = in_the_background
        try:
            starting = [(pair, side) for pair in pairs for side in Side]
            for started in concurrently(lambda entry: PlainPair.import_ahead(*entry), starting):
                started.result()
            for pair in pairs:
                pair.measure(self.share, self.allowance, self.before)
                for evidence in pair.cases:
                    self.after(evidence)
        finally:
            concurrently(Trial.stop, trials)

    def _plain_pair(self, group: Group) -> PlainPair:
        cases = group.waiting(plain=True)
        if any(evidence.fresh and evidence.needs(Source.COLD_START) for evidence in cases):
            group.caches += 1
        # Head's first thorough loop says how long base's must be.
        group.plain = group.plain + 1 if all(evidence.plain for evidence in cases) else 0
        trials = trials_of(self.snapshots, _leader(group.plain), group.caches)
        return PlainPair(self.snapshots, cases, trials)

    def _next_batch(self, waiting: list[Group]) -> list[Group]:
        offers = [[group] * group.wanted_pairs for group in waiting]
        batch: list[Group] = []
        room = _MEMORY_SHARE * free_memory()
        for group in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*offers))):
            grown = [*batch, group]
            fits = (
                sum(g.host_memory for g in grown) < room
                and sum(g.device_memory for g in grown) < _DEVICE_MEMORY
            )
            if batch and (len(grown) > self.lanes or not fits):
                break
            batch = grown
        return batch

    def _run(self, batch: list[Group], deadline: float) -> None:
        parents.renew()
        self._is_crowded = len(batch) > 1
        trials = [self._trial(group, deadline) for group in batch]
        cases = [group.waiting(plain=False) for group in batch]
        try:
            for step in _side_by_side(trials, cases):
                self._time(step, last={some[-1] for some in cases})
            for step in _side_by_side(trials, [some[::-1] for some in cases]):
                self._profile([(t, e) for t, e in step if e.has_aids and e.needs_device_time])
        finally:
            concurrently(Trial.stop, trials)

    def _trial(self, group: Group, deadline: float) -> Trial:
        leader, group.aided = _leader(group.aided), group.aided + 1
        return Trial(
            self.snapshots.led_by(leader),
            forked=True,
            caches=group.caches,
            deadline=deadline,
            is_scouting=any(each.is_scouting for each in group.due),
        )

    def _time(self, step: list[tuple[Trial, Evidence]], last: set[Evidence]) -> None:
        step = [(trial, each) for trial, each in step if each.is_open and each.has_aids]
        for _, evidence in step[:1]:
            self.before(evidence)
        began = time.monotonic()
        outcomes = concurrently(lambda entry: aided_pairs.start(*entry, len(step)), step)
        seconds = (time.monotonic() - began) / max(1, len(step))
        for (trial, evidence), started in zip(step, outcomes, strict=True):
            if started.exception():  # before any timing: its processes are not frozen
                with self._watching(trial, evidence):
                    started.result()
        for (trial, evidence), started in zip(step, outcomes, strict=True):
            if evidence.is_open and evidence.has_aids and not started.exception():
                with self._watching(trial, evidence):
                    keep = evidence in last and evidence.needs_device_time
                    pair = aided_pairs.measure(trial, evidence, self.allowance, seconds, keep=keep)
                    evidence.add(pair, self.snapshots, is_plain=False)
                    self.after(evidence)

    @contextmanager
    def _watching(self, trial: Trial, evidence: Evidence) -> Iterator[None]:
        """It has run plainly, so others have held its memory, port or lock, or forking is at fault.
        If it fails by itself too, a plain pair will say so."""
        try:
            yield
        except SideError:
            trial.stop()
            if self._is_crowded:
                self.lanes = 1
            else:
                evidence.together = False
                evidence.drop_the_aids()

    def _profile(self, step: list[tuple[Trial, Evidence]]) -> None:
        def prepare(entry: tuple[Trial, Evidence]) -> None:
            trial, evidence = entry
            profiler = device_time.profiler_of(evidence.sides.head.setup)
            assert profiler
            try:
                trial.prepare_profile(evidence.jobs.led_by(Side.BASE), profiler)
            except SideError:
                trial.stop()
                raise

        for (trial, evidence), prepared in zip(step, concurrently(prepare, step), strict=True):
            profiler = device_time.profiler_of(evidence.sides.head.setup)
            if not profiler or not evidence.needs_device_time:
                continue
            try:
                prepared.result()
                aided_pairs.share_a_core(trial, evidence)
                requests = device_time.passes(profiler, evidence.sides.base.case.seconds() or 1)
                evidence.add_passes(Both.of(trial.profile(requests)).map(lambda found: found or []))
            except SideError:  # the case's times stand without it
                trial.stop()
                evidence.has_device_time = False
            self.after(evidence)


def _side_by_side(
    trials: list[Trial], cases: list[list[Evidence]]
) -> Iterator[list[tuple[Trial, Evidence]]]:
    """Each trial with its first case, then each with its second, and so on."""
    for row in itertools.zip_longest(*cases):
        yield [(trial, evidence) for trial, evidence in zip(trials, row, strict=True) if evidence]
