"""What the history says between two points of a series."""

from types import SimpleNamespace

import pytest

from paceline_collectors.metrics.definition import Threshold
from paceline_reporter.findings.between import stretches


def change(row, before, after, what="step", previous=None, state="open"):
    previous = row - 1 if previous is None else previous
    return SimpleNamespace(
        row=row, previous_row=previous, before=before, after=after, what=what, state=state
    )


def test_changes_that_cancel_out_say_nothing_and_the_largest_is_the_cause():
    up, down, more = change(5, 1, 2), change(9, 2, 1.01), change(14, 1.01, 1.2)
    starts, nets = stretches([up, down, more, change(20, 1.2, 5, state="cleared")], Threshold(0.04))
    assert starts == [5, 9, 14]
    causes = [[net and net.cause for net in row] for row in nets]
    assert causes == [[None], [up, None], [None, down, None], [up, down, more, None]]
    assert nets[3][0].share == pytest.approx(0.2)


def test_a_regression_that_came_again_is_the_cause_and_not_the_one_that_was_undone():
    changes = [change(5, 1, 2.1, state="recovered"), change(9, 2.1, 1), again := change(14, 1, 2)]
    assert stretches(changes, Threshold(0.04)).nets[3][0].cause is again


def test_only_a_whole_drift_has_a_size():
    drift = change(30, 1, 1.5, "drift", previous=10)
    starts, nets = stretches([drift], Threshold(0.04))
    part = (drift, None)
    assert (starts, nets) == ([11, 30], [[None], [part, part], [(drift, 0.5), part, None]])
