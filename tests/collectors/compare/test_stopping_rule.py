"""The stopping rule and the search, on seeded noise."""

import math
import random
from collections import Counter

import pytest

from paceline_collectors.compare import bisection, metric_rules, stopping_rule
from paceline_collectors.compare.stopping_rule import Estimate, Turn
from paceline_collectors.results.format import Case, Pair
from paceline_collectors.thresholds import Threshold


def verdict(seeded, truth, bias, cases=1, threshold=0.01):
    estimates, decision = [], None
    while decision is None:
        estimates.append(Estimate(seeded.gauss(math.log1p(truth), bias), 0))
        decision = stopping_rule.decide(estimates, cases, final=False, threshold=threshold)
    return decision.verdict


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 39])
def test_t_quantiles_match_scipy(freedom):
    from scipy import stats

    assert stopping_rule.t_quantile(1e-4, freedom) == pytest.approx(stats.t.isf(1e-4, freedom))


@pytest.mark.parametrize(
    ("truth", "right"), [(0, "unchanged"), (0.03, "regression"), (-0.05, "improvement")]
)
def test_verdicts_are_right_despite_repeated_looks(truth, right):
    seeded = random.Random(0)
    assert Counter(verdict(seeded, truth, 0.015) for _ in range(400))[right] >= 390


def test_fifty_cases_at_the_edge_of_one_percent_rarely_raise_an_alarm():
    seeded = random.Random(0)
    runs = [{verdict(seeded, 0.01, 0.02, 50) for _ in range(50)} for _ in range(40)]
    assert sum("regression" in verdicts for verdicts in runs) <= 2


@pytest.mark.parametrize(("truth", "right"), [(0, "unchanged"), (0.015, "regression")])
def test_a_finer_threshold_measures_more_finely(truth, right):
    seeded = random.Random(0)
    assert Counter(verdict(seeded, truth, 0.008, threshold=0.005) for _ in range(400))[right] >= 390


def recurrence(chance_on_base, chance_on_head, seeded):
    """Each side's slowest call is a hiccup, or a stall, with that chance."""
    values, decision = [], None
    while decision is None:
        base, head = (5 if seeded.random() < c else 1 for c in (chance_on_base, chance_on_head))
        values.append(metric_rules.Values(base, head, base))
        decision = metric_rules.by_recurrence(values, Threshold(0.5), 1, final=False)
    return decision.verdict


def test_hiccups_on_either_side_are_no_regression_but_a_stall_that_comes_back_is():
    seeded = random.Random(0)
    assert Counter(recurrence(0.3, 0.3, seeded) for _ in range(2000))["regression"] <= 10
    assert Counter(recurrence(0.02, 0.97, seeded) for _ in range(400))["regression"] >= 360


def test_running_out_of_time_is_inconclusive_with_an_interval():
    decision = stopping_rule.decide([Estimate(v, 0) for v in (-0.1, 0, 0.12)], 1, final=True)
    assert decision.verdict == "inconclusive"
    assert decision.low < 0 < decision.high


def test_disturbed_turns_are_left_out_when_enough_are_clean():
    turns = [Turn(1, 3, disturbed=True)] * 10 + [Turn(1, 1.03)] * 4
    assert stopping_rule.of_turns(turns).value == pytest.approx(math.log(1.03))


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
