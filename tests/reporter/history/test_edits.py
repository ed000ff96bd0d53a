"""Workload edits in noisy histories."""

from datetime import timedelta

import numpy as np
import pytest

from histories import START, readings_of, sha
from paceline_collectors.results.format import Case, Machine, Run, Setup
from paceline_reporter.findings.judging import judge
from paceline_reporter.history import ordering
from paceline_reporter.history.commits import GitLog


def confirmed(seed, noise, edit, step, old_code="a"):
    """Forty commits; after the twentieth the workload is edited, and the product may step."""
    random, runs = np.random.default_rng(seed), []
    plan = [(n, old_code, 1) for n in range(20)] + [(19, "b", edit)]
    for order, (n, code, value) in enumerate(plan + [(n, "b", edit * step) for n in range(20, 40)]):
        case = Case("op", samples=[[value * random.normal(1, noise)]])
        dates = {"date": START + timedelta(n), "measured": START + timedelta(order)}
        runs.append(
            Run(
                format=1,
                commit=sha(n),
                machine=Machine("x"),
                setups=[Setup(code=code)],
                cases=[case],
                **dates,
            )
        )
    changes = judge(ordering.build(readings_of(runs), lambda ids: GitLog())).changes
    return [change.row for change in changes if change.confirmed]


@pytest.mark.parametrize("old_code", ["a", ""])
@pytest.mark.parametrize("edit", [1, 1.06, 0.3])
def test_an_edit_alone_seldom_confirms_a_step(edit, old_code):
    assert sum(bool(confirmed(seed, 0.025, edit, 1, old_code)) for seed in range(50)) <= 1


@pytest.mark.parametrize("edit", [1, 0.8, 3])
def test_a_slowdown_beside_an_edit_is_found(edit):
    found = [confirmed(seed, 0.02, edit, 1.25) for seed in range(50)]
    assert sum(rows == [20] for rows in found) >= 48
