import json
import shutil
import sys

import pytest

from histories import load, rows
from paceline_collectors.builds import slots
from paceline_collectors.compare import profiling
from paceline_collectors.compare.sides import Both
from paceline_collectors.measure import discovery
from paceline_collectors.project import Project, Revision
from paceline_collectors.worker import profilers
from repos import FAKE_BENCH, ONNX_DEVICES, ROOT


def verdicts(repo, *args, code):
    return {
        r["series"].split()[0]: r["verdict"]
        for r in repo.json("compare", *args, code=code)["results"]
    }


@pytest.mark.parametrize(
    ("seconds", "verdict", "code"),
    [(1.03, "regression", 1), (1, "unchanged", 0), (0.9, "improvement", 0)],
)
def test_the_working_tree_is_the_default_head(repo, seconds, verdict, code):
    repo.costs(1)
    repo.write({"cost.py": f"SECONDS = {seconds}"})
    (result,) = repo.json("compare", "HEAD", code=code)["results"]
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
        sorted(result["verdict"] for result in found["results"]) == ["failed"] + ["regression"] * 6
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
    assert "could not be resolved" in done.stdout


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
    (result,) = repo.json("compare", "HEAD~", "HEAD", "--workload", "exclusive", code=1)["results"]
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
    repo.write({"bench.py": FAKE_BENCH + bench, "paceline.toml": "timeout = 10"})
    (result,) = repo.json("compare", "HEAD~", "--workload", "watchful")["results"]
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
    results = repo.json("compare", "HEAD~", "HEAD")["results"]
    assert [r["series"].split()[0] for r in results if r["output_difference"]] == ["exact"]


def test_a_commit_is_compared_with_itself_only_on_purpose(repo):
    first, _ = repo.costs(1, 2)
    for accident in (["main"], ["HEAD"], ["main", "HEAD"]):
        assert "both sides are" in repo.paceline("compare", *accident, code=2).stderr
    repo.write({"bench.py": FAKE_BENCH + "EDITED = 1"})
    repo.paceline("compare", "HEAD", code=2)
    assert repo.json("compare", "main", first)["results"][0]["verdict"] == "improvement"
    assert repo.json("compare", "HEAD", "HEAD")["results"][0]["verdict"] == "unchanged"


def test_a_head_that_does_not_build_fails(repo):
    repo.write({"paceline.toml": "build = 'python cost.py'"})
    repo.costs(1, "1 +")
    assert verdicts(repo, "HEAD~", code=3) == {"bench.py": "failed"}


def test_a_command_is_compared_too(repo):
    repo.write({"paceline.toml": "commands.suite = 'cat out.json'"})
    for value in (20, 18):
        repo.commit({"out.json": json.dumps([{"name": "tg", "unit": "tok/s", "value": value}])})
    (result,) = repo.json("compare", "HEAD~", code=1)["results"]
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


def test_bisect_takes_a_finding_and_steps_over_broken_commits(repo):
    commits = repo.costs(1, 1, 1, 1, "1 +", 1, 1, 1.2, "1 +", 1.2)
    for commit in (*commits[:3], commits[-1]):
        repo.paceline("run", "--commits", commit, "--quick")
    assert repo.json("bisect") == repo.json("bisect", commits[0], "HEAD")
    (change,) = repo.json("check", code=1)["changes"]
    assert (change["confirmed"], change["culprit"]) == (True, commits[7])


def test_bisect_leaves_a_range_when_it_cannot_tell(repo):
    commits = repo.costs(1, 1, "1 +", 2)
    found = repo.json("bisect", commits[0], commits[-1], code=4)
    assert (found["commit"], found["candidates"]) == (None, commits[2:])
    assert repo.json("bisect", commits[0], commits[1], code=4)["commit"] is None


def test_bisect_needs_commits_that_git_knows(repo):
    repo.costs(1)
    load(repo, rows([1] * 5 + [2] * 5))
    assert "no change in speed between commits" in repo.paceline("bisect", code=2).stderr


def profile_of(repo, libraries, device=()):
    """By call counts and gross sizes, so that the machine's speed does not matter."""
    project = Project(repo.path, repo.path, ("bench.py",), devices=device, threads=1)
    base, head = (Revision(repo.git("rev-parse", name)) for name in ("HEAD~", "HEAD"))
    with slots.prepared(project, base) as old, slots.prepared(project, head) as new:
        return profiling.explain(
            Both(old, new), discovery.discover(new)[0], libraries, Both(1e-3, 1.001e-3), True
        )


def test_the_examples_expand_kernel_heads_the_operator_list(repo):
    example = ROOT / "examples/kernel_regression"
    sys.path.insert(0, str(example))
    import run

    shutil.copytree(example / "project", repo.path, dirs_exist_ok=True)
    repo.commit()
    slow = run.SLOW.replace("length, 8)", "length, 1)")
    repo.commit({"kernels.py": (repo.path / "kernels.py").read_text().replace(run.FAST, slow)})
    assert profile_of(repo, set()).operators[0].name == "expand (kernels.py)"


ONNX_BENCH = """
import numpy as np, onnx.parser, pathlib
from size import ROWS
from paceline import workload

@workload(runtime="onnxruntime")
def graph(backend):
    text = '''<ir_version: 8, opset_import: ["": 17]> g (float[1, 256] x) => (float[1, 256] y) {
        shape = Constant<value = int64[2] {%d, 256}>()
        wide = Expand(x, shape)
        first = Constant<value = int64[1] {0}>()
        row = Gather(wide, first)
        y = Softmax(row)
    }''' % ROWS
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    session = backend.session(pathlib.Path("model.onnx").resolve())
    return session.step([{"x": np.ones((1, 256), "f")}], "y")
"""


@pytest.mark.parametrize("device", ONNX_DEVICES)
def test_the_changed_operator_heads_an_onnx_profile_or_none_is_blamed(repo, device):
    repo.commit({"bench.py": ONNX_BENCH, "size.py": "ROWS = 2"})
    repo.commit({"size.py": "ROWS = 30_000"})
    profile = profile_of(repo, set(), (device,))
    if device == "webgpu-software":  # the plugin hands out no GPU timestamps
        assert (profile.operators, "only host time" in profile.note) == ([], True)
    else:
        assert profile.operators[0].name == "Expand"


def test_torch_operators_are_counted():
    import torch

    x = torch.ones(8, 8)
    assert profilers.torch_operators(lambda: x @ x @ x, 3)["aten::mm"][1] == 2
