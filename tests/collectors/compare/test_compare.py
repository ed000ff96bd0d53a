import json

import pytest

from histories import load, rows
from repos import FAKE_BENCH


def verdicts(repo, *args, code):
    return {r["series"].split()[0]: r["verdict"] for r in repo.compared(*args, code=code)}


@pytest.mark.parametrize(
    ("seconds", "verdict", "code"),
    [(1.03, "regression", 1), (1, "unchanged", 0), (0.9, "improvement", 0)],
)
def test_the_working_tree_is_the_default_head(repo, seconds, verdict, code):
    repo.costs(1)
    repo.write({"cost.py": f"SECONDS = {seconds}"})
    (result,) = repo.compared("HEAD", code=code)
    assert (result["verdict"], result["before"]) == (verdict, 10)
    assert result["after"] == pytest.approx(10 / seconds, rel=1e-4)
    assert repo.export() == []


def test_a_pull_request_is_compared_with_its_merge_base_and_never_enters_the_series(repo):
    (fork,) = repo.costs(1)
    repo.paceline("run", "--quick")
    repo.commit({"cost.py": "SECONDS = 7"})
    repo.git("switch", "-qc", "topic", fork)
    for push in range(2):
        repo.commit({"cost.py": f"SECONDS = 1.5  # {push}"})
        assert repo.json("compare", "main", code=1)["mean_ratio"] == pytest.approx(1.5)
    repo.git("switch", "-q", "main")
    assert (repo.values(), repo.json("check")["changes"]) == ([10], [])


def test_the_mean_covers_shared_cases_and_the_others_are_listed(repo):
    bench = """
@workload(params={"n": range(cost.CASES)})
def part(n):
    assert n != cost.CRASH
    return lambda: spend(cost.SECONDS)
"""
    repo.commit({"bench.py": FAKE_BENCH + bench, "cost.py": "SECONDS, CASES, CRASH = 1, 10, None"})
    repo.commit({"cost.py": "SECONDS, CASES, CRASH = 2, 7, 3"})
    found = repo.json("compare", "HEAD~", "HEAD", "--workload", "part", code=3)
    assert found["mean_ratio"] == pytest.approx(2)
    assert (
        sorted(result["verdict"] for result in found["results"] if not result["metric"])
        == ["failed"] + ["regression"] * 6
    )
    assert len(found["skipped"]) == 3


def test_running_out_of_time_is_no_pass(repo, tmp_path):
    counter = tmp_path / "processes"
    cost = f"""
        print(file=open({str(counter)!r}, "a"), flush=True)
        SECONDS = 1 + len(open({str(counter)!r}).read()) ** 2 % 7
    """
    repo.costs(1)
    repo.commit({"cost.py": cost})
    repo.commit({"note": "x"})
    done = repo.paceline("compare", "HEAD~", "--budget", "0.001", code=4)
    assert "No verdict" in done.stdout
    assert "the time ran out" in done.stdout


def test_sides_that_cannot_live_together_alternate(repo, tmp_path):
    repo.costs(1, 2)
    bench = f"""
@workload
def exclusive():
    import fcntl
    file = open({str(tmp_path / "lock")!r}, "w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise MemoryError from None
    return lambda: (file, spend(cost.SECONDS))
"""
    repo.write({"bench.py": FAKE_BENCH + bench})
    (result,) = repo.compared("HEAD~", "HEAD", "--workload", "exclusive", code=1)
    assert "one process at a time" in result["notes"][0]


def test_the_idle_side_is_frozen(repo, tmp_path):
    repo.costs(1, 1)
    bench = f"""
import os, pathlib, time
others = pathlib.Path({str(tmp_path / "pids")!r})

def state(pid):
    stat = pathlib.Path(f"/proc/{{pid}}/stat")
    return stat.read_text().rpartition(") ")[2][0] if stat.exists() else "T"

@workload
def watchful():
    print(os.getpid(), file=others.open("a"))
    calls = []
    def step():
        calls.append(spend(1))
        for pid in set(others.read_text().split()) - {{str(os.getpid())}} if len(calls) > 1 else ():
            while state(pid) != "T":
                time.sleep(0.001)
    return step
"""
    repo.commit({"bench.py": FAKE_BENCH + bench, "paceline.toml": "timeout = 10"})
    repo.commit()
    (result,) = repo.compared("HEAD~", "--workload", "watchful")
    assert (result["verdict"], result["notes"]) == ("unchanged", [])


def test_other_outputs_are_reported_but_random_ones_are_not(repo):
    repo.costs(1, 0.5)
    bench = """
import os
import numpy as np

@workload
def exact():
    return lambda: spend(cost.SECONDS) or {"logits": np.r_[np.ones(999), cost.SECONDS]}

@workload
def lucky():
    return lambda: spend(1) or list(os.urandom(40))
"""
    repo.write({"bench.py": FAKE_BENCH + bench})
    results = repo.compared("HEAD~", "HEAD")
    assert [r["series"].split()[0] for r in results if r["output_difference"]] == ["exact"]


@pytest.mark.slow
def test_a_commit_is_compared_with_itself_only_on_purpose(repo):
    first, _ = repo.costs(1, 2)
    for accident in (["main"], ["HEAD"], ["main", "HEAD"]):
        assert "both sides are" in repo.paceline("compare", *accident, code=2).stderr
    repo.write({"bench.py": FAKE_BENCH + "EDITED = 1"})
    assert repo.json("compare", "HEAD")["own_workloads"]
    assert repo.compared("main", first)[0]["verdict"] == "improvement"
    assert repo.compared("HEAD", "HEAD")[0]["verdict"] == "unchanged"


def test_a_head_that_does_not_build_fails(repo):
    repo.write({"paceline.toml": "build = 'python cost.py'"})
    repo.costs(1, "1 +")
    assert verdicts(repo, "HEAD~", code=3) == {"bench.py": "failed"}


def test_a_command_is_compared_too(repo):
    repo.write({"paceline.toml": "commands.suite = 'cat out.json'"})
    for value in (20, 18):
        repo.commit({"out.json": json.dumps([{"name": "tg", "unit": "tok/s", "value": value}])})
    (result,) = repo.compared("HEAD~", code=1)
    assert (result["series"], result["after"]) == ("suite / tg", pytest.approx(18, rel=1e-4))


def test_accepting_in_the_same_change_passes_but_excuses_no_later_one(repo):
    repo.costs(1, 1.2)
    repo.paceline("compare", "HEAD~", code=1)
    repo.paceline("accept", "--reason", "exact sums")
    assert "accepted: exact sums" in repo.paceline("compare", "HEAD~").stdout
    repo.commit()
    repo.costs(1.4)
    repo.paceline("compare", "HEAD~", code=1)


@pytest.mark.parametrize(("seconds", "code", "changes"), [(2, 1, ["open"]), (1, 0, [])])
def test_a_paired_run_confirms_or_clears_a_suspect(repo, seconds, code, changes):
    commits = repo.costs(1, 1, 1, 1, f"float(__import__('os').getenv('NIGHT', {seconds}))")
    repo.paceline("run", "--commits", "..HEAD~", "--quick")
    repo.paceline("run", "--commits", "HEAD", "--quick", NIGHT="2")
    assert [change["status"] for change in repo.json("check")["changes"]] == ["unconfirmed"]
    repo.paceline("compare", commits[-2], code=code)
    assert [change["status"] for change in repo.json("check", code=code)["changes"]] == changes


@pytest.mark.slow
def test_bisect_takes_a_finding_and_steps_over_broken_commits(repo):
    commits = repo.costs(1, 1, 1, 1, "1 +", 1, 1, 1.2, "1 +", 1.2)
    for commit in (*commits[:3], commits[-1]):
        repo.paceline("run", "--commits", commit, "--quick")
    assert repo.json("bisect") == repo.json("bisect", commits[0], "HEAD")
    (change,) = repo.json("check", code=1)["changes"]
    assert (change["confirmed"], change["culprit"]) == (True, commits[7])


@pytest.mark.slow
def test_bisect_leaves_a_range_when_it_cannot_tell(repo):
    commits = repo.costs(1, 1, "1 +", 2)
    found = repo.json("bisect", commits[0], commits[-1], code=4)
    assert (found["commit"], found["candidates"]) == (None, commits[2:])
    assert repo.json("bisect", commits[0], commits[1], code=4)["commit"] is None


def test_bisect_needs_commits_that_git_knows(repo):
    repo.costs(1)
    load(repo, rows([1] * 5 + [2] * 5))
    assert "no change in speed between commits" in repo.paceline("bisect", code=2).stderr


@pytest.mark.slow
def test_a_threshold_mutes_a_case_or_measures_it_more_finely(repo):
    repo.costs(1, 1.008, 4)
    assert repo.compared("HEAD~2", "HEAD~")[0]["verdict"] == "unchanged"
    repo.write({"paceline.toml": 'thresholds."decode*" = "0.5%"'})
    assert repo.compared("HEAD~2", "HEAD~", code=1)[0]["verdict"] == "regression"
    repo.write({"paceline.toml": 'thresholds."decode*" = "500%"'})
    assert {result["verdict"] for result in repo.metrics("HEAD~").values()} == {"unchanged"}
    assert repo.json("bisect", "HEAD~2", "HEAD", code=4)["commit"] is None


TWO_CASES = """
@workload
def other():
    return lambda: spend(cost.OTHER)
"""


@pytest.mark.slow
def test_bisect_follows_the_regression_and_not_a_speed_up(repo):
    repo.write({"bench.py": FAKE_BENCH + TWO_CASES})
    costs = [(1, 1), (1, 0.5), (1.05, 0.5), (1.05, 0.5)]
    commits = [repo.commit({"cost.py": f"SECONDS, OTHER = {pair}"}) for pair in costs]
    assert repo.json("bisect", commits[0], commits[-1])["commit"] == commits[2]


@pytest.mark.slow
def test_bisect_works_when_the_check_fails_at_both_ends(repo):
    bench = FAKE_BENCH.replace(
        "lambda: spend(cost.SECONDS)", "Step(lambda: spend(cost.SECONDS), bool)"
    )
    repo.write({"bench.py": "from paceline import Step\n" + bench})
    commits = [repo.commit({"cost.py": f"SECONDS = {seconds}"}) for seconds in (1, 1, 1, 2, 2)]
    assert repo.json("bisect", commits[0], commits[-1])["commit"] == commits[3]


def test_outputs_that_differ_greatly_are_in_the_headline(repo):
    repo.write({"bench.py": FAKE_BENCH.replace("spend(cost.SECONDS)", "spend(1) or cost.OUTPUT")})
    for output in (1.0, 2.0):
        repo.commit({"cost.py": f"OUTPUT = {output}"})
    headline = repo.paceline("compare", "HEAD~", "--markdown").stdout.partition("\n")[0]
    assert "⚠️" in headline
    assert "the output differs greatly in 1 case" in headline
