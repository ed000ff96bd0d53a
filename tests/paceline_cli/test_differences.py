"""What differs between the sides is measured, or named."""

from pathlib import PurePath

import pytest

from paceline_collectors.builds import pins
from paceline_collectors.results.format import Pin
from paceline_reporter.findings import caveats
from repos import FAKE_BENCH, FAKE_CLOCK, Repo

BENCH = (
    FAKE_CLOCK
    + """
import os
from paceline import workload

@workload(params={"size": [1]})
def step(size):
    return lambda: spend(cost.SECONDS * size * int(os.environ.get("TIMES", 1)))
"""
)
EDITS = {
    "bench.py": {"bench.py": BENCH.replace("* size", "* size * 2")},
    "[variables]": {"paceline.toml": "variables.TIMES = 2"},
    "[params]": {"pyproject.toml": "[project]\nname = 'a'\n[tool.paceline]\nparams.step.size = 2"},
}


@pytest.fixture
def project(repo):
    files = {"bench.py": BENCH, "cost.py": "SECONDS = 1", "pyproject.toml": "[project]\nname = 'a'"}
    repo.commit(files)
    return repo


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_alone_is_shown_and_is_no_regression(project, edit):
    project.commit(EDITS[edit])
    found = project.json("compare", "HEAD~")
    result = found["results"][0]
    assert (result["verdict"], result["before"], result["after"]) == ("edited", 1, pytest.approx(2))
    assert (found["workload_edits"], found["own_workloads"]) == ([edit], True)
    assert "regression" not in {result["verdict"] for result in found["results"]}


def test_an_uncommitted_edit_counts_and_the_work_may_change(repo):
    repo.costs(1)
    repo.write({"bench.py": FAKE_BENCH.replace("work=10", "work=40").replace("NDS)", "NDS * 2)")})
    out = repo.paceline("compare", "HEAD", "--markdown").stdout
    assert "| edited |" in out and "10.0 tokens/s | 20.0 tokens/s" in out and "`bench.py`" in out


def test_an_edit_that_mends_a_workload_passes(project):
    project.commit({"bench.py": BENCH + "1 / 0"})
    project.commit({"bench.py": BENCH})
    assert "1 new" in project.paceline("compare", "HEAD~").stdout


def test_beside_a_change_to_the_product_both_sides_run_the_new_workload(project):
    project.commit(EDITS["bench.py"] | {"cost.py": "SECONDS = 3"})
    out = project.paceline("compare", "HEAD~", code=1).stdout
    assert "2.00 s  6.00 s" in out
    assert "Both sides ran the new workload" in out and "bench.py" in out
    project.write({"bench.py": BENCH})
    out = project.paceline("compare", "HEAD~", "HEAD", code=1).stdout
    assert "1.00 s  3.00 s" in out and "Both sides ran the working tree's workload" in out


def test_new_data_that_both_sides_get_is_named_but_not_stored(project):
    project.commit({".gitignore": "ignored"})
    project.write({"rules/new.json": "", "ignored": "", "new.py": ""})
    named = "Both sides got the untracked rules/new.json. "
    assert named in project.paceline("compare", "HEAD", code=2).stderr
    assert named in project.paceline("compare", "HEAD~").stdout
    assert "new.json" not in repr(project.runs())


def test_each_side_has_its_own_build(project):
    project.write({"cost.py": "SECONDS = int(open('built').read())"})
    for seconds in (1, 2):
        project.commit({"paceline.toml": f"build = 'echo {seconds} > built'"})
    assert project.json("compare", "HEAD~", code=1)["mean_ratio"] == pytest.approx(2)


@pytest.mark.parametrize("command", ["python benchmarks/score.py", "python -m benchmarks.score"])
@pytest.mark.slow
def test_a_commands_script_is_product_even_among_the_helpers(project, command):
    project.write({"paceline.toml": f"commands.score = '{command}'"})
    for seconds in (1, 2):
        script = f"""print('[{{"name": "t", "unit": "s", "value": {seconds}}}]')"""
        project.commit({"benchmarks/score.py": script})
    assert project.compared("HEAD~", code=1)[0]["series"] == "score / t"


@pytest.mark.slow
def test_an_edit_to_the_variables_gets_a_bridge(project):
    project.commit({"paceline.toml": "variables = {TIMES = 10, OMP_PROC_BIND = 'true'}"})
    for _ in range(3):
        project.commit()
    project.paceline("run", "--commits", "HEAD~4..HEAD", "--quick")
    project.commit({"paceline.toml": "variables.TIMES = 4", "cost.py": "SECONDS = 2"})
    for _ in range(2):
        project.commit()
    project.paceline("run", "--commits", "HEAD~3..HEAD", "--quick")
    (change,) = [c for c in project.json("check", code=1)["changes"] if c["series"].endswith("t")]
    assert change["after"] / change["before"] == pytest.approx(2)


@pytest.fixture
def installed(project, tmp_path, monkeypatch):
    info = "slow_dep-2.0.dist-info"
    files = {"slow_dep.py": "", f"{info}/RECORD": "slow_dep.py,,", f"{info}/METADATA": ""}
    Repo(tmp_path / "site").write(files)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    project.write({"cost.py": "import slow_dep\nSECONDS = 1"})
    return project


def test_a_pin_that_was_not_measured_is_no_clean_verdict(installed):
    for version in ("1.0", "2.0"):
        installed.commit({"requirements.txt": f"Slow.Dep=={version}"})
    out = installed.paceline("compare", "HEAD~", code=4).stdout
    assert "paceline compare slow-dep==1.0 slow-dep==2.0" in out and "time ran out" not in out
    assert "requirements.txt" in installed.paceline("comment").stdout


def test_a_pin_that_a_build_does_not_install_gets_no_advice_to_set_one(installed):
    installed.write({"paceline.toml": "build = 'true'"})
    for wanted in (">=1", "<2"):
        installed.commit({"requirements.txt": f"slow-dep{wanted}"})
    out = " ".join(installed.paceline("compare", "HEAD~", code=4).stdout.split())
    assert "lock file is out of date" in out and "set `build`" not in out


@pytest.mark.parametrize(
    ("base", "move"), [("@ a URL", "to another URL or commit"), ("==1", "from 1 to a URL")]
)
def test_a_pin_of_a_url_is_told_in_words(base, move):
    assert f"moves a {move}, but" in caveats.unmet_pin(Pin("a", "uv.lock", base, "@ a URL", "1"))


def test_a_pin_of_a_package_that_is_not_imported_changes_nothing(installed):
    for version in ("1.0", "2.0"):
        installed.commit({"requirements.txt": f"slow-dep>={version}\nother=={version}"})
    assert installed.compared("HEAD~")[0]["verdict"] == "unchanged"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", '[[package]]\nname = "a-b"\nversion = "1.5"\nsource = { registry = "x" }'),
        ("poetry.lock", '[[package]]\nname = "A_B"\nversion = "1.5"'),
        ("pdm.lock", '[[package]]\nname = "a.b"\nversion = "1.5"'),
        ("pylock.toml", '[[packages]]\nname = "a-b"\nversion = "1.5"'),
        ("Pipfile.lock", '{"default": {"a-b": {"version": "==1.5"}}}'),
        ("pyproject.toml", '[project]\ndependencies = ["a-b[x] == 1.5"]'),
        ("pyproject.toml", '[tool.poetry.dependencies]\na-b = "1.5"'),
        ("environment.yml", "dependencies:\n  - conda-forge::a-b=1.5=py_0"),
        ("requirements/gpu.txt", "-r base.txt\r\na-b==1.5 \\\r\n  --hash=sha256:00  # via x"),
        ("dev-requirements.txt", "a-b==2.0 ; python_version < '3'\na-b>=1,<2"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pins_are_read_as_their_tools_write_them(name, text, encoding):
    assert pins.has_pins(PurePath(name))
    wanted = pins.read(PurePath(name), text.encode(encoding))["a-b"]
    assert pins.admits(wanted, "1.5+cpu") and not pins.admits(wanted, "2.0")
