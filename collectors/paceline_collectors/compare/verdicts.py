"""Turns a case's evidence into the pair that is stored."""

import math
from dataclasses import replace as with_fields
from itertools import combinations
from statistics import median

from msgspec.structs import replace

from ..results.format import Case, Invalid, OwnMetric, Pair, Run
from ..results.public import note_on_failure
from ..worker.outputs import distance
from .evidence import Evidence
from .sides import Both
from .stopping_rule import Decision

# Less than this is what reordering a sum does.
_SAME_OUTPUT = 1e-5
# Outputs differ if they lie this many times further apart than those of a few like processes.
_APART, _OUTPUTS_COMPARED = 10, 4
# The logarithm of the largest ratio that the result format holds.
_LARGEST = 50


def pair_of(evidence: Evidence, run: Run) -> Pair:
    """`run` gains the setups."""
    cases = evidence.sides.map(lambda side: replace(side.case, setup=run.setup_index(side.setup)))
    if evidence.is_broken or evidence.decision is None:
        return Pair(cases.base, cases.head, "failed", note=note_on_failure(*cases))
    pair = _judged(cases, evidence.decision)
    pair.output_difference = _output_difference(evidence)
    pair.metrics = [
        _metric(evidence, cases, name, found) for name, found in evidence.decisions.items() if found
    ]
    pair.metrics += _lost_scores(cases)
    if evidence.has_slower_kernels and pair.verdict in ("unchanged", "inconclusive"):
        pair.verdict, pair.is_echo = "regression", True
    notes = [_cause(pair), "" if evidence.together else "measured one process at a time"]
    if cases.head.check and cases.head.is_wrong:
        notes.append(f"wrong output: {cases.head.check.reason}")
        if not cases.base.is_wrong:
            pair.verdict, pair.is_echo = "regression", False
    pair.note = "; ".join(filter(None, notes))
    return pair


def _judged(cases: Both[Case], decision: Decision) -> Pair:
    logs = (decision.value, decision.low, decision.high)
    ratio, low, high = (float(f"{math.exp(r):.8g}") if abs(r) < _LARGEST else None for r in logs)
    return Pair(cases.base, cases.head, decision.verdict, ratio, low, high)


def _metric(evidence: Evidence, cases: Both[Case], name: str, decision: Decision) -> Pair:
    values, threshold = evidence.values[name], evidence.threshold(name)
    base = cases.base.of_metric(name, (pair.base for pair in values))
    head = cases.head.of_metric(name, (pair.head for pair in values))
    assert evidence.decision
    whole = median(threshold.reach(pair.base, pair.head) for pair in values)
    has_followed = any(pair.expected != pair.base for pair in values) and abs(whole) >= 1
    is_echo = (
        has_followed and decision.verdict == "unchanged" and whole * evidence.decision.value > 0
    )
    if is_echo:
        decision = with_fields(decision, verdict=evidence.decision.verdict)
    return replace(_judged(Both(base, head), decision), is_echo=is_echo)


def _lost_scores(cases: Both[Case]) -> list[Pair]:
    """A score that has turned into NaN is the worst that it can get."""
    return [
        Pair(
            cases.base.of_metric(name, old.values),
            replace(cases.head.of_metric(name), status="failed", reason=Invalid.NAN.value),
            "failed",
            note="head's value is not finite",
        )
        for name, old in cases.base.scores.items()
        if old.values and name in cases.head.scores and not cases.head.scores[name].values
    ]


def _cause(pair: Pair) -> str:
    """Of a regression on a device that gives its own time."""
    metrics = {metric.head.metric: metric for metric in pair.metrics}
    kernels, launches = metrics.get(OwnMetric.DEVICE_TIME), metrics.get(OwnMetric.LAUNCHES)
    if (
        not kernels
        or not launches
        or "regression" not in (pair.verdict, kernels.verdict, launches.verdict)
    ):
        return ""
    causes, more = [], (launches.ratio or 1) if launches.verdict == "regression" else 1
    if more > 1:
        causes.append(f"more launches ({launches.base.value():g} to {launches.head.value():g})")
    if kernels.verdict == "regression" and (kernels.low or 0) > more:
        causes.append("slower kernels")
    lost, on_device = ((p.base.seconds() or 0) * ((p.ratio or 1) - 1) for p in (pair, kernels))
    on_launches = (pair.base.seconds() or 0) * (more - 1)
    if pair.verdict == "regression" and not pair.is_echo and lost > 2 * max(on_device, on_launches):
        causes.append("more host time")
    return f"cause: {', '.join(causes)}" if causes else ""


def _output_difference(evidence: Evidence) -> float | None:
    """None unless the sides differ by far more than two processes of one side do."""
    base, head = (outputs[:_OUTPUTS_COMPARED] for outputs in evidence.outputs)
    if len(base) < 2 or not base[0] or not head[0]:
        return None
    within = max(distance(*two) for side in (base, head) for two in combinations(side, 2))
    between = min(distance(one, other) for one in base for other in head)
    return float(f"{between:.2g}") if between > max(_SAME_OUTPUT, _APART * within) else None
