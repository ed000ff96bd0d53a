import pytest

from paceline_collectors.measure.per_case import FULL
from paceline_collectors.worker import sampling
from paceline_collectors.worker.sampling import Effort, Lap

EFFORT = Effort(**vars(FULL.effort) | {"min_warm_up": FULL.watch})


class Step:
    """`cost` gets the number of the call and the seconds so far."""

    def __init__(self, cost):
        self.cost, self.calls, self.now = cost, 0, 0

    def __call__(self, calls):
        start = self.now
        for _ in range(calls):
            self.calls, self.now = self.calls + 1, self.now + self.cost(self.calls, self.now)
        return Lap(self.now - start, self.now - start)


def samples_of(step):
    cost, settled = sampling.warm_up(step, EFFORT)
    calls = sampling.calls_to_fill(EFFORT.sample_seconds, cost)
    return sampling.take_samples(step, calls, EFFORT), settled


def test_warm_up_outlasts_a_slow_start():
    samples, _ = samples_of(Step(lambda call, now: 0.05 + 0.2 * 0.8**call))
    assert samples == [pytest.approx(0.05, rel=0.03)] * 5


@pytest.mark.parametrize("cold", [0, 0.1, 0.3, 0.45])
def test_warm_up_outlasts_a_plateau_and_says_where_it_ended(cold):
    samples, settled = samples_of(Step(lambda call, now: 0.0065 if now < cold else 0.005))
    assert (samples, settled) == ([0.005] * 5, pytest.approx(cold, abs=0.01))


def test_a_fast_step_is_called_often_enough_to_fill_a_sample():
    cost, _ = sampling.warm_up(lambda calls: Lap(calls * 1e-6, calls * 1e-6), EFFORT)
    assert sampling.calls_to_fill(EFFORT.sample_seconds, cost) == pytest.approx(20_000, 1e-3)


def test_a_slow_reset_counts_towards_filling_a_sample():
    cost, _ = sampling.warm_up(lambda calls: Lap(calls * 1e-6, calls * 0.011), EFFORT)
    assert sampling.calls_to_fill(EFFORT.sample_seconds, cost) == 2


def test_a_slow_step_is_called_only_a_few_times():
    samples_of(step := Step(lambda call, now: 10))
    assert step.calls == 4


@pytest.mark.parametrize("calls", [100, 105, 199, 300])
def test_p99_shows_a_stall_in_one_call_of_a_hundred(calls):
    assert sampling.p99([9 if call % 100 == 99 else 1 for call in range(calls)]) == 9
