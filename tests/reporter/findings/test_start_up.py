"""A machine's first runs, which meet cold caches."""

from datetime import timedelta

import pytest

from histories import START, readings_of, sha
from paceline_collectors.results.format import FORMAT, Case, Machine, Run
from paceline_reporter.findings.judging import judge
from paceline_reporter.history import ordering
from paceline_reporter.history.commits import GitLog


@pytest.mark.parametrize(
    ("first", "count", "kinds"), [(4, 2, []), (4, 5, ["improvement"]), (1, 2, ["regression"])]
)
def test_only_a_slow_set_up_in_the_very_first_runs_is_passed_over(first, count, kinds):
    runs = [
        Run(
            format=FORMAT,
            commit=sha(number),
            date=START + timedelta(days=number),
            machine=Machine(),
            cases=[Case("op", samples=[[0.01]], timings=[100, float(set_up)])],
        )
        for number, set_up in enumerate([first] * count + [2] * 10)
    ]
    history = ordering.build(readings_of(runs), lambda ids: GitLog())
    assert [change.kind for change in judge(history).changes] == kinds
