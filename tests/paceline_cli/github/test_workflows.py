import json
import os
import resource
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
import yaml

from paceline_collectors.builds.git import Git
from repos import FAKE_BENCH, PACELINE, ROOT, Repo
from wheels import wheel


def run_steps(clone, steps, **env):
    """Runs a job's shell steps as a runner would. Returns the first failure's code, and the log."""
    env = {"PATH": f"{Path(PACELINE).parent}:{os.environ['PATH']}"} | env
    log = ""
    for step in [step for step in steps if "run" in step]:
        # Only a step that asks for the token gets it.
        own = {k: v for k, v in env.items() if k != "GITHUB_TOKEN" or k in step.get("env", {})}
        own |= {k: v for k, v in step.get("env", {}).items() if "${{" not in v}
        shell = ["bash", "-e", "-o", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            shell, cwd=clone.path, env=os.environ | own, capture_output=True, text=True
        )
        log += done.stdout + done.stderr
        if done.returncode:
            return done.returncode, log
    return 0, log


def steps_of(repo, workflow, job):
    path = repo.path / f".github/workflows/paceline-{workflow}.yml"
    return yaml.safe_load(path.read_text())["jobs"][job]["steps"]


def test_init_overwrites_nothing_and_says_what_to_switch_on(repo):
    repo.commit({".github/workflows/paceline-nightly.yml": "mine"})
    assert "Pages" in repo.paceline("init").stderr
    assert (repo.path / ".github/workflows/paceline-nightly.yml").read_text() == "mine"
    assert "audio" in repo.paceline("list").stdout


def test_init_on_a_full_disk_leaves_no_part_of_a_file(repo):
    repo.commit()
    done = subprocess.run(
        [PACELINE, "init", "--install", "."],
        cwd=repo.path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (done.returncode, list(repo.path.glob(".github/workflows/*"))) == (3, [])
    repo.paceline("init", "--install", ".")
    assert steps_of(repo, "comment", "comment")


@pytest.mark.parametrize(
    ("files", "build"),
    [
        ({"uv.lock": "", "pyproject.toml": "[tool.uv.workspace]"}, "uv sync --frozen"),
        ({"app/pyproject.toml": None, "pyproject.toml": "", "poetry.lock": ""}, "poetry install"),
        ({"poetry.lock": "", "pyproject.toml": ""}, "pip install ."),
    ],
)
def test_a_config_in_a_folder_gets_the_lock_file_of_its_own_project(repo, files, build):
    repo.write({"app/bench.py": "", "app/paceline.toml": "", "app/pyproject.toml": "[project]"})
    repo.commit(files)
    Repo(repo.path / "app").paceline("init", "--install", ".")
    assert steps_of(repo, "nightly", "measure")[3]["env"]["PACELINE_BUILD"] == build


@pytest.mark.parametrize(
    ("files", "build"),
    [
        ({"uv.lock": "", "requirements.txt": ""}, "uv sync --frozen"),
        ({"poetry.lock": ""}, "poetry install"),
        ({"pdm.lock": ""}, "pdm sync"),
        ({"uv.lock": "", ".gitignore": "uv.lock"}, "pip install ."),
        ({"paceline.toml": "build = 'make && pdm install'"}, "make && pdm install"),
    ],
)
def test_init_builds_from_the_lock_file_and_the_jobs_get_its_tool(repo, files, build):
    repo.commit({"bench.py": FAKE_BENCH, "pyproject.toml": "[project]"} | files)
    repo.paceline("init", "--install", ".")
    assert tomllib.loads((repo.path / "paceline.toml").read_text())["build"] == build
    tools = [name for name in ("uv", "poetry", "pdm") if name in build.split()]
    python = f"3.{sys.version_info.minor}" if tools else "3.12"
    for job in (steps_of(repo, "nightly", "measure"), steps_of(repo, "compare", "compare")):
        assert [t for t in ("uv", "poetry", "pdm") if f"pip install {t}" in job[2]["run"]] == tools
        assert job[1]["with"]["python-version"] == python


@pytest.mark.parametrize("linter", ["actionlint", "zizmor"])
def test_the_workflows_pass_their_linters(repo, linter):
    program = shutil.which(linter, path=f"{Path(PACELINE).parent}:{os.environ['PATH']}")
    if not program and not os.environ.get("CI"):
        pytest.skip(f"{linter} is not installed")
    repo.commit({"action.yml": (ROOT / "action.yml").read_text()})
    repo.paceline("init")
    arguments = ["--offline", "."] if linter == "zizmor" else []
    done = subprocess.run([program, *arguments], cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_this_repository_uses_what_init_writes(repo):
    repo.commit({"pyproject.toml": (ROOT / "pyproject.toml").read_text()})
    repo.paceline("init", "--install", ".")
    written = {path.name: path.read_text() for path in repo.path.glob(".github/workflows/*")}
    assert written == {p.name: p.read_text() for p in ROOT.glob(".github/workflows/paceline-*")}


@pytest.mark.slow
def test_the_shell_steps_work_in_clones_of_depth_one(repo, remote, github, tmp_path):
    repo.costs(1)
    repo.paceline("init")
    base = repo.commit()
    repo.git("switch", "-qc", "topic")
    (head,) = repo.costs(1.5)
    repo.git("switch", "-qc", "merge", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "test merge", "topic")
    repo.git("push", "-q", "origin", "main", "topic", "merge")
    event = tmp_path / "event.json"
    env = github.env | {"GITHUB_EVENT_PATH": str(event), "RUNNER_TEMP": str(tmp_path)}
    env["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary")

    event.write_text(json.dumps({"schedule": "17 2 * * *"}))
    assert (
        run_steps(remote.clone("night", "--depth=1"), steps_of(repo, "nightly", "measure"), **env)[
            0
        ]
        == 0
    )
    assert "index.html" in remote.files()

    pull = {"number": 3, "base": {"sha": base}, "head": {"sha": head}}
    event.write_text(json.dumps({"pull_request": pull}))
    for branch in ("merge", "topic"):
        clone = remote.clone(branch, "--depth=1", "--branch", branch)
        code, log = run_steps(clone, steps_of(repo, "compare", "compare"), **env)
        assert (code, github.comments) == (1, []), log
    assert "33% slower" in (tmp_path / "summary").read_text()

    github.pulls = [{"number": 3, "head": {"sha": head, "repo": {"full_name": "fork/runtime"}}}]
    origin = {
        "head_sha": head,
        "head_branch": "topic",
        "head_repository": {"full_name": "fork/runtime"},
    }
    event.write_text(json.dumps({"workflow_run": origin}))
    assert (
        run_steps(
            remote.clone("trusted", "--depth=1"), steps_of(repo, "comment", "comment"), **env
        )[0]
        == 0
    )
    assert "33% slower" in github.comments[0]["body"]

    event.write_text(json.dumps({"pull_request": pull}))
    clone.paceline("accept", "decode*", "--size", "33", "--reason", "exact sums")
    action = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    assert run_steps(clone, action, COMMAND="compare --workload 'decode*'", **env)[0] == 0
    assert "accepted: exact sums" in github.comments[0]["body"]


@pytest.mark.network
@pytest.mark.slow
def test_from_an_empty_environment_a_dependencys_bump_is_compared(repo, remote, github, tmp_path):
    for version, seconds in (("1", 1), ("2", 1.5)):
        wheel(tmp_path / "wheels", "cost", version, f"SECONDS = {seconds}")
    repo.write({"bench.py": FAKE_BENCH, "requirements.txt": "cost==1", "paceline.toml": ""})
    repo.paceline("init")
    base = repo.commit()
    repo.git("switch", "-qc", "queue")
    repo.commit({"requirements.txt": "cost==2"})
    repo.git("push", "-q", "origin", "main", "queue")
    venv.create(tmp_path / "empty", with_pip=True)
    (event := tmp_path / "event.json").write_text(json.dumps({"merge_group": {"base_sha": base}}))
    env = github.env | {"GITHUB_EVENT_PATH": str(event), "RUNNER_TEMP": str(tmp_path)}
    env |= {"PATH": f"{tmp_path}/empty/bin:/usr/bin:/bin", "PIP_FIND_LINKS": f"{tmp_path}/wheels"}

    clone = remote.clone("queued", "--depth=1", "--branch=queue")
    code, log = run_steps(clone, steps_of(repo, "compare", "compare"), **env)
    assert (code, "33% slower" in log) == (1, True), log
    github.pages = {"build_type": "legacy", "source": {"branch": "gh-pages", "path": "/"}}
    code, log = run_steps(
        remote.clone("night", "--depth=1"), steps_of(repo, "nightly", "measure"), **env
    )
    assert (code, len(github.builds), (tmp_path / "site/index.html").exists()) == (0, 1, True), log


def test_a_jobs_token_reaches_submodules_that_are_named_for_ssh(repo, tmp_path, monkeypatch):
    (inner := Repo(tmp_path / "server/acme/kernels.git").init()).commit()
    monkeypatch.setenv("GITHUB_TOKEN", "token")
    monkeypatch.setenv("GITHUB_SERVER_URL", f"file://{tmp_path}/server")
    listed = Git(repo.path)("ls-remote", "--get-url", f"git@{tmp_path}/server:acme/kernels.git")
    assert listed == f"file://{inner.path}"
