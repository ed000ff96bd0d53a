"""Runs pairs of processes, several to a batch where the machine has room.

A batch starts its pairs at the same moment, since that is most of a pair's cost on a GPU. Then it
times them one after another.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..builds.snapshot import Snapshot
from ..measure import device_time, parents
from ..measure.channel import SkippedError
from ..system.machine import usable_cores
from ..system.memory import free_memory
from ..system.threads import concurrently
from . import stopping_rule
from .evidence import START_UP, Evidence
from .process_pair import CrowdedError, ProcessPair
from .sides import Both, Side, SideError

# Cores that a pair needs to start at full speed. With fewer than two pairs' worth, none share.
_CORES_PER_PAIR, _LEAST_CORES = 2, 8
# Bytes that a pair is assumed to need before it has run, and the share of the free ones to use.
_UNKNOWN_MEMORY, _MEMORY_SHARE = 12e9, 0.4
# Pairs that start together cost little more than one, and a verdict may need them.
_LEAST_BATCH = 3
# Bytes of device memory that a batch may hold, where one pair does not need more.
_DEVICE_MEMORY = 16e9


@dataclass(eq=False)
class Group:
    """Cases that share a process."""

    cases: list[Evidence]
    started: int = 0
    # Which of its compilers' caches is the newest.
    caches: int = 0
    host_memory: float = _UNKNOWN_MEMORY

    @property
    def open(self) -> list[Evidence]:
        return [evidence for evidence in self.cases if evidence.is_open]

    @property
    def needs_quiet(self) -> bool:
        return any(evidence.suspects(START_UP) or not evidence.together for evidence in self.open)

    @property
    def wanted_pairs(self) -> int:
        """The first pair teaches the others what to import, and fills the compilers' caches."""
        if not all(evidence.pairs for evidence in self.open):
            return 1
        return max(
            max(stopping_rule.pairs_to_next_look(e.estimates), _LEAST_BATCH) for e in self.open
        )

    @property
    def device_memory(self) -> int:
        return max(sum(side.case.memory for side in evidence.sides) for evidence in self.cases)


@dataclass
class Runner:
    snapshots: Both[Snapshot]
    # Seconds per side and pair that a case may spend looking for stalls.
    scan_seconds: float
    # Told of a case before each of its pairs, and whenever it has new evidence.
    before: Callable[[Evidence], None]
    after: Callable[[Evidence], None]
    lanes: int = field(
        default_factory=lambda: (
            usable_cores() // _CORES_PER_PAIR if usable_cores() >= _LEAST_CORES else 1
        )
    )

    def round(self, groups: list[Group]) -> None:
        """At least one pair for each group."""
        waiting = [group for group in groups if group.open]
        while waiting:
            batch = self._next_batch(waiting)
            self._run(batch)
            waiting = [group for group in waiting if group not in batch]

    def _next_batch(self, waiting: list[Group]) -> list[Group]:
        if waiting[0].needs_quiet:
            return waiting[:1]
        offers = [[group] * group.wanted_pairs for group in waiting if not group.needs_quiet]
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

    def _run(self, batch: list[Group]) -> None:
        parents.renew()
        self._is_crowded = len(batch) > 1
        pairs = [self._pair(group) for group in batch]
        cases = [group.open for group in batch]
        try:
            for step in _side_by_side(pairs, cases):
                self._time(step)
            for step in _side_by_side(pairs, [some[::-1] for some in cases]):
                self._profile([(pair, e) for pair, e in step if e.needs_device_time])
        finally:
            concurrently(ProcessPair.stop, pairs)
        for group, pair in zip(batch, pairs, strict=True):
            group.host_memory = pair.host_memory or group.host_memory

    def _pair(self, group: Group) -> ProcessPair:
        group.started += 1
        if any(evidence.suspects(START_UP) for evidence in group.open):
            group.caches += 1
        leader = Side.BASE if group.started % 2 else Side.HEAD
        return ProcessPair(self.snapshots, group.cases[0].job, leader, group.caches)

    def _time(self, step: list[tuple[ProcessPair, Evidence]]) -> None:
        def start(entry: tuple[ProcessPair, Evidence]) -> None:
            pair, evidence = entry
            is_routine = bool(evidence.pairs) and not evidence.suspects(START_UP)
            if evidence.together:
                pair.start(evidence, at_once=self._is_crowded or is_routine)

        step = [(pair, evidence) for pair, evidence in step if evidence.is_open]
        for _, evidence in step[:1]:
            self.before(evidence)
        outcomes = concurrently(start, step)
        for (pair, evidence), started in zip(step, outcomes, strict=True):
            if started.exception():  # before any timing: its processes are not frozen
                with self._watching(pair, evidence):
                    started.result()
        for (pair, evidence), started in zip(step, outcomes, strict=True):
            if evidence.is_open and not started.exception():
                with self._watching(pair, evidence):
                    if evidence.together:
                        pair.measure(evidence, self.scan_seconds, 1 / len(step))
                    else:
                        pair.stop()
                        pair.measure_apart(evidence, self.scan_seconds)
                    self.after(evidence)

    @contextmanager
    def _watching(self, pair: ProcessPair, evidence: Evidence) -> Iterator[None]:
        """Others may have held the memory, a port or a lock: the next round tries without them."""
        try:
            yield
        except (SideError, CrowdedError) as error:
            pair.stop()
            if isinstance(error, SideError) and (
                isinstance(error.error, SkippedError) or not evidence.together
            ):
                evidence.fail(error.side, error.error)
            elif self._is_crowded:
                self.lanes = 1
            else:
                evidence.together = False

    def _profile(self, step: list[tuple[ProcessPair, Evidence]]) -> None:
        def prepare(entry: tuple[ProcessPair, Evidence]) -> None:
            pair, evidence = entry
            profiler = device_time.profiler_of(evidence.sides.head.setup)
            assert profiler
            try:
                pair.prepare_profile(evidence, profiler)
            except SideError:
                pair.stop()
                raise

        for (pair, evidence), prepared in zip(step, concurrently(prepare, step), strict=True):
            profiler = device_time.profiler_of(evidence.sides.head.setup)
            if not profiler or not evidence.needs_device_time:
                continue
            try:
                prepared.result()
                requests = device_time.passes(profiler, evidence.sides.base.case.seconds() or 1)
                evidence.add_passes(pair.profile(evidence, requests).map(lambda found: found or []))
            except SideError:  # the case's times stand without it
                pair.stop()
                evidence.has_device_time = False
            self.after(evidence)


def _side_by_side(
    pairs: list[ProcessPair], cases: list[list[Evidence]]
) -> Iterator[list[tuple[ProcessPair, Evidence]]]:
    """Each pair with its first case, then each with its second, and so on."""
    for row in itertools.zip_longest(*cases):
        yield [(pair, evidence) for pair, evidence in zip(pairs, row, strict=True) if evidence]
