"""No aid may hide what a plain loop sees. Each step here knows whether it is being aided."""

import math
import os

import pytest

from paceline_collectors.measure import plain_check
from paceline_collectors.measure.plain_check import Outcome, Seen
from paceline_collectors.results import public, store
from repos import FAKE_CLOCK, Repo

BENCH = (
    FAKE_CLOCK
    + """
import os, signal, subprocess, threading
import pandas
from paceline import workload

thawed = []
signal.signal(signal.SIGCONT, lambda *_: thawed.append(1))

@workload
def step():
    {set_up}
    return lambda: spend({cost})
"""
)
# A stand-in for a heavy library, which notes who loaded it.
PANDAS = "import os\nPID = os.getpid()"


@pytest.fixture
def commit(repo, tmp_path, monkeypatch):
    Repo(tmp_path / "site").write({"pandas.py": PANDAS})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    def commit(cost, *seconds, set_up=""):
        repo.write({"bench.py": BENCH.format(cost=cost, set_up=set_up)})
        return [repo.commit({"cost.py": f"SECONDS = {each}"}) for each in seconds]

    return commit


@pytest.mark.parametrize(
    "is_aided",
    [
        pytest.param("len(thawed) > 1", id="frozen between turns"),
        pytest.param("pandas.PID != os.getpid()", id="forked"),
        pytest.param(
            "len(os.sched_getaffinity(0)) == 1",
            id="pinned",
            marks=pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
        ),
    ],
)
def test_a_slowdown_that_an_aid_hides_is_found_without_them(repo, commit, is_aided):
    commit(f"0.01 if {is_aided} else cost.SECONDS", 0.01, 0.018)
    (result,) = repo.compared("HEAD~", code=1)
    assert (result["before"], result["after"]) == (0.01, pytest.approx(0.018))
    assert result["notes"] == [public.PLAINLY]


@pytest.mark.slow
def test_slow_processes_that_only_the_aids_met_make_unchanged_take_more_pairs(repo, commit):
    commit("cost.SECONDS if pandas.PID != os.getpid() else 0.01", 0.01, 0.03)
    (result,) = repo.compared("HEAD~")
    assert (result["verdict"], result["process_pairs"] >= 10) == ("unchanged", True)


def test_a_queue_is_drained_and_a_small_slowdown_behind_it_shows(repo, commit):
    helper = "threading.Thread(target=threading.Event().wait, daemon=True).start()"
    commit("0.01 if now[0] < 1.2 else cost.SECONDS", 0.01, 0.012, set_up=helper)
    found = repo.json("compare", "HEAD~", code=1)
    assert found["mean_ratio"] == pytest.approx(1.2)
    assert "calls in a row" in found["caveat"]


def test_a_run_stores_what_a_fresh_process_sees(repo, commit):
    commit("0.01 if pandas.PID != os.getpid() else cost.SECONDS", 0.02)
    repo.paceline("run")
    assert (repo.values(), len(repo.cases()[0].samples)) == ([0.02], 3)


def test_an_import_that_moves_into_the_first_call_is_not_preloaded(repo, tmp_path, commit):
    slow = "import sys\nif bench := sys.modules.get('bench'): bench.spend(2)"
    Repo(tmp_path / "site").write(
        {"pandas.py": None, "pandas/__init__.py": PANDAS, "pandas/io.py": slow}
    )
    commit("__import__('pandas.io') and 0.01", 0, set_up="cost.SECONDS or __import__('pandas.io')")
    repo.commit({"cost.py": "SECONDS = 1"})
    assert repo.metrics("HEAD~", code=1)["first call"]["verdict"] == "regression"


SERVER = """
import os, socket, sys, cost
if os.fork():
    os._exit(0)
os.setsid()
server = socket.socket(socket.AF_UNIX)
server.bind("\\0" + sys.argv[1])
server.listen()
while True:
    server.accept()[0].sendall(str(cost.SECONDS).encode())
"""
CLIENT = """
import socket

def ask():
    with socket.socket(socket.AF_UNIX) as link:
        while link.connect_ex("\\0{address}"):
            pass
        return float(link.recv(99))
"""


@pytest.mark.parametrize(("after", "notes"), [(0.06, [public.APART]), (0.15, [])])
@pytest.mark.slow
def test_a_daemon_at_a_fixed_address_answers_only_its_own_side(
    repo, tmp_path, commit, after, notes
):
    """A gross change is settled without a try of both sides together."""
    repo.write({"server.py": SERVER, "client.py": CLIENT.format(address=tmp_path)})
    set_up = f"import client; subprocess.run([sys.executable, 'server.py', {str(tmp_path)!r}])"
    commit("client.ask()", 0.05, after, set_up=set_up)
    (result,) = repo.compared("HEAD~", code=1)
    assert (result["after"], result["notes"]) == (pytest.approx(after), notes)


def test_a_change_in_only_some_processes_comes_with_their_values(repo, tmp_path, commit):
    set_up = f"""
    with open({str(tmp_path)!r} + f"/{{cost.SECONDS}}", "ab", buffering=0) as file:
        file.write(b"x")
        is_unlucky = file.tell() % 5 < 3 and cost.SECONDS"""
    commit("1.4 if is_unlucky else 1", 1, 0, set_up=set_up)
    (result,) = repo.compared("HEAD~", "--workload", "step")
    assert (result["before"], result["after"]) == (1.4, pytest.approx(1))


def test_going_first_favours_no_side(repo, tmp_path, commit):
    set_up = f"""
    order = []
    def place():
        if now[0] and not order:  # the second call, which each side of a pair makes in turn
            with open({str(tmp_path / "order")!r}, "ab", buffering=0) as file:
                file.write(b"x"), order.append(file.tell() % 2)
        return sum(order)"""
    commit("1 + 0.013 * place()", 0, 1, set_up=set_up)
    assert repo.compared("HEAD~", "--workload", "step")[0]["verdict"] == "unchanged"


@pytest.mark.slow
def test_more_cases_take_more_evidence_each(repo):
    many = "from paceline import workload\n@workload(params={'n': range(20)})\ndef step(n):\n"
    repo.write({"bench.py": FAKE_CLOCK + many + "    return lambda: spend(cost.SECONDS)"})
    for seconds in (1, 2):
        repo.commit({"cost.py": f"SECONDS = {seconds}"})
    repo.write({"paceline.toml": 'thresholds."*" = "50%"'})
    intervals = [repo.compared("HEAD~", "HEAD", *some, code=1) for some in ((), ("--param", "n=0"))]
    assert intervals[0][0]["process_pairs"] > intervals[1][0]["process_pairs"]


def test_only_a_checked_comparison_clears_a_finding(repo):
    commits = repo.costs(*[1] * 4, *["float(__import__('os').getenv('NIGHT', 1))"] * 4)
    repo.paceline("run", "--commits", "..HEAD", "--quick", NIGHT="2")
    repo.paceline("compare", commits[3], commits[4])
    repo.paceline("check")
    (run,) = [run for run in repo.runs() if run.paired]
    for file in (repo.path / "results").rglob("*.json"):
        if b'"paired"' in file.read_bytes():
            file.unlink()
    for pair in run.paired.with_metrics():
        pair.is_checked = False
    store.save(repo.path / "results", run)
    repo.paceline("check", code=1)


def pairs(*heads, base=1.0):
    return [Seen(base, base * head, math.log(head)) for head in heads]


@pytest.mark.parametrize(
    ("plain", "aided", "waits", "outcome"),
    [
        (pairs(1.07), pairs(1), False, Outcome.AGREES),
        (pairs(1), pairs(1), True, Outcome.OPEN),
        (pairs(1.07, 1.07), pairs(1), True, Outcome.OPEN),
        (pairs(1.07, 1.07, 1.07), pairs(1), True, Outcome.DISAGREES),
        (pairs(1.3, 1, 1.01), pairs(1), True, Outcome.AGREES),
        (pairs(2.2, 2.2), pairs(2), True, Outcome.AGREES),
        (pairs(1, 1, 1, base=1.5), pairs(1), False, Outcome.OPEN),
        (pairs(1, 1, 1, 1, 1, base=1.5), pairs(1), False, Outcome.DISAGREES),
        (pairs(1, base=0.7), pairs(1), False, Outcome.AGREES),
        (pairs(1.3, 0.7), pairs(1), False, Outcome.AGREES),
        (pairs(1.2, 1.3, 1.2, 1.3, 1.2), pairs(1), False, Outcome.DISAGREES),
        (pairs(3, 1, 3), pairs(1, 3), True, Outcome.AGREES),
    ],
)
def test_when_the_aids_agree_with_the_stopwatch(plain, aided, waits, outcome):
    assert plain_check.outcome(plain, aided, waits=waits) is outcome
