from concurrent.futures import Future

import pytest

from paceline_collectors.worker import sampling, stopwatch


class Step:
    def __init__(self, cost):
        self.cost, self.calls = cost, 0

    def __call__(self, calls):
        self.calls += calls
        return sum(self.cost(call) for call in range(self.calls - calls, self.calls))


def test_warm_up_outlasts_a_slow_start():
    step = Step(lambda call: 0.05 + 0.2 * 0.8**call)
    calls = sampling.warm_up(step, sampling.FULL)
    assert sampling.take_samples(step, calls, sampling.FULL) == [pytest.approx(0.05, rel=0.03)] * 5


def test_a_fast_step_is_called_often_enough_to_fill_a_sample():
    assert sampling.warm_up(lambda calls: calls * 1e-6, sampling.FULL) == pytest.approx(
        20_000, 1e-3
    )


def test_a_slow_step_is_called_only_a_few_times():
    step = Step(lambda call: 10)
    sampling.take_samples(step, sampling.warm_up(step, sampling.FULL), sampling.FULL)
    assert step.calls == 4


@pytest.mark.parametrize("kind", ["device", "future", "jax"])
def test_work_that_finishes_later_is_inside_the_clock(monkeypatch, kind):
    now = [0.0]
    monkeypatch.setattr(stopwatch, "clock", lambda: now[0])

    def finish(*_):
        now[0] += 0.05

    outputs = {
        "device": None,
        "future": type("Late", (Future,), {"result": finish})(),
        "jax": [type("Array", (), {"block_until_ready": finish})()],
    }
    wait = stopwatch.waiter(outputs[kind], finish if kind == "device" else None)
    assert stopwatch.time_calls(lambda: outputs[kind], wait, 4) == pytest.approx(0.2)
