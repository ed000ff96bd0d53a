"""Tests for pytest-benchmark and pytest-codspeed, unchanged."""

import pytest

from repos import FAKE_CLOCK

TESTS = (
    FAKE_CLOCK
    + """
import decimal
import pytest

def work(size):
    assert decimal.getcontext().prec == 5
    spend(cost.SECONDS * size)
    return cost.ANSWER

@pytest.mark.parametrize("size", [1, pytest.param(2, marks=pytest.mark.skip)])
def test_call(benchmark, server, size):
    with decimal.localcontext(prec=5):
        assert benchmark(work, size=size) == 42
    benchmark.extra_info["mean"] = benchmark.stats["mean"]

class TestRounds:
    def test_pedantic(self, benchmark):
        def setup():
            spend(9)
            return ([3],), {}
        benchmark.pedantic(lambda items: spend(cost.SECONDS * items.pop()), setup=setup, rounds=2)

@pytest.mark.benchmark
def test_whole():
    spend(cost.SECONDS * 4)

def test_other():
    raise SystemExit("not a benchmark")
"""
)
CONFTEST = """
import os, pytest

@pytest.fixture(scope="session")
def server():
    yield
    open(os.environ["STOPPED"], "w").close()
"""


@pytest.fixture
def project(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("STOPPED", str(tmp_path / "stopped"))
    repo.write({"tests/test_speed.py": TESTS, "tests/conftest.py": CONFTEST})
    repo.write({"pytest.ini": "[pytest]\naddopts = --cov --benchmark-skip"})
    repo.commit({"cost.py": "SECONDS, ANSWER = 0.01, 42"})
    return repo


def test_they_are_found_and_named_by_their_ids_and_torn_down(project, tmp_path):
    project.paceline("run", "--quick")
    assert {row["series"]: float(row["value"]) for row in project.export()} == {
        "tests/test_speed.py::test_call[1]": pytest.approx(0.01),
        "tests/test_speed.py::TestRounds::test_pedantic": pytest.approx(0.03),
        "tests/test_speed.py::test_whole": pytest.approx(0.04),
    }
    assert (tmp_path / "stopped").exists()


@pytest.mark.slow
def test_the_tests_own_assertion_is_the_output_check(project):
    project.commit({"cost.py": "SECONDS, ANSWER = 0.005, 41"})
    (result,) = project.compared("HEAD~", "--workload", "*test_call[1]", code=1)
    assert result["notes"][0].startswith("wrong output")


def test_a_file_that_does_not_import_fails_and_says_why(project):
    project.commit({"cost.py": "import absent"})
    assert "No module named 'absent'" in project.paceline("run", "tests", code=3).stdout


REACHED = {
    "pytest.ini": """[pytest]
        pythonpath = . tests
        addopts = -p helpers -p codspeed --absent-plugin value -m "not slow" -n 4
            --benchmark-min-rounds=9
        python_functions = bench_*
        filterwarnings = error
        faulthandler_timeout = 100
        absent_setting = 1
        markers = slow""".replace("        ", ""),
    "helpers.py": """
        import pytest
        @pytest.fixture(name="timed")
        def _timed(benchmark): return benchmark""",
    "tests/conftest.py": """
        def pytest_configure(config): assert config.getoption("benchmark_min_rounds") == 9""",
    "cost.py": """
        class Model:
            def inner(self): self.spend(0.02)
            def run(self): self.spend(9), self.inner()""",
    "tests/test_reached.py": FAKE_CLOCK
    + """
import pytest, time
cost.Model.spend = staticmethod(spend)
loaded = []

@pytest.mark.slow
def bench_wrapped(timed): timed(spend, 0.01)

def bench_woven(timed):
    timed.weave(cost.Model.inner, lazy=True)
    cost.Model().run()

def bench_once(timed): timed.pedantic(lambda: loaded or loaded.append(time.sleep(0.05)))

def test_not_collected(timed): timed(spend, 1)
""",
    "tests/test_plain.py": "import absent\ndef bench_plain(tmp_path): pass",
}


@pytest.mark.slow
def test_the_projects_own_settings_fixtures_and_ways_of_timing_hold(repo):
    repo.commit(REACHED)
    repo.paceline("run", "--quick")
    found = {row["series"].rpartition("::")[2]: float(row["value"]) for row in repo.export()}
    assert found.pop("bench_once") >= 0.05
    assert found == {"bench_wrapped": pytest.approx(0.01), "bench_woven": pytest.approx(0.02)}
