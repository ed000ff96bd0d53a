"""The detector on seeded noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from histories import load, rows
from paceline_reporter.detection import noise, steps


def detect(costs):
    costs = np.atleast_2d(costs)
    least, priors = np.full(len(costs), np.log1p(0.04)), np.full(len(costs), noise.PRIOR)
    return steps.detect(costs, least, priors, np.ones(costs.shape))


def confirmed(costs):
    found = detect(costs)
    return [
        [s.at for s in found.steps if s.confirmed and s.series == n]
        for n in range(len(found.noise))
    ]


def wandering(random, size):
    values = random.normal(0, 0.03, size)
    for t in range(1, size[1]):
        values[:, t] += 0.7 * values[:, t - 1]
    return values


NOISES = {
    "normal": lambda random, size: random.normal(0, 0.04, size),
    "heavy-tailed": lambda random, size: 0.03 * random.standard_t(3, size),
    "two-humped": lambda random, size: (
        random.normal(0, 0.01, size) + 0.15 * (random.random(size) < 0.3)
    ),
    "autocorrelated": wandering,
}


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("series", [1, 20])
def test_noise_alone_confirms_under_one_change_in_ten_thousand_points(kind, series):
    random = np.random.default_rng(7)
    histories = (NOISES[kind](random, (series, 300)) for _ in range(100 // series))
    assert sum(len(found) for costs in histories for found in confirmed(costs)) < 3


def hosted(seed):
    """Runners of very different speeds, which every series feels to its own degree."""
    random = np.random.default_rng(seed)
    runner = random.normal(0, 0.12, 120) * random.uniform(0.7, 1.3, (16, 1))
    return runner + random.normal(0, 0.015, (16, 120))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("hit", "size"), [(1, 0.08), (4, 0.08), (11, 0.2), (16, 0.3)])
def test_a_step_is_found_under_shared_noise_in_just_the_series_that_took_it(seed, hit, size):
    costs = hosted(seed)
    costs[:hit, 70:] += size
    assert confirmed(costs) == [[pytest.approx(70, abs=2)]] * hit + [[]] * (16 - hit)


def test_gaps_and_series_that_come_and_go_do_not_hide_a_step():
    costs = hosted(0)
    costs[0, 60:] += 0.1
    costs[np.random.default_rng(1).random(costs.shape) < 0.15] = np.nan
    costs[1, :80] = costs[2, 30:] = np.nan
    expected = np.isfinite(costs[0, :60]).sum()
    assert confirmed(costs) == [[pytest.approx(expected, abs=2)]] + [[]] * 15


def test_spikes_are_not_steps():
    costs = np.random.default_rng(0).normal(0, 0.01, 80)
    costs[[0, 20, 50, 51]] += 1
    assert detect(costs).steps == []


def test_the_interval_covers_the_true_size():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        (step,) = detect(random.normal(0, 0.02, 60) + 0.2 * (np.arange(60) >= 30)).steps
        covered += abs(step.size - 0.2) < 1.96 * step.error
    assert covered >= 90


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 7), st.integers(1, 40)),
        elements=st.floats(-300, 300) | st.just(np.nan),
    )
)
def test_any_history_gives_ordered_finite_steps(costs):
    costs[:, 0] = np.nan_to_num(costs[:, 0])
    found, points = detect(costs), np.isfinite(costs).sum(axis=1)
    places = [(step.series, step.at) for step in found.steps]
    assert places == sorted(set(places))
    assert all(0 < s.earliest <= s.at <= s.latest < points[s.series] for s in found.steps)
    assert np.isfinite([*found.first, *found.last, *(s.size + s.error for s in found.steps)]).all()


@given(st.floats(-20, 20), st.sampled_from([-1, 1]))
def test_neither_the_unit_nor_the_direction_matters(offset, sign):
    costs = np.random.default_rng(0).normal(0, 0.02, 50) + 0.15 * (np.arange(50) >= 20)
    assert confirmed(sign * costs + offset) == [[20]]


def test_a_wild_short_history_confirms_nothing(folder):
    load(folder, rows([4400, 5200, 9100, 4500], unit="ops/s"))
    assert not [change for change in folder.json("check")["changes"] if change["confirmed"]]


@pytest.mark.parametrize("flat", [0, 20])
def test_a_slow_drift_is_flagged_with_its_total(folder, flat):
    trend = 1.01 ** np.r_[np.zeros(flat), np.arange(30), np.full(flat, 29)]
    load(folder, rows(trend * np.random.default_rng(0).normal(1, 0.002, len(trend))))
    (change,) = folder.json("check", code=1)["changes"]
    assert (change["what"], change["change"]) == ("drift", pytest.approx(0.335, abs=0.02))


def test_series_that_agree_only_through_their_runner_confirm_nothing_while_young():
    young = (hosted(seed)[:, :commits] for seed in range(8) for commits in range(5, 25, 2))
    assert sum(any(confirmed(costs)) for costs in young) <= 1


def test_few_confirmed_steps_vanish_or_move_on_a_later_night():
    random = np.random.default_rng(3)
    places = random.integers(5, 45, 120)
    sizes = np.log1p(random.uniform(0.05, 0.3, 120))
    costs = random.normal(0, 0.02, (120, 60)) + sizes[:, None] * (np.arange(60) >= places[:, None])
    first, withdrawn = {}, set()
    for night in range(5, 61):
        for series, found in enumerate(confirmed(costs[:, :night])):
            if series in first and not any(abs(at - first[series]) <= 2 for at in found):
                withdrawn.add(series)
            if found:
                first.setdefault(series, found[0])
    assert len(first) > 100
    assert len(withdrawn) < 0.03 * len(first)


def test_a_series_too_noisy_to_show_its_threshold_is_not_called_steady(folder):
    random = np.random.default_rng(0)
    quiet, noisy = (np.exp(random.normal(0, scale, 40)) for scale in (0.005, 0.15))
    load(folder, rows(quiet, "quiet"))
    folder.paceline("report")
    assert "steady" in (folder.path / "site/badge.svg").read_text()
    load(folder, rows(noisy, "noisy"))
    folder.paceline("report")
    (blind,) = folder.json("check")["too_noisy"]
    assert (blind["series"], blind["visible"]) == ("noisy", pytest.approx(0.4, abs=0.15))
    assert "steady" not in (folder.path / "site/badge.svg").read_text()
    overview = (folder.path / "site/index.html").read_text()
    assert (overview.count(">steady</span>"), overview.count(">too noisy, shows")) == (1, 1)


@pytest.mark.parametrize("kind", ["wandering", "two-humped"])
def test_a_young_machines_noise_is_rarely_confirmed_on_any_night(kind):
    random = np.random.default_rng(11)
    if kind == "wandering":
        costs = random.normal(0, 0.03, (100, 20))
        for night in range(1, 20):
            costs[:, night] += 0.8 * costs[:, night - 1]
    else:
        costs = random.normal(0, 0.01, (100, 20)) + 0.14 * (random.random((100, 20)) < 0.3)
    least, priors = np.full(100, np.log1p(0.04)), np.full(100, 0.015)
    nights = (steps.detect(costs[:, :n], least, priors, np.ones((100, n))) for n in range(5, 21))
    assert (
        len({s.series for found in nights for s in found.steps if s.confirmed and s.size > 0}) <= 4
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_is_no_noise_and_hides_no_later_step(seed):
    commits = np.arange(120)
    costs = np.random.default_rng(seed).normal(0, 0.007, 120) + 0.1 * (commits >= 110)
    found = detect(costs + 0.47 * np.clip((commits - 10) / 60, 0, 1))
    drift, step = found.steps
    assert (drift.is_drift, step.at, step.confirmed) == (True, 110, True)
    assert (step.before, step.after) == pytest.approx((0.47, 0.57), abs=0.015)
    assert found.noise[0] < 0.02


def test_a_plain_step_is_confirmed_in_a_series_that_is_wild_elsewhere():
    random = np.random.default_rng(0)
    calm = random.normal(0, 0.01, 28) + 0.3 * (np.arange(28) >= 14)
    assert confirmed(np.append(random.normal(0, 1, 60), calm)) == [[74]]
