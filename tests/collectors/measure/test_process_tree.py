"""A step is its whole tree of processes, from its set-up to its tear-down."""

import signal

import pytest

from processes import eventually, is_gone
from repos import FAKE_CLOCK

# Counted in the CPU's own seconds and in bytes, which a busy machine does not move.
SERVER = """
import sys, time
import cost

held, once = [], b"x" * cost.HELD
while sys.stdin.readline():
    held.append(b"x" * cost.LEAKED)
    passing = len(b"x" * cost.PASSING)
    end = time.process_time() + cost.CPU
    while time.process_time() < end:
        pass
    print(flush=True)
"""
BENCH = (
    FAKE_CLOCK
    + """
import subprocess
from paceline import Step, workload

@workload
def lasting():
    server = subprocess.Popen([sys.executable, "server.py"], stdin=-1, stdout=-1, bufsize=0)
    seconds = cost.CPU * 5 or 0.005
    return lambda: (server.stdin.write(b"\\n"), server.stdout.readline(), spend(seconds))

@workload
def brief():
    code = "import cost, time; held = b'x' * cost.HELD; time.sleep(cost.HELD / 1e9)"
    return lambda: (subprocess.run([sys.executable, "-c", code]), spend(0.2))

@workload
def with_reset():
    import time
    def reset():
        end = time.process_time() + 0.005
        while time.process_time() < end:
            pass
    return Step(lambda: spend(0.05), reset=reset)

@workload
def leaky():
    kept, cache = [], {}
    def step():
        kept.append(b"x" * cost.LEAKED)
        cache.setdefault(len(kept) % 5, b"x" * 10**6)
        cycle = [b"x" * 10**4]
        cycle.append(cycle), spend(0.005)
    return step
"""
)
USUAL = {"HELD": 0, "LEAKED": 0, "PASSING": 0, "CPU": 0}


def commit(repo, **changes):
    cost = "".join(f"{name} = {value}\n" for name, value in (USUAL | changes).items())
    return repo.commit({"bench.py": BENCH, "server.py": SERVER, "cost.py": cost})


def stored(repo, metric):
    return {row["series"].split()[0]: float(row["value"]) for row in repo.export(metric)}


@pytest.mark.slow
def test_memory_and_cpu_time_cover_children_but_no_reset(repo):
    commit(repo, HELD=10**8, PASSING=4 * 10**7, CPU=0.02)
    repo.paceline("run", "--quick")
    memory, seconds = stored(repo, "memory"), stored(repo, "cpu time")
    assert memory["lasting"] - memory["with_reset"] > 1.3e8
    assert memory["brief"] - memory["with_reset"] > 0.95e8
    assert (seconds["lasting"] > 0.019, seconds["with_reset"] < 0.002) == (True, True)


@pytest.mark.parametrize("leaked", [0, 16_384])
def test_a_leak_is_measured_in_any_process_but_a_cache_or_garbage_is_none(repo, leaked):
    commit(repo, LEAKED=leaked)
    repo.paceline("run", "leaky", "lasting", "--quick")
    assert stored(repo, "memory growth") == dict.fromkeys(
        ("leaky", "lasting"), pytest.approx(leaked, rel=0.3)
    )


@pytest.mark.slow
def test_a_new_leak_is_a_regression_in_a_comparison_and_in_the_history(repo):
    commits = [commit(repo, LEAKED=16_384 * (n > 3)) for n in range(8)]
    results = repo.metrics(commits[3], commits[4], "--workload", "leaky", code=1)
    assert [name for name, r in results.items() if r["verdict"] != "unchanged"] == ["memory growth"]
    assert (results["memory growth"]["before"], results["memory growth"]["interval"]) == (0, None)
    for file in (repo.path / "results").rglob("*.json"):
        file.unlink()
    repo.paceline("run", "leaky", "--commits", "..HEAD", "--quick")
    (change,) = repo.json("check", code=1)["changes"]
    assert (change["metric"], change["culprit"]) == ("memory growth", commits[4])


YIELDING = (
    FAKE_CLOCK
    + """
import os, subprocess, time
from paceline import workload

def note(text):
    print(text, file=open(os.environ["NOTES"], "a"), flush=True)

@workload(params={"divisor": [1, 0]})
def plain(divisor):
    note("up")
    yield lambda: spend(1 / divisor)
    note("down")

@workload
async def asynchronous():
    note("up")
    yield lambda: spend(1)
    note("down")

@workload
def failing():
    yield lambda: spend(1)
    raise KeyError

@workload
def hanging():
    note(subprocess.Popen(["sleep", "99"], start_new_session=True).pid)
    yield lambda: time.sleep(99)
    note("down")
"""
)


@pytest.fixture
def notes(repo, tmp_path, monkeypatch):
    repo.commit({"bench.py": YIELDING, "cost.py": ""})
    monkeypatch.setenv("NOTES", str(file := tmp_path / "notes"))
    file.touch()
    return lambda: file.read_text().split()


def test_what_follows_a_yield_runs_once_for_each_set_up(repo, notes):
    repo.paceline("run", "plain", "asynchronous", "failing", "--quick", code=3)
    assert [case.status for case in repo.cases()] == ["ok", "failed", "ok", "failed"]
    assert notes() == ["up", "down"] * 5
    repo.paceline("compare", "HEAD", "HEAD", "--workload", "plain", code=3)
    assert notes().count("up") == notes().count("down") > 5


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_it_runs_after_a_timeout_or_an_interrupt_too(repo, notes, is_interrupted):
    if is_interrupted:
        process = repo.start("run", "hanging")
        eventually(notes)
        process.send_signal(signal.SIGTERM), process.wait()
    else:
        repo.write({"paceline.toml": "timeout = 3"})
        repo.paceline("run", "hanging", code=3)
    assert notes()[1:] == ["down"]
    eventually(lambda: is_gone(int(notes()[0])))


@pytest.mark.parametrize(
    ("helper", "calls"), [("subprocess.run('true')", 1), ("kept or kept.append(start())", 8)]
)
def test_only_a_helper_that_outlasts_the_calls_has_them_timed_in_bursts(repo, helper, calls):
    bench = f"""
import subprocess
from paceline import workload
kept, start = [], lambda: subprocess.Popen('cat', stdin=subprocess.PIPE)
@workload
def step(): return lambda: [{helper}, spend(0.03)] and None
"""
    repo.commit({"bench.py": FAKE_CLOCK + bench, "cost.py": ""})
    repo.paceline("run", "--quick")
    assert [case.calls for case in repo.cases()] == [calls]
