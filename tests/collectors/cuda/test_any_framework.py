"""A framework that Paceline does not know, on a stand-in for NVIDIA's libraries."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline_collectors.causes import operators
from paceline_collectors.causes.shares import Change
from paceline_collectors.cuda.activity import Activity, busy_seconds, plain_name
from paceline_collectors.measure.sides import Both
from profiles import explained

BENCH = """
import ctypes, sys
from paceline import Step, workload

@workload
def step():
    card = ctypes.CDLL("libcuda.so.1")
    card.fake_now.restype = ctypes.c_uint64
    sys.modules["_paceline_collectors.worker.stopwatch"].clock = lambda: card.fake_now() / 1e9
    sys.modules["_paceline_collectors.worker.neighbours"]._PATIENCE = 0.25
    card.fake_open(500_000_000)

    def launch(micros, name="_Z5scaleIfEvPT_i", cold=None, stream=0):
        card.fake_launch(name.encode(), micros * 1000, (cold or micros) * 1000, stream)

    names = dict(card=card, launch=launch, host=lambda micros: card.fake_host(micros * 1000))
    exec(open("model.py").read(), names)
    return Step(names["run"], reset=names.get("reset"))
"""


def commit(repo, step, rest=""):
    return repo.commit({"bench.py": BENCH, "model.py": f"def run(): {step}\n{rest}"})


def compared(repo, base, head, code, rest=""):
    commit(repo, base, rest), commit(repo, head, rest)
    return repo.metrics("HEAD~", code=code)


def test_its_work_is_waited_for_filed_under_the_card_and_counted_without_the_reset(repo):
    step = "launch(50, cold=60); launch(30); card.fake_copy_back(20_000)"
    commit(repo, step, "def reset(): launch(7000)")
    repo.paceline("run", "--quick")
    (row,), (case,) = repo.export(), repo.cases()
    assert (row["series"].split("/")[0], repo.values()) == ("step cuda", [100e-6])
    found = [repo.values(name) for name in ("device time", "cold device time", "launches")]
    assert (found, case.memory) == ([[80e-6], [90e-6], [2]], 500_000_000)
    assert case.counters == {"GPU clock (MHz)": 1980, "other GPU processes": 0}


def test_a_card_that_is_only_opened_gets_no_series(repo):
    commit(repo, "host(100)")
    repo.paceline("run", "--quick")
    assert "cuda" not in repo.export()[0]["series"]
    assert repo.cases()[0].memory < 100e6
    assert "ran nothing on cuda" in repo.paceline("run", "--device", "cuda", code=3).stdout


def test_without_cupti_it_is_still_timed(repo):
    commit(repo, "launch(50)")
    repo.paceline("run", "--quick", NO_CUPTI="1")
    assert (repo.values(), repo.values("device time")) == ([50e-6], [])


def test_a_slower_kernel_is_named(repo):
    results = compared(repo, "launch(2000); launch(9, 'b')", "launch(2200); launch(9, 'b')", 1)
    assert [op["name"] for op in results[None]["operators"]] == ["scale"]
    assert results[None]["notes"] == ["cause: slower kernels"]
    assert "cold device time" not in results


@pytest.mark.parametrize(
    ("head", "verdict"),
    [
        ("launch(1500); launch(1500, stream=1)", "improvement"),
        ("[launch(100) for _ in range(12)]", "improvement"),
        ("[launch(200) for _ in range(10)]", "unchanged"),
    ],
)
def test_overlap_and_more_launches_are_no_regression_by_themselves(repo, head, verdict):
    results = compared(repo, "launch(1000); launch(1000)", head, 0)
    assert results[None]["verdict"] == results["device time"]["verdict"] == verdict


def test_more_device_time_is_no_regression_of_a_step_that_got_faster(repo):
    assert (
        compared(repo, "host(5000); launch(1000)", "launch(2000)", 0)["device time"]["change"] == 1
    )


def test_a_cold_cache_is_a_regression_though_the_warm_step_got_faster(repo):
    results = compared(repo, "launch(100, cold=110)", "launch(90, cold=140)", 1)
    cold = results["cold device time"]
    assert (results[None]["verdict"], cold["verdict"]) == ("improvement", "regression")
    assert [op["name"] for op in cold["operators"]] == ["scale"]


def test_the_history_excuses_them_too(repo):
    for step in ["host(5000); launch(1000)"] * 3 + ["launch(1000); launch(1000)"] * 3:
        commit(repo, step)
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert {change["kind"] for change in repo.json("check")["changes"]} <= {"improvement"}


def test_bursts_of_another_process_are_left_out_and_mark_the_value(repo):
    commit(repo, "launch(2000)", "card.fake_neighbour(8, 20)")
    assert "disturbed" in repo.paceline("run", "--quick").stdout
    (case,) = repo.cases()
    assert (case.spoiled_by, case.counters["other GPU processes"]) == ("", 1)
    assert [repo.values(name) for name in (None, "mean", "device time")] == [[2e-3]] * 3


def test_beside_a_process_that_stays_nothing_is_unchanged(repo):
    (result,) = compared(
        repo, "launch(50)", "launch(50); 0", 4, "card.fake_neighbour(1, 1)"
    ).values()
    assert result["verdict"] == "inconclusive"
    assert result["notes"] == ["another process kept using the GPU"]


def test_a_disturbed_value_says_so_and_makes_no_step(repo):
    commits = [commit(repo, "launch(2000)", f"card.fake_throttle(4)  # {n}") for n in range(3)]
    commit(repo, "launch(2000)", "card.fake_neighbour(1, 1)")
    commit(repo, "launch(4000)", "card.fake_throttle(0x44)")
    printed = repo.paceline("run", "--commits", "..HEAD", "--quick").stdout
    assert "another process kept using the GPU" in printed
    assert "throttled by heat" in printed
    assert repo.values() == [2e-3] * 3 + [4e-3] * 2
    assert {run.commit for run in repo.runs() if not run.cases[0].spoiled_by} == set(commits)
    assert repo.json("check")["changes"] == []
    assert "cannot show a change yet" in repo.paceline("check").stdout


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (b"_Z5scaleIfEvPT_i", "scale"),
        (b"_ZN5gemvx6kernelIiEENSt9enable_ifILb1EvE4typeET_", "gemvx::kernel"),
        (b"_ZN6cudapy5model3addB2v7E5ArrayIfE", "cudapy::model::add"),
        (b"fusion_3", "fusion_3"),
    ],
)
def test_a_kernel_goes_by_its_bare_name(symbol, name):
    assert plain_name(symbol) == name


def test_a_kernel_whose_time_scatters_is_profiled_again_until_it_is_named(repo):
    commit(repo, "launch(5000)")
    commit(
        repo, "launch(next(micros))", "micros = __import__('itertools').cycle([5070, 5100, 5130])"
    )
    profile = explained(repo, Change(5e-3, 1.02, 1.02), devices=("cuda",))
    assert [operator.name for operator in profile.operators] == ["scale"]


def test_kernels_that_a_compiler_has_renumbered_are_matched():
    before = {"fusion_21": (10, 20), "copy_1": (1, 1), "copy_2": (1, 1)}
    after = {"fusion_22": (12, 21), "copy_1": (1, 1), "copy_2": (2, 1)}
    found = operators.account([Both(before, after)], Change(12, 1.25, 1.25)).operators
    assert [(op.name, op.after - op.before) for op in found] == [("fusion", 2), ("copy_2", 1)]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20))))
def test_device_time_is_the_time_in_which_any_kernel_runs(spans):
    ticks = {tick for start, length in spans for tick in range(start, start + length)}
    kernels = [Activity("", start, start + length) for start, length in spans]
    assert busy_seconds(kernels) == len(ticks) / 1e9


@pytest.mark.parametrize("runtime", ["numpy", ""])
def test_devices_are_compared_where_each_has_a_function_of_its_own(repo, runtime):
    declared = f"""
@workload(name="step", runtime="{runtime}", devices=["cpu"])
def on_the_host(device):
    sys.modules["_paceline_collectors.worker.stopwatch"].clock = lambda: ticks[0]
    ticks = [0]
    return lambda: ticks.append(ticks.pop() + 0.004)
"""
    bench = BENCH.replace("\ndef step():", '(devices=["cuda"])\ndef step(device):') + declared
    repo.commit({"bench.py": bench, "model.py": "def run(): launch(1000)"})
    (result,) = repo.compared("device=cpu", "device=cuda")
    assert (result["verdict"], result["change"]) == ("improvement", pytest.approx(-0.75))


def test_a_step_that_picks_its_own_device_is_not_unchanged_across_devices(repo):
    commit(repo, "launch(1000)")
    done = repo.paceline("compare", "device=cpu", "device=cuda", code=4)
    assert "ran on cuda on both sides" in done.stdout


def test_lost_overlap_is_named_as_the_cause(repo):
    commit(repo, "launch(1000); launch(1000, stream=1)"), commit(repo, "launch(1000); launch(1000)")
    printed = repo.paceline("compare", "HEAD~", code=1).stdout
    assert "2.0 kernels ran at a time before, and 1.0 after" in printed
