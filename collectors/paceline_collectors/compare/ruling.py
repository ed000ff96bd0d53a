"""Puts a case's evidence before the stopping rule: its own time first, and then its metrics."""

from dataclasses import dataclass, replace

from ..measure.plain_check import Outcome
from ..metrics.definition import Source
from ..metrics.device import DEVICE_TIME
from . import stopping_rule
from .estimates import Prior
from .evidence import Evidence
from .stopping_rule import LEAST_PAIRS, Claim, Decision

# Once its kernels are known to be slower, a case's own time gets no more pairs than this.
_ENOUGH_WITH_SLOWER_KERNELS = 6
# Once its time is a regression, its metrics get this many more pairs.
_PAIRS_AFTER = 6
# After this many pairs in a row on a shared GPU, the other process is taken to stay.
_MOST_SHARED = 3


@dataclass(frozen=True)
class Context:
    """What a comparison's other cases mean for the verdict on one."""

    # Among how many the chance of a false alarm is shared.
    cases: float
    prior: Prior


def decide(evidence: Evidence, context: Context, *, final: bool = False) -> None:
    """Call after each pair."""
    if not evidence.is_open:
        return
    is_timed, final = evidence.job.is_timed, final or evidence.shared_pairs >= _MOST_SHARED
    if is_timed and evidence.decision is None:
        _decide_time(evidence, context, final=final)
    is_regression = is_timed and bool(evidence.decision)
    is_regression = is_regression and (evidence.looks_worse() or evidence.has_slower_kernels)
    if is_regression:
        evidence.pairs_at_regression = min(evidence.pairs_at_regression, evidence.pairs)
        final = final or evidence.pairs >= evidence.pairs_at_regression + _PAIRS_AFTER
    for name, metric in evidence.metrics.items():
        metric.is_beside_the_point = is_regression
        is_lost = metric.comes_from(Source.DEVICE_PROFILE) and not evidence.has_device_time
        chance = _chance(evidence, name, context, is_regression=is_regression)
        metric.decide(chance, final=final or is_lost)
    if "" in evidence.metrics:
        evidence.decision = evidence.metrics[""].decision
    elif is_timed and evidence.decision is None and _is_time_moot(evidence):
        _decide_time(evidence, context, final=True)
    evidence.is_over = final


def close(evidence: Evidence, context: Context) -> None:
    """The time is over."""
    is_quiet = evidence.decision is None or evidence.decision.verdict == "unchanged"
    evidence.is_spared = evidence.is_open and evidence.is_untouched and is_quiet
    decide(evidence, context, final=True)


def _chance(evidence: Evidence, name: str, context: Context, *, is_regression: bool) -> float:
    """Of a false alarm. The kernels' time is the closest that a GPU's step can be measured, and
    gets as much as all other metrics."""
    if not name:
        return stopping_rule.chance_of(context.cases, are_metrics=False)
    if is_regression:  # a metric only says more about an alarm that is raised anyway
        return stopping_rule.chance_of(1, are_metrics=False)
    claims = len(evidence.metrics)
    if DEVICE_TIME.name in evidence.metrics:
        claims = 2 * (1 if name == DEVICE_TIME.name else claims - 1)
    return stopping_rule.chance_of(context.cases * claims, are_metrics=True)


def _is_time_moot(evidence: Evidence) -> bool:
    # A step that turns out faster would excuse its kernels.
    has_cause = evidence.has_slower_kernels and not evidence.looks_better
    if has_cause and evidence.pairs >= _ENOUGH_WITH_SLOWER_KERNELS:
        return True
    is_aside = not evidence.matters("") and all(m.decision for m in evidence.metrics.values())
    return is_aside and evidence.check is not Outcome.OPEN and evidence.pairs >= LEAST_PAIRS


def _decide_time(evidence: Evidence, context: Context, *, final: bool) -> None:
    if evidence.is_unchecked and not final:
        return
    share = evidence.threshold().share
    chance = stopping_rule.chance_of(context.cases, are_metrics=False)
    claim = Claim(share, share, chance, least=evidence.pairs_for_unchanged(share))
    if evidence.check is Outcome.AGREES:
        claim = replace(claim, witnesses=len(evidence.fresh), prior=context.prior)
    # While the check is open, the interval must hold both accounts.
    pairs = evidence.seen if evidence.check is Outcome.OPEN else evidence.counted
    decision = stopping_rule.decide([pair.estimate for pair in pairs], claim, final=final)
    is_left_open = decision and decision.verdict == "inconclusive"
    if is_left_open and pairs is evidence.aided and evidence.waits:
        decision = _with_the_plain_pairs(evidence, claim) or decision
    evidence.showing = [pairs[n] for n in decision.among] if decision else []
    is_unproven = evidence.is_unchecked or not evidence.plain
    if decision and decision.verdict != "regression" and is_unproven:
        decision = replace(decision, verdict="inconclusive") if final else None
    evidence.decision = decision


def _with_the_plain_pairs(evidence: Evidence, claim: Claim) -> Decision | None:
    """Those of a step that waits were dear, and may prove a regression in the last look."""
    of_all = [pair.estimate for pair in (*evidence.aided, *evidence.plain)]
    last = stopping_rule.decide(of_all, replace(claim, witnesses=0), final=True)
    return last if last and last.verdict == "regression" and not last.among else None
