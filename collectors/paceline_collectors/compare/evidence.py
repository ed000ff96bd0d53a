"""One case of a comparison, as its evidence comes in."""

import math

from ..builds.snapshot import Snapshot
from ..measure import device_time
from ..measure.channel import InapplicableError, UnusedError
from ..measure.jobs import Job
from ..measure.measurement import Measurement
from ..measure.plain_check import Outcome
from ..measure.sides import Both, Side
from ..metrics import OWN
from ..metrics.definition import Source, Threshold
from ..metrics.device import DEVICE_TIME
from ..results.format import Case, series_name
from ..results.privacy import LEFT_OUT
from ..worker.protocol import Pass, Use
from . import estimates, stopping_rule
from .estimates import Estimate
from .metric_evidence import MetricEvidence, Values
from .pairs import Pairs, PairSeen
from .stopping_rule import LEAST_PAIRS, Decision
from .terms import Terms

# While its time is open, a doubt about its start gets one plain pair for this many aided ones.
_AIDED_PER_START = 6
# A change of this size stands out in a single brief look.
_GROSS = math.log(1.5)
# A time that looks this many thresholds slower is settled before stalls are looked for, unless that
# takes more than so many pairs.
_LOOKS_WORSE, _PAIRS_FIRST = 1.5, 8
# Seconds. A longer slow start must come again in a plain loop before turns are spent on it.
SHORT_START = 0.2
# Per process: enough for a chart, in a small file.
_KEPT_SAMPLES = 30


class Evidence(Pairs):
    def __init__(self, jobs: Both[Job], terms: Terms) -> None:
        super().__init__()
        self.jobs, self.job, self._terms = jobs, jobs.head, terms
        self.sides, self._plain_sides = jobs.map(Measurement), jobs.map(Measurement)
        self.use, self.watched_calls = Use.DOUBT, 0
        # Whether the time went to others, since it uses nothing that differs.
        self.is_spared = False
        # Whether it leaves its input as it was, on both sides; None until that is known.
        self.spares_reset: bool | None = None
        # Whether the two sides can be alive at once, and whether the device gives its own time.
        self.together = self.has_device_time = True
        # Of the case's own time or value.
        self.decision: Decision | None = None
        # If only some pairs show the change of its time: those.
        self.showing: list[PairSeen] = []
        # By name. The values of a case that gives its own go by "".
        self.metrics: dict[str, MetricEvidence] = {}
        self.passes: Both[list[Pass]] = Both([], [])
        # Whether it has had its last look; and its pairs when it was found to be a regression.
        self.is_over, self.pairs_at_regression = False, math.inf
        # The latest pairs in a row that were left out, since another process used the GPU.
        self.shared_pairs = 0
        # If it is a command's: on the wall, on one side.
        self.seconds_of_a_run = 0.0

    @property
    def pairs(self) -> int:
        given = self.metrics.get("")
        return len(given.values) if given else len(self.seen)

    @property
    def looks_gross(self) -> bool:
        """Whether every pair so far has shown a large change, the same way."""
        changes = [pair.estimate.value for pair in filter(None, [self.watched, *self.seen])]
        least = max(_GROSS, math.log1p(self.threshold().share))
        return bool(changes) and (min(changes) > least or max(changes) < -least)

    @property
    def needs_no_aids(self) -> bool:
        """Plain loops settle a gross change sooner than they bear out a waiting step's aids."""
        return self.has_aids and not self.aided and self.waits and self.looks_gross

    @property
    def is_unchecked(self) -> bool:
        return self.check is Outcome.OPEN and not self.needs_no_aids

    def looks_worse(self, *newer: Estimate) -> bool:
        """Whether to settle its time before looking for stalls."""
        if self.decision or not self.matters(""):
            return bool(
                self.decision and self.decision.verdict == "regression" and self.matters("")
            )
        found, least = [*self.estimates, *newer], _LOOKS_WORSE * self.threshold().share
        return 0 < len(found) <= _PAIRS_FIRST and estimates.interval(found)[0] > math.log1p(least)

    @property
    def is_untouched(self) -> bool:
        """Whether it uses nothing that differs, and nothing that it has shown says otherwise."""
        has_hits = any(
            m.hits > 0 or (m.decision and m.decision.verdict != "unchanged")
            for m in self.metrics.values()
        )
        is_suspect = self.looks_gross or self.looks_worse() or has_hits
        return self.use is Use.NOTHING and not is_suspect

    @property
    def is_broken(self) -> bool:
        return any(side.case.status != "ok" for side in self.sides)

    @property
    def is_open(self) -> bool:
        if self.is_broken or self.is_over:
            return False
        has_open_metrics = any(metric.decision is None for metric in self.metrics.values())
        return self.decision is None or has_open_metrics or self.needs_device_time

    @property
    def is_scouting(self) -> bool:
        """Where time is short, a few aided pairs tell whether it is worth a dearer plain one."""
        is_due = not self.aided or (self.looks_worse() and len(self.aided) < LEAST_PAIRS - 1)
        return bool(self.watched) and not self.fresh and self.has_aids and not self.waits and is_due

    @property
    def wants_plain(self) -> bool:
        """Whether its next pair should be a plain one."""
        if self.is_scouting:
            return False
        if not self.stopwatches or not self.has_aids or self.needs_no_aids:
            return True
        if len(self.plain) == 1 and self.waits and not self.aided:
            return max(side.looped.settled for side in self.plain[0].sides) > SHORT_START
        if not self.plain and self.aided and not self.looks_worse():
            return True
        if self.check is Outcome.OPEN:
            return len(self.stopwatches) <= len(self.aided)
        # Fresh starts are dear, and would hold up the verdict on a time that is nearly known.
        has_priority = self.decision is not None and not self.needs_device_time
        is_due = has_priority or len(self.fresh) * _AIDED_PER_START <= len(self.aided)
        return is_due and bool(self._open(Source.COLD_START))

    def case_of(self, metric: str) -> Case:
        return self.sides.head.case.of_metric(metric) if metric else self.job.case

    def threshold(self, metric: str = "") -> Threshold:
        return self.threshold_of(self.case_of(metric), stopping_rule.DEFAULT_THRESHOLD)

    def threshold_of(self, case: Case, default: float) -> Threshold:
        return self._terms.thresholds.of(case, self.sides.head.setup, default)

    def matters(self, metric: str) -> bool:
        only, is_size = self._terms.only, metric in OWN and OWN[metric].unit == "B"
        if is_size and self.jobs.base.setup.device != self.jobs.head.setup.device:
            return False  # a card's memory is not the host's
        return only is None or series_name(self.case_of(metric), self.sides.head.setup) in only

    def _open(self, source: Source) -> list[MetricEvidence]:
        return [m for m in self.metrics.values() if m.comes_from(source) and m.decision is None]

    def needs(self, source: Source) -> bool:
        """Whether the next pair should give the values that take this."""
        wanted = [name for name, metric in OWN.items() if metric.source is source]
        is_new = any(name not in self.metrics and self.matters(name) for name in wanted)
        return is_new or bool(self._open(source))

    def hits(self, source: Source) -> int:
        return max((metric.hits for metric in self._open(source)), default=0)

    @property
    def settled(self) -> frozenset[str]:
        """The metrics that are dear to measure, and decided."""
        dear = (name for name, m in self.metrics.items() if m.own and m.own.makes_calls)
        return frozenset(name for name in dear if self.metrics[name].decision)

    @property
    def needs_scores(self) -> bool:
        return any(not m.own and m.decision is None for m in self.metrics.values())

    @property
    def needs_device_time(self) -> bool:
        is_possible = self.has_device_time and device_time.profiler_of(self.sides.head.setup)
        if not (is_possible and self.fresh) or self.is_broken or self.is_over:
            return False
        # Not every step has all of its metrics.
        source = Source.DEVICE_PROFILE
        return bool(self._open(source)) if self.passes.head else self.needs(source)

    def _leaves_out(self, *, is_shared: bool) -> bool:
        self.shared_pairs = self.shared_pairs + 1 if is_shared else 0
        return is_shared

    def add(self, pair: PairSeen, snapshots: Both[Snapshot], *, is_plain: bool) -> None:
        seen = pair.sides
        cards = [one.report.card for one in seen]
        asked, used = {job.setup.device for job in self.jobs}, {one.report.device for one in seen}
        if len(asked) > len(used):
            both = f"it takes no `device` argument, and ran on {min(used)} on both sides"
            self.fail(Side.HEAD, UnusedError(LEFT_OUT + both))
            return
        if self._leaves_out(is_shared=any(card and card.is_shared for card in cards)):
            for side in Side:
                self.sides[side].learn_the_setup(seen[side])
            return
        self.file(pair, is_plain=is_plain, may_reopen=self.decision is None)
        for side in Side:
            self.sides[side].add(seen[side], snapshots[side], _KEPT_SAMPLES)
            if is_plain and self.has_aids:
                self._plain_sides[side].add(seen[side], snapshots[side], _KEPT_SAMPLES)
        raw = seen.map(
            lambda one: one.metrics | {n: s.values[0] for n, s in one.scores.items() if s.values}
        )
        for name in self._wanted(raw):
            found = Both(raw.base[name], raw.head[name])
            metric, sharpened, steps = self._metric(name), found, seen.map(lambda one: one.seconds)
            if metric.comes_from(Source.SCAN):
                sharpened = Both(seen.base.tail.metrics[name], seen.head.tail.metrics[name])
                steps = seen.map(lambda one: one.tail.median)
            expected = metric.own.follows(sharpened.base, *steps) if metric.own else found.base
            metric.all_values.append(Values(found, sharpened, expected, is_plain, pair.is_brief))
        if self.check is Outcome.OPEN and self.hold_to_the_stopwatch() is Outcome.DISAGREES:
            self.drop_the_aids()

    def add_watched(self, pair: PairSeen, *, has_other_doubts: bool) -> None:
        """A later one can only show more use."""
        reports = [side.report for side in pair.sides]
        conducts = [side.looped.conduct for side in pair.sides]
        base, head = ((report.packages, report.environment) for report in reports)
        use = max(report.use for report in reports)
        # A helper's thread has its own times for calling things.
        may_call = use is Use.NEARBY and any(each.has_helpers for each in conducts)
        if has_other_doubts or may_call or base != head or any(c.has_children for c in conducts):
            use = max(use, Use.DOUBT)
        self.use = Use.NOTHING if use is Use.NEARBY else use
        self.watched = self.watched or pair
        self.watched_calls = max(self.watched_calls, pair.sides.head.tail.calls)

    def drop_the_aids(self) -> None:
        super().drop_the_aids()
        self.sides, self.decision = self._plain_sides, None
        for metric in self.metrics.values():
            metric.forget_the_aided()
        self.metrics = {name: each for name, each in self.metrics.items() if each.all_values}

    def _wanted(self, found: Both[dict[str, float]]) -> list[str]:
        return [name for name in found.head if name in found.base and self.matters(name)]

    def _metric(self, name: str) -> MetricEvidence:
        if name not in self.metrics:
            case = self.case_of(name)
            sign = 1 if case.own_metric or case.direction() == "lower" else -1
            self.metrics[name] = MetricEvidence(case.own_metric, self.threshold(name), sign)
        return self.metrics[name]

    def _add_values(
        self, name: str, found: Both[float], steps: tuple[float, float] = (1, 1)
    ) -> None:
        metric = self._metric(name)
        expected = metric.own.follows(found.base, *steps) if metric.own else found.base
        metric.all_values.append(Values(found, found, expected, is_plain=True))

    def add_passes(self, passes: Both[list[Pass]]) -> None:
        if self._leaves_out(is_shared=any(one.is_shared for side in passes for one in side)):
            return
        metrics = passes.map(device_time.metrics)
        self.has_device_time = all(metrics)
        for side in Side:
            self.passes[side].extend(passes[side])
            for measurement in {self.sides[side], self._plain_sides[side]}:
                measurement.add_metrics(metrics[side])
        for name in self._wanted(metrics):
            self._add_values(name, Both(metrics.base[name], metrics.head[name]))

    def add_cases(self, cases: Both[Job | None]) -> None:
        """From a case that gives its own values, which no aid touches."""
        self.check = Outcome.AGREES
        for side in Side:
            if (found := cases[side]) is None:
                self.leave_out(side)
            elif found.case.status != "ok":
                self.sides[side].case = found.case
            else:
                self.sides[side].case.samples += found.case.samples
                self.sides[side].setup = found.setup
        old, new = (found.case.value() if found else None for found in cases)
        if not self.is_broken and old is not None and new is not None:
            self._add_values("", Both(old, new))
            metrics = cases.map(lambda found: found.case.metrics() if found else {})
            for side in [each for each in Side if metrics[each]]:
                self.sides[side].add_metrics(metrics[side])
            for name in self._wanted(metrics):
                self._add_values(name, Both(metrics.base[name], metrics.head[name]), (old, new))

    def fail(self, side: Side, error: Exception) -> None:
        for each in Side if isinstance(error, UnusedError) else [side]:
            self.sides[each].end(error)

    def leave_out(self, side: Side) -> None:
        self.fail(side, InapplicableError(f"only {side.other} has this case"))

    def keep_the_look(self, snapshots: Both[Snapshot]) -> None:
        """At the end, where no fresh process has followed the watched one."""
        if not self.watched or self.fresh or self.is_broken:
            return
        for side in Side:
            if not self.aided:
                self.sides[side].add(self.watched.sides[side], snapshots[side], _KEPT_SAMPLES)
            self.sides[side].case.timings[0] = self.watched_calls

    @property
    def has_slower_kernels(self) -> bool:
        return self.is_worse(DEVICE_TIME.name)

    @property
    def has_the_same_kernel_time(self) -> bool:
        decision = (metric := self.metrics.get(DEVICE_TIME.name)) and metric.decision
        return bool(decision and decision.verdict == "unchanged")

    @property
    def looks_better(self) -> bool:
        return estimates.interval(self.estimates)[0] < -math.log1p(self.threshold().share)

    def is_excused(self, name: str) -> bool:
        """Whether that metric is only evidence about a step that has not got worse."""
        own = self.metrics[name].own
        verdict = self.decision.verdict if self.decision else "inconclusive"
        is_better = verdict == "inconclusive" and self.looks_better
        return own is not None and ("improvement" if is_better else verdict) in own.excused_by

    def is_worse(self, name: str) -> bool:
        decision = (metric := self.metrics.get(name)) and metric.decision
        return bool(decision and decision.verdict == "regression" and not self.is_excused(name))
