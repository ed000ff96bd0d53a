"""Measures two commits against each other, and decides which case is worth the next second.

Every case gets a brief look. Then the time goes to those that look far slower or call a function
that differs, to those in doubt, and last to those that use nothing that differs; quick ones first.
"""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from ..builds.snapshot import Snapshot
from ..measure.channel import OutOfTimeError, SkippedError
from ..measure.jobs import Job, unloadable
from ..measure.sides import Both, Side, SideError
from ..project import Project, Revision
from ..results.format import Paired, Run
from ..worker.protocol import Use
from ..worker.sampling import STALL_CALLS
from . import estimates, given_values, new_cases, planning, ruling
from .batches import Group, Runner
from .budget import Budget, Countdown
from .changed_code import ChangedCode
from .evidence import Evidence
from .ruling import Context
from .snapshots import built_alike, swapped_on_one_side
from .terms import Terms
from .verdicts import doubt_the_swapped, pair_of

# The share of the budget that one side may spend on looking for stalls, over all cases in play.
_SCAN_SHARE = 1 / 8
# Seconds per case and side, under --quick.
_QUICK_SCAN = 0.5
# With fewer seconds than this for each case, the budget may not decide them all.
_AMPLE = 30.0
# While other cases wait for their look, one look may take this many times its share of what is
# left, or else this share of it. Confirming gross changes may take that share of the budget.
_OVERLONG, _OF_THE_REST, _FOR_GROSS = 4, 0.1, 0.25
# A verdict usually takes this many pairs, and its loops these seconds more than as many looks.
_USUAL_PAIRS, _LOOP_SECONDS = 5, 3.0
# A case that is open after this many more pairs lets the others of its rank have as many.
_PAIRS_IN_A_ROW = 12
# A rank is worth a pair that takes this many times as long. No pair takes less than these seconds.
_COST_PER_RANK, _LEAST_PAIR = 4, 0.1
# The ranks that a case gains by what it uses, which outweighs its stage; and by looking gross.
_PROMISE, _IF_GROSS = {Use.FUNCTION: 3, Use.DOUBT: 0, Use.NOTHING: -3}, 2
# A row of pairs outweighs all of that. A case this near its group's first shares its processes.
_PER_ROW, _RIDES_ALONG = 20, 1
# Of the chance of a false alarm, where other cases use nothing that differs.
_FOR_IN_PLAY = 0.8
# The share of the budget that is kept for naming the causes of what has changed.
_FOR_PROFILES = 0.08


@dataclass(frozen=True)
class Listener:
    # Told what is being measured, and the share of cases that are decided.
    progress: Callable[[str, float], None] = lambda label, done: None
    # Told of a regression as soon as it is decided, while other cases are still open.
    found: Callable[[Run], None] = lambda run: None
    say: Callable[[str], None] = lambda message: None


def compare(
    projects: Both[Project],
    revisions: Both[Revision],
    listener: Listener,
    budget: Budget,
    terms: Terms,
    *,
    profile: bool = True,
    files: list[str] | None = None,
) -> Run:
    """`files` are those that differ, where nothing else does. After an interrupt, the run has what
    was known. It is not saved."""
    project, (base, head) = projects.head, revisions
    run = project.new_run(head)
    with ExitStack() as stack:
        try:
            snapshots = stack.enter_context(
                built_alike(
                    projects, Both(replace(base, is_past=not terms.has_only_settings), head)
                )
            )
        except SideError as failure:
            cases = [
                Evidence(Both(job := unloadable(n, ""), job), terms)
                for n in (*project.sources, *project.commands)
            ]
            for evidence in cases:
                evidence.fail(failure.side.other, SkippedError(""))
                evidence.fail(failure.side, failure.error)
            run.paired = Paired(base.name, [pair_of(evidence, run) for evidence in cases])
            return run
        schedule = _Schedule(snapshots, listener, terms, Countdown(budget), stack)
        run.paired = paired = Paired(base.name, [])
        try:
            schedule.measure(files)
        except KeyboardInterrupt:
            paired.was_interrupted = True
        cases = schedule.finish()
        paired.pairs = [pair_of(each, run, schedule.needs(each)) for each in cases]
        doubt_the_swapped(run, swapped_on_one_side(snapshots))
        if head.model:
            from . import model_outputs  # it needs NumPy

            for pair, evidence in zip(paired.pairs, cases, strict=True):
                model_outputs.judge(pair, evidence)
        try:
            if not paired.was_interrupted:
                new_cases.try_out(snapshots.head, cases, paired.pairs, run, schedule.countdown)
            has_news = any(pair.verdict != "unchanged" for pair in paired.with_metrics())
            if profile and has_news and not paired.was_interrupted:
                from . import profiling  # a comparison with no change does without

                deadline = schedule.countdown.deadline
                profiling.explain_changes(
                    snapshots, cases, paired.pairs, listener.progress, deadline
                )
        except KeyboardInterrupt:
            paired.was_interrupted = True
    return run


class _Schedule:
    def __init__(
        self,
        snapshots: Both[Snapshot],
        listener: Listener,
        terms: Terms,
        countdown: Countdown,
        cleanup: ExitStack,
    ) -> None:
        self._snapshots, self._listener, self._terms = snapshots, listener, terms
        self.countdown = countdown
        deadline = math.inf if countdown.budget.stretches else countdown.deadline
        self._runner = Runner(snapshots, self._tell, self._decide)
        cleanup.callback(self._runner.stop_the_early)
        self._runner.start_early()
        self._groups = planning.groups_of(planning.cases_of(snapshots, terms, deadline))
        # The seconds of a pair, where the evidence does not have them; or the least that it takes.
        self._seconds: dict[Evidence, float] = {}
        self._told: set[Evidence] = set()
        self._on_gross = 0.0
        self._take_stock()

    @property
    def _cases(self) -> list[Evidence]:
        return [evidence for group in self._groups for evidence in group.cases]

    def _take_stock(self) -> None:
        """Once per round, since it goes through all cases."""
        live = [each for each in self._cases if not each.is_broken]
        count, seconds = max(1, len(live)), self.countdown.budget.seconds
        self._open = sum(each.is_open for each in live)
        self._done = 1 - self._open / count
        self._prior = estimates.prior_of([each.estimates for each in live if each.aided])
        self._live, self._in_play = count, sum(each.use is not Use.NOTHING for each in live)
        is_quick = self._snapshots.head.project.quick
        self._runner.share = seconds / count
        self._runner.allowance = min(
            _SCAN_SHARE * seconds / max(1, self._in_play), _QUICK_SCAN if is_quick else math.inf
        )

    def _context(self, evidence: Evidence) -> Context:
        """Most of the chance of a false alarm goes to the cases that can have changed."""
        cases, untouched = float(self._live), self._live - self._in_play
        if untouched and self._in_play:
            is_in_play = evidence.use is not Use.NOTHING
            cases = self._in_play / _FOR_IN_PLAY if is_in_play else untouched / (1 - _FOR_IN_PLAY)
        return Context(cases * self._terms.heads, self._prior)

    def _tell(self, evidence: Evidence) -> None:
        self._listener.progress(evidence.job.series, self._done)

    def _decide(self, evidence: Evidence) -> None:
        ruling.decide(evidence, self._context(evidence))
        if not evidence.decision or evidence in self._told or self._open <= 1:
            return
        if evidence.decision.verdict == "regression" or any(
            map(evidence.is_worse, evidence.metrics)
        ):
            self._told.add(evidence)
            run = self._snapshots.head.project.new_run(self._snapshots.head.revision)
            run.paired = Paired("", [pair_of(evidence, run)])
            self._listener.found(run)

    def _pair_seconds(self, evidence: Evidence) -> float:
        latest = evidence.seen[-1] if evidence.seen else evidence.watched
        if latest and evidence.fresh and not evidence.aided and not evidence.wants_plain:
            return latest.seconds - latest.importing
        return latest.seconds if latest else self._seconds.get(evidence, 0)

    def needs(self, evidence: Evidence) -> float:
        """About the seconds of a whole verdict, or 0 if it has not been started."""
        seconds = self._pair_seconds(evidence)
        return seconds and _USUAL_PAIRS * seconds + _LOOP_SECONDS * evidence.job.is_timed

    def measure(self, files: list[str] | None) -> None:
        is_tight = self._live > self._runner.lanes and self._runner.share < _AMPLE
        changed = ChangedCode.of(self._snapshots, files) if is_tight else None
        with suppress(OutOfTimeError):
            self._look_at_all(changed)
            self._groups = [part for group in self._groups for part in _by_use(group)]
            self._take_stock()
            self._measure_what_is_due()
            for group in self._groups if changed else ():
                self._watch_for_longer(group, changed)

    def _measure_what_is_due(self) -> None:
        while due := self._next():
            self._round(due)

    def _watch_for_longer(self, group: Group, changed: ChangedCode | None) -> None:
        """With time that is left over, since a later call may reach what the first few did not."""
        wanted = [
            each
            for each in group.cases
            if each.is_open and each.is_untouched and each.watched_calls < STALL_CALLS
            if (look := each.watched)
            and STALL_CALLS * look.sides.head.looped.cost < self._runner.allowance
        ]
        seconds = [self._pair_seconds(each) + self._runner.allowance for each in wanted]
        group.due = _fitting(wanted, seconds, self._left())
        if group.due:
            self._runner.look([group], self.countdown.deadline, changed)
            self._take_stock()
            self._measure_what_is_due()

    def _left(self) -> float:
        """For measuring."""
        has_changes = any(e.decision and e.decision.verdict != "unchanged" for e in self._cases)
        return self.countdown.left - has_changes * _FOR_PROFILES * self.countdown.budget.seconds

    def finish(self) -> list[Evidence]:
        self._take_stock()
        for evidence in self._cases:
            ruling.close(evidence, self._context(evidence))
            evidence.keep_the_look(self._snapshots)
        return self._cases

    def _look_at_all(self, changed: ChangedCode | None) -> None:
        """One that takes far more than its share is stopped, and tried again after the others."""
        waiting = [group for group in self._groups if any(each.is_open for each in group.cases)]
        retried, budget = set[Group](), self.countdown.budget
        while waiting and self.countdown.left > 0:
            lanes = 1 if changed else self._runner.lanes
            batch, waiting = waiting[:lanes], waiting[lanes:]
            for group in batch:
                group.due = [e for e in group.cases if e.is_open and not (e.pairs or e.watched)]
            share = max(_OVERLONG * len(batch) / (len(batch) + len(waiting)), _OF_THE_REST)
            deadline = min(self.countdown.deadline, time.monotonic() + share * self.countdown.left)
            if not waiting or retried.issuperset(batch):
                deadline = self.countdown.deadline
            try:
                self._look(
                    [g for g in batch if g.due], math.inf if budget.stretches else deadline, changed
                )
            except OutOfTimeError:
                waiting += [group for group in batch if group not in retried]
                retried.update(batch)
            for group in batch:
                self._stretch_for(group)
                self._confirm_gross(group)

    def _look(self, groups: list[Group], deadline: float, changed: ChangedCode | None) -> None:
        timed, began = [g for g in groups if g.due[0].job.is_timed], time.monotonic()
        try:
            self._runner.look(timed, deadline, changed)
        except OutOfTimeError:
            for evidence in [each for group in timed for each in group.due]:
                self._seconds[evidence] = (time.monotonic() - began) / sum(
                    len(g.due) for g in timed
                )
            raise
        for group in [each for each in groups if each not in timed]:
            self._take_values(group, deadline)

    def _stretch_for(self, group: Group) -> None:
        budget = self.countdown.budget
        # A command's cases all come from one run.
        for evidence in group.cases[: None if group.cases and group.cases[0].job.is_timed else 1]:
            if (
                budget.stretches
                and evidence.is_open
                and (needed := self.needs(evidence)) > budget.seconds
            ):
                self.countdown.stretch(needed)
                self._listener.say(
                    f"{evidence.job.series} is too slow for {budget.seconds:.0f} s, and gets "
                    f"{needed:.0f} s more; --budget sets a firm limit"
                )

    def _confirm_gross(self, group: Group) -> None:
        """At once, so that it is known even if the command is stopped."""
        most = _FOR_GROSS * self.countdown.budget.seconds
        while gross := [e for e in group.cases if e.is_open and e.looks_gross and not e.decision]:
            if self._on_gross + sum(map(self._pair_seconds, gross)) > most:
                return
            group.due, began = gross, time.monotonic()
            self._round([group])
            self._on_gross += time.monotonic() - began

    def _next(self) -> list[Group]:
        left = self._left()
        waiting = [each for each in self._cases if each.is_open]
        still = (self.needs(e) * max(1, _USUAL_PAIRS - e.pairs) / _USUAL_PAIRS for e in waiting)
        is_short, ranked = sum(still) > left, []
        for group in self._groups:
            wanted = [e for e in group.cases if e.is_open and not (is_short and e.is_untouched)]
            seconds = {e: needed for e in wanted if (needed := self._pair_seconds(e)) < left}
            ranks = {e: _rank(e, seconds[e] if is_short else 1) for e in seconds}
            first = min(ranks.values(), default=0)
            wanted = [e for e in ranks if not is_short or ranks[e] <= first + _RIDES_ALONG]
            group.due = _fitting(wanted, [seconds[each] for each in wanted], left)
            if group.due:
                ranked.append((first, group))
        best = min((rank for rank, _ in ranked), default=None)
        groups = [group for rank, group in ranked if rank == best]
        if is_short:  # the most verdicts for the time
            groups.sort(key=lambda group: min(map(self._pair_seconds, group.due)))
        return groups[: self._runner.lanes]

    def _round(self, groups: list[Group]) -> None:
        deadline = self.countdown.deadline
        for group in [each for each in groups if not each.due[0].job.is_timed]:
            self._take_values(group, deadline)
        self._runner.round([g for g in groups if g.due and g.due[0].job.is_timed], deadline)
        self._take_stock()

    def _take_values(self, group: Group, deadline: float) -> None:
        self._tell(first := group.due[0])
        leader, began = Side.HEAD if first.pairs % 2 else Side.BASE, time.monotonic()
        try:
            if first.job.is_command:
                given_values.run_command(self._snapshots, group.cases, leader, deadline, self._new)
            else:
                given_values.take_value(self._snapshots, first, leader, deadline)
        finally:
            seconds = (time.monotonic() - began) / max(1, len(group.cases))
            self._seconds |= dict.fromkeys(group.cases, seconds)
            for evidence in group.cases:
                evidence.seconds_of_a_run = seconds * len(group.cases) / len(Side)
        self._take_stock()
        for evidence in group.cases:
            self._decide(evidence)

    def _new(self, job: Job) -> Evidence | None:
        only = self._terms.only
        is_wanted = only is None or any(
            f"{name} / ".startswith(f"{job.series} / ") for name in only
        )
        return Evidence(Both(job, job), self._terms) if is_wanted else None


def _by_use(group: Group) -> list[Group]:
    """So that no process is kept busy by cases that have no claim on the time."""
    if len(uses := dict.fromkeys(evidence.use for evidence in group.cases)) < 2:
        return [group]
    return [replace(group, cases=[e for e in group.cases if e.use is use]) for use in uses]


def _rank(evidence: Evidence, seconds: float) -> int:
    """The lowest goes first: the likeliest to give a regression, for what its next pair takes. One
    close pair for each case shows which are worth settling."""
    is_suspect = evidence.looks_worse() and not evidence.decision
    stage = 0 if is_suspect else 2 if evidence.estimates else 1
    promise = _PROMISE[evidence.use] + evidence.looks_gross * _IF_GROSS - stage
    cost = round(math.log(max(seconds, _LEAST_PAIR), _COST_PER_RANK))
    return evidence.pairs // _PAIRS_IN_A_ROW * _PER_ROW + cost - promise


def _fitting(cases: list[Evidence], seconds: list[float], left: float) -> list[Evidence]:
    kept = []
    for evidence, needed in zip(cases, seconds, strict=True):
        if needed < left:
            kept.append(evidence)
            left -= needed
    return kept
