"""The stopping rule and the search, on seeded noise."""

import math
import random
from collections import Counter
from itertools import count

import pytest

from paceline_collectors.compare import bisection, estimates, stopping_rule
from paceline_collectors.compare.estimates import Estimate
from paceline_collectors.compare.stopping_rule import Claim
from paceline_collectors.measure.sides import Both
from paceline_collectors.results.format import Case, Pair
from paceline_collectors.worker.protocol import Timing

ONE_CASE = stopping_rule.chance_of(1, are_metrics=False)
P99 = Claim(0.5, 0.5, stopping_rule.chance_of(7, are_metrics=True), is_coarse=True)


def decided(claim, draw, most=240):
    """`draw` gives the logarithms of a pair's two costs."""
    found = []
    for pairs in count(1):
        base, head = draw()
        found.append(Estimate(head - base, level=base))
        is_due = claim.is_coarse or pairs in stopping_rule.LOOKS or pairs >= most
        if is_due and (decision := stopping_rule.decide(found, claim, final=pairs >= most)):
            return decision.verdict
    return None


def verdict(seeded, truth, bias, chance=ONE_CASE, threshold=0.01, most=240):
    claim = Claim(threshold, threshold, chance, witnesses=1)
    return decided(claim, lambda: (0, seeded.gauss(math.log1p(truth), bias)), most)


def with_lots(seeded, on_base, on_head, size=3.0, noise=0.15):
    """Each process is slower by `size` with its side's chance."""
    return lambda: [
        size * (seeded.random() < c) + seeded.gauss(0, noise) for c in (on_base, on_head)
    ]


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 39])
def test_t_quantiles_match_scipy(freedom):
    from scipy import stats

    assert estimates.t_quantile(1e-4, freedom) == pytest.approx(stats.t.isf(1e-4, freedom))


@pytest.mark.parametrize(
    ("truth", "right"), [(0, "unchanged"), (0.03, "regression"), (-0.05, "improvement")]
)
def test_verdicts_are_right_despite_repeated_looks(truth, right):
    seeded = random.Random(0)
    assert Counter(verdict(seeded, truth, 0.015) for _ in range(400))[right] >= 390


@pytest.mark.parametrize(("cases", "commands"), [(1, 1500), (10, 400)])
def test_a_whole_command_at_the_thresholds_edge_alarms_once_in_a_hundred(cases, commands):
    """Every case is at its edge, and so is one metric of each. Another has hiccups."""
    seeded = random.Random(0)
    chance = stopping_rule.chance_of(cases, are_metrics=False)
    metric = Claim(0.5, 0.5, stopping_rule.chance_of(7 * cases, are_metrics=True), is_coarse=True)

    def alarms():
        return "regression" in (
            verdict(seeded, 0.01, 0.02, chance, most=60),
            decided(metric, lambda: (0, seeded.gauss(math.log(1.5), 0.2)), most=12),
            decided(metric, with_lots(seeded, 0.2, 0.2), most=12),
        )

    assert sum(any(alarms() for _ in range(cases)) for _ in range(commands)) <= commands / 100


@pytest.mark.parametrize(("truth", "right"), [(0, "unchanged"), (0.015, "regression")])
def test_a_finer_threshold_measures_more_finely(truth, right):
    seeded = random.Random(0)
    assert Counter(verdict(seeded, truth, 0.008, threshold=0.005) for _ in range(400))[right] >= 390


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("claim", [P99, Claim(0.01, 0.01, ONE_CASE), Claim(0.01, 1e-6, P99.chance)])
def test_lots_that_both_sides_draw_are_no_regression(claim, share):
    seeded, noise = (
        random.Random(0),
        0.15 if claim.is_coarse else 0 if claim.exact < 0.01 else 0.005,
    )
    found = Counter(
        decided(claim, with_lots(seeded, share, share, noise=noise), 15) for _ in range(600)
    )
    assert found["regression"] <= 6


@pytest.mark.parametrize(("times", "proven"), [(26, 360), (3, 100)])
def test_a_stall_in_most_of_heads_processes_is_not_dismissed(times, proven):
    seeded = random.Random(0)
    found = Counter(decided(P99, with_lots(seeded, 0, 0.7, math.log(times))) for _ in range(400))
    assert (found["unchanged"] <= 8, found["regression"] >= proven) == (True, True)


def test_mixed_evidence_is_inconclusive():
    pairs = [Estimate(value) for value in (3.2, 0, 3.3, 0.1)]
    assert stopping_rule.decide(pairs, P99, final=True).verdict == "inconclusive"


def test_one_quiet_pair_is_no_evidence():
    assert stopping_rule.decide([Estimate(0)], P99, final=False) is None


def test_running_out_of_time_is_inconclusive_with_an_interval():
    found = [Estimate(value) for value in (-0.1, 0, 0.12, 0)]
    decision = stopping_rule.decide(found, Claim(0.01, 0.01, ONE_CASE), final=True)
    assert decision.verdict == "inconclusive"
    assert decision.low < 0 < decision.high


def test_disturbed_turns_are_left_out_when_enough_are_clean():
    turns = [Both(Timing(1, 1), Timing(3, 3, disturbed=True))] * 10
    turns += [Both(Timing(1, 1), Timing(1.03, 1.03))] * 4
    assert estimates.of_turns(turns).value == pytest.approx(math.log(1.03))


def search(costs):
    def compare(base, head):
        if costs[base] is None or costs[head] is None:
            return None
        ratio = costs[head] / costs[base]
        name = "regression" if ratio > 1.01 else "unchanged"
        return Pair(Case("op"), Case("op"), name, ratio, ratio / 1.001, ratio * 1.001)

    found = bisection.search(len(costs) - 1, compare(0, len(costs) - 1), compare)
    return found.culprit, found.candidates


@pytest.mark.parametrize("culprit", range(1, 9))
def test_the_search_finds_any_culprit(culprit):
    assert search([1] * culprit + [1.06] * (9 - culprit)) == (culprit, [culprit])


def test_the_search_names_nobody_when_it_cannot_tell():
    assert search([1, 1, None, None, 2, 2]) == (None, [2, 3, 4])
    assert search([1.02**n for n in range(9)]) == (None, list(range(1, 9)))


def test_ranks_see_past_an_autotuners_lots_and_keep_their_chance():
    seeded, claim = random.Random(0), Claim(0.01, 0.01, 0.0015, is_steady=True)

    def verdicts(change, trials, claim=claim):
        def draw():
            base, head = with_lots(seeded, 0.5, 0.5, size=0.034, noise=0.002)()
            return base, head + change

        return Counter(decided(claim, draw, most=14) for _ in range(trials))

    assert verdicts(0.047, 100)["regression"] > 70
    assert verdicts(0.047, 100, Claim(0.01, 0.01, 0.0015))["regression"] < 50
    assert verdicts(0.01, 2000)["regression"] <= 3
