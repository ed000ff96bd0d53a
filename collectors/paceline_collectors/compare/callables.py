"""Compares two steps within this process, on the same stopwatch and by the same rule.

Nothing can be frozen or started anew here, so a round of turns stands in for a pair of processes.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import fmean, median
from typing import Any

from ..api import Step
from ..backends import used_gpus
from ..measure.sides import Both, Side, both
from ..results.format import Case, Check, Pair
from ..worker import contention, outputs, sampling
from ..worker.checks import run_check
from ..worker.completion import Completer
from ..worker.conduct import Observer
from ..worker.protocol import Timing
from ..worker.sampling import STALL_CALLS, Effort
from ..worker.stopwatch import Stopwatch
from . import estimates, stopping_rule
from .efforts import SAMPLE_SECONDS
from .estimates import Estimate, Turn
from .stopping_rule import Claim, Decision
from .verdicts import judged, output_difference

_WARM_UP = Effort(0, 0, SAMPLE_SECONDS, max_warm_up=0.5)
# Turns in a round: enough for a median, where they fit into these seconds.
_TURNS, _ROUND_SECONDS = 5, 1.0
# Seconds of a plain loop, in which a queue of some dozen items fills or drains, and a quick step's
# rare stalls show; and of the longest.
_LOOP, _LONGEST_LOOP = 0.4, 2.0
# If one side's mean lies this much further above its median than the other's, the medians hide
# something.
_UNEVEN = 1.1


class _Timed:
    def __init__(self, step: Callable[[], Any]) -> None:
        self.step = step if isinstance(step, Step) else Step(step)
        self._watch = Stopwatch(self.step.run, self.step.reset, used_gpus.synchronizer, Completer())
        output = self._watch.output()[0]
        self.digests = [outputs.digest(output), outputs.digest(self._watch.output()[0])]
        self.checked = self.step.check and run_check(self.step.check, output)
        observer = Observer()
        self.cost = sampling.warm_up(self._watch.time, _WARM_UP)
        if observer.conduct().may_queue:  # it may come to wait for them only later
            self._watch.time(sampling.calls_to_fill(_LOOP, self.cost))
        conduct = observer.conduct()
        self.has_queues = conduct.may_queue and (conduct.waits or not conduct.is_alone)
        self.samples: list[Timing] = []

    def sample(self, calls: int) -> Timing:
        timing = contention.watched(lambda: self._watch.time(calls).seconds, time.perf_counter)
        self.samples.append(timing.per_call(calls))
        return self.samples[-1]

    def loop(self, calls: int) -> Timing:
        """The mean, once its queues are as a plain loop leaves them."""
        if self.has_queues:
            self._watch.time(sampling.calls_to_fill(_LOOP, self.cost))
        return self.sample(calls)

    @property
    def unevenness(self) -> float:
        seconds = [each.sharpened for each in self.samples]
        return fmean(seconds) / median(seconds)

    def case(self, name: str) -> Case:
        check = Check(**vars(self.checked)) if self.checked else None
        return Case(
            name, samples=[[sampling.rounded(each.seconds) for each in self.samples]], check=check
        )


def _decided(take_round: Callable[[Side], Estimate], threshold: float, end: float) -> Decision:
    claim = Claim(threshold, threshold, stopping_rule.chance_of(1, are_metrics=False))
    rounds: list[Estimate] = []
    while True:
        rounds.append(take_round(Side.BASE if len(rounds) % 2 else Side.HEAD))
        if decision := stopping_rule.decide(rounds, claim, final=time.monotonic() > end):
            return decision


def compare(steps: Both[Callable[[], Any]], name: str, threshold: float, budget: float) -> Pair:
    end, sides = time.monotonic() + budget, steps.map(_Timed)
    cost = max(side.cost for side in sides)
    calls = sampling.calls_to_fill(SAMPLE_SECONDS, cost)
    in_a_row = max(STALL_CALLS, sampling.calls_to_fill(_LOOP, cost))
    in_a_row = min(in_a_row, sampling.calls_to_fill(_LONGEST_LOOP, cost))

    def turn(leader: Side) -> Turn:
        return both(lambda side: sides[side].sample(calls), leader)

    def by_turns(leader: Side) -> Estimate:
        count = min(_TURNS, sampling.calls_to_fill(_ROUND_SECONDS, 2 * cost * calls))
        return estimates.of_turns([turn(leader) for _ in range(count)])

    def by_loops(leader: Side) -> Estimate:
        base, head = both(lambda side: sides[side].loop(in_a_row), leader)
        return estimates.of_values(base.sharpened, head.sharpened)

    decided, decision = partial(_decided, threshold=threshold, end=end), None
    if not any(side.has_queues for side in sides):
        decision = decided(by_turns)
        while decision.verdict != "regression" and len(sides.head.samples) * calls < in_a_row:
            turn(Side.HEAD)
    less, more = sorted(side.unevenness for side in sides) if decision else (1, 1)
    if not decision or more > _UNEVEN * less:
        for side in sides:
            side.samples.clear()
        decision = decided(by_loops)
    pair = judged(sides.map(lambda side: side.case(name)), decision)
    pair.head.timings = [
        max(len(sides.head.samples) * calls, in_a_row * (pair.verdict != "regression"))
    ]
    pair.output_difference = output_difference(sides.base.digests, sides.head.digests)
    if pair.head.check and pair.head.is_wrong:
        pair.note = f"wrong output: {pair.head.check.reason}"
        pair.verdict = pair.verdict if pair.base.is_wrong else "regression"
    return pair
