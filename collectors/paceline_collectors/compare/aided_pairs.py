"""Measures a case with every aid: forked processes, which take turns while the other is frozen."""

import math
import os
import secrets
import time
from statistics import median

from ..measure.observation import Observation
from ..measure.plain_check import MARGIN
from ..measure.sides import Both, Side, both
from ..measure.trial import Trial, has_room_for_company
from ..metrics.definition import Source
from ..worker import sampling
from ..worker.protocol import Pin, Scan, Tail, TakeTurn
from . import efforts, estimates, stopping_rule
from .estimates import Turn
from .evidence import Evidence
from .pairs import PairSeen

# The turns that a median needs; fewer where each takes over that many seconds.
_MIN_TURNS, _SLOW_TURNS, _SLOW_TURN = 5, 3, 0.1
# The quicker side fills a sample, unless the other would then take more than this many.
_LONGEST_TURN = 4
# A metric follows the time of these.
_TURNS_FOR_METRICS = 3
# How finely to measure it: that it is known at once matters more than its exact size.
_OF_A_GROSS_CHANGE = 0.05
# Seconds that a pair usually gets, and how many times that it waits for undisturbed turns.
_MIN_PATIENCE, _WAIT_FOR_QUIET = 0.25, 12
# A side hangs, as on the other's frozen server, if a request takes this many times as long as a
# whole pair has, and these seconds more.
_HANGS_AFTER, _HANG_SECONDS = 2, 5.0


def start(trial: Trial, evidence: Evidence, company: int) -> None:
    """`company` is the number of trials that start at this moment."""
    look = evidence.watched
    has_room = look is not None and has_room_for_company(look.sides.head.started)
    at_once = company > 1 or bool(evidence.aided) or has_room
    longest = max(pair.seconds for pair in (*evidence.looks, *evidence.aided))
    trial.patience = company * _HANGS_AFTER * longest + _HANG_SECONDS
    trial.start(
        evidence.jobs.led_by(Side.BASE),
        at_once=at_once,
        with_scores=evidence.needs_scores,
        without_reset=bool(evidence.spares_reset),
    )


def measure(
    trial: Trial, evidence: Evidence, allowance: float, start_seconds: float, *, keep: bool
) -> PairSeen:
    """After `start`, of whose time this pair's share was `start_seconds`."""
    began, conducts = time.monotonic(), evidence.conducts
    effort = efforts.before_turns(allowance)
    looped = Both.of({side: trial.loop(side, effort) for side in trial.sides})
    cost = max(side.cost for side in looped)
    calls = sampling.calls_per_sample(
        efforts.SAMPLE_SECONDS,
        max(min(side.cost for side in looped), cost / _LONGEST_TURN),
        may_queue=any(conduct.may_queue for conduct in conducts),
    )
    share_a_core(trial, evidence)
    request = TakeTurn(calls, sharpen=not any(conduct.has_children for conduct in conducts))
    # A pair that was dear to start is worth measuring for longer.
    patience = max(_MIN_PATIENCE, start_seconds / 2)
    least = efforts.least_turns(evidence, allowance) / (calls * cost)
    turns = _turns(trial, evidence, request, patience, least)
    cold, is_the_ratio = estimates.slow_start(turns if least else [], evidence.threshold().share)
    # An earlier pair's slow start holds, even where this one's turns are too few to show it.
    cold = max(cold, int(least / MARGIN) if evidence.aided else 0)
    turns = turns[cold:]
    estimate = estimates.of_turns(turns)
    is_brief = evidence.looks_worse(estimate) and evidence.hits(Source.SCAN) <= 0
    is_brief = is_brief or evidence.is_scouting
    tails = (
        Both.of(trial.in_turn(Scan(1))) if is_brief else _tails(trial, evidence, cost, allowance)
    )
    started, is_cold = trial.started, trial.is_cold
    reports = trial.finish(check=False, keep=keep, settled=evidence.settled)
    kept = estimates.usable(turns)

    def seen(side: Side) -> Observation:
        samples = [turn[side] for turn in kept]
        return Observation(
            started[side], looped[side], samples, calls, tails[side], reports[side], is_cold, False
        )

    seconds = start_seconds + time.monotonic() - began
    return PairSeen(
        both(seen),
        estimate,
        seconds,
        0 if evidence.aided else cold * calls * cost,
        is_brief,
        is_the_ratio,
    )


def share_a_core(trial: Trial, evidence: Evidence) -> None:
    """Only a step that computes by itself: any other might count its cores, or need them."""
    is_alone = evidence.looks and all(conduct.is_alone for conduct in evidence.conducts)
    if is_alone and not evidence.waits and hasattr(os, "sched_getaffinity"):
        trial.in_turn(Pin(secrets.choice(list(os.sched_getaffinity(0)))))


def _turns(
    trial: Trial, evidence: Evidence, request: TakeTurn, patience: float, least: float
) -> list[Turn]:
    if evidence.decision:  # only its metrics are still open
        return [
            Both.of(trial.in_turn(request))
            for _ in range(max(_TURNS_FOR_METRICS, math.ceil(least)))
        ]
    wanted = stopping_rule.wanted_error(evidence.estimates, evidence.threshold().share)
    turns, began = list[Turn](), time.monotonic()
    if evidence.looks_gross:
        wanted = max(
            wanted, _OF_A_GROSS_CHANGE * abs((evidence.seen or evidence.looks)[-1].estimate.value)
        )
    while len(turns) < least or not _is_enough(
        turns, request.calls, wanted, (time.monotonic() - began) / patience
    ):
        turns.append(Both.of(trial.in_turn(request)))
    return turns


def _is_enough(turns: list[Turn], calls: int, wanted_error: float, spent: float) -> bool:
    """`spent` is the time so far, as a share of what a pair usually gets."""
    if len(turns) < _SLOW_TURNS:
        return False
    is_slow = median(max(side.seconds for side in turn) for turn in turns) * calls > _SLOW_TURN
    if len(turns) < _MIN_TURNS and not is_slow:
        return False
    # One quiet moment is worth more than any number of disturbed turns, so wait for it.
    if sum(map(estimates.is_clean, turns)) < min(_MIN_TURNS, len(turns)):
        return spent > _WAIT_FOR_QUIET
    return spent > 1 or estimates.of_turns(turns).error <= wanted_error


def _tails(trial: Trial, evidence: Evidence, cost: float, allowance: float) -> Both[Tail]:
    patience, trial.patience = trial.patience, trial.patience + 2 * allowance
    calls = sampling.calls_to_scan(cost, allowance, wanted := efforts.heads_calls(evidence))
    if evidence.hits(Source.SCAN) <= 0:
        calls = min(calls, efforts.calls_left(evidence, cost, allowance))
    head = trial.ask(
        Side.HEAD, Scan(calls, confirms=wanted > 1 and not efforts.stalls_often(evidence))
    )
    calls = sampling.calls_to_scan(cost, allowance, efforts.bases_calls(evidence, head))
    base, trial.patience = trial.ask(Side.BASE, Scan(calls)), patience
    return Both(base, head)
