"""Each stage of the detector by itself."""

import numpy as np
import pytest

from paceline_reporter.detection import confirming, noise, plain, search, sizing, streaks
from paceline_reporter.detection.candidates import Candidates, Kind
from paceline_reporter.detection.cuts import Cuts
from paceline_reporter.detection.packing import Packing, medians
from paceline_reporter.detection.shared import events

LEAST = np.array([np.log1p(0.04)])


def row(*levels, noise=0.0, seed=0):
    """From pairs of a level and its length."""
    values = np.repeat(*zip(*levels, strict=True)).astype(float)
    return (values + np.random.default_rng(seed).normal(0, noise, len(values)))[None]


def cuts_of(values, *places):
    packing = Packing(np.isfinite(values))
    return Cuts(np.zeros(len(places), int), np.array(places, int), packing)


def searched(values):
    packing = Packing(np.isfinite(values))
    return search.levels(values, np.ones(values.shape), packing, np.array([noise.PRIOR]))


def test_packing_closes_gaps_and_finds_the_way_back():
    costs = np.array([[np.nan, 1, np.nan, 2], [3, 4, 5, np.nan]])
    packing = Packing(np.isfinite(costs))
    assert packing.pack(costs).tolist() == [[1, 2, 2], [3, 4, 5]]
    assert packing.unpack(packing.pack(costs)).tolist() == np.nan_to_num(costs).tolist()
    assert packing.commits(np.array([0, 1]), np.array([1, 2])).tolist() == [3, 2]
    assert packing.points(np.array([0, 0, 1]), np.array([0, 2, 3])).tolist() == [0, 1, 3]


def test_medians_count_only_what_is_kept():
    table = np.random.default_rng(0).normal(size=(50, 9))
    kept = np.arange(9) < np.arange(50)[:, None] % 9 + 1
    wanted = [np.median(values[chosen]) for values, chosen in zip(table, kept, strict=True)]
    assert medians(table, kept) == pytest.approx(wanted)


def test_a_spike_neither_survives_the_running_median_nor_moves_a_step():
    values = np.array([[0, 0, 0, 9, 0, 0, 1, 1, 1, 1.0]])
    assert noise.running_median(values).tolist() == [[0] * 6 + [1] * 4]


def test_steps_do_not_count_as_noise():
    values = row((0, 6), (0.5, 4), (0, 5), (0.4, 4), (0.9, 6), noise=0.01)
    jumps = noise.from_jumps(values, Packing(np.isfinite(values)), np.array([0.01]))
    assert jumps.whole == pytest.approx(0.01, rel=0.4)


@pytest.mark.parametrize("seed", range(20))
def test_close_steps_do_not_hide_each_other(seed):
    values = row((0, 6), (0.2, 4), (0, 4), (0.3, 5), (0.5, 4), (0.1, 4), noise=0.015, seed=seed)
    assert searched(values)[0].cuts.at.tolist() == [6, 10, 14, 19, 23]


def test_a_level_is_a_streak_only_where_the_series_often_takes_its_value():
    quiet = row((0, 30), (0.2, 4), (0, 30), noise=0.005)
    jumpy = quiet.copy()
    jumpy[0, [3, 9, 17, 22, 41, 50, 58]] += 0.2
    assert streaks.dropped(cuts_of(quiet, 30, 34), quiet).at.tolist() == [30, 34]
    assert streaks.dropped(cuts_of(jumpy, 30, 34), jumpy).at.tolist() == []


def test_a_plain_step_is_added_however_wild_the_rest_of_the_series_is():
    values = np.append(row((0, 60), noise=1), row((0, 14), (0.3, 14), noise=0.01))[None]
    nothing = Candidates.of(cuts_of(values), np.empty(0), Kind.RAW)
    found = plain.added(nothing, searched(values)[1], LEAST)
    assert (found.cuts.at.tolist(), found.sizes) == ([74], pytest.approx([0.3], abs=0.02))


def test_before_and_after_are_the_medians_beside_a_step():
    values = row((0, 20), (0.2, 15), noise=0.02)
    found, fit = searched(values)
    before, after, _ = sizing.measured(found, values, fit, LEAST)
    assert [*before, *after] == pytest.approx(
        [np.median(values[0, :20]), np.median(values[0, 20:])]
    )


def test_a_step_that_was_proven_stays_when_it_settles_just_under_the_threshold():
    def is_confirmed(values):
        found, fit = searched(values)
        return confirming.worth_telling(found, fit, LEAST, np.array([noise.PRIOR]))[1][0, 40]

    assert is_confirmed(row((0, 40), (0.042, 8), (0.035, 40), noise=0.002))
    assert not is_confirmed(row((0, 40), (0.035, 48), noise=0.002))


@pytest.mark.parametrize(
    ("stepped", "runner"), [([], 0.1), ([3], 0), ([3], 0.1), ([0, 4, 5, 9], -0.08)]
)
def test_events_tell_the_series_that_stepped_from_a_slow_runner(stepped, runner):
    random = np.random.default_rng(0)
    loadings = random.uniform(0.5, 1.5, (12, 1))
    shift = runner * loadings.T + random.normal(0, 0.008, (1, 12))
    shift[0, stepped] += 0.08
    nothing = np.zeros((1, 12), bool)
    shifts = events.Shifts(shift, np.full((1, 12), 0.008**2), np.full((1, 1), 0.06**2), nothing)
    named, sizes = events.resolve(shifts, loadings, nothing)
    assert np.flatnonzero(named).tolist() == stepped
    assert sizes[0, stepped] == pytest.approx([0.08] * len(stepped), abs=0.02)
