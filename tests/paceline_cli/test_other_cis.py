"""GitLab, Jenkins and Buildkite: the base of a job, and the file that `init` writes."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from histories import load, rows
from paceline.ci import python_version
from paceline.ci.base import base_of_the_job
from paceline_collectors.builds.git import Git
from repos import PACELINE


@pytest.fixture
def request_of(repo, remote):
    """A branch that is slower, while main has moved on. Gives the fork point, main and the head."""
    (fork,) = repo.costs(1)
    repo.git("switch", "-qc", "topic")
    head = repo.costs(1.2, 1.5)[-1]
    repo.git("switch", "-q", "main")
    tip = repo.commit({"other": ""})
    repo.git("switch", "-qc", "merged")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
    repo.git("push", "-q", "origin", "main", "topic", "merged")
    return fork, tip, head


@pytest.mark.parametrize(
    ("variables", "branch"),
    [
        ({"CI_MERGE_REQUEST_DIFF_BASE_SHA": 0}, "topic"),
        ({"CI_MERGE_REQUEST_DIFF_BASE_SHA": 0, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": 2}, "merged"),
        ({"CHANGE_TARGET": "main"}, "merged"),
        ({"BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main"}, "topic"),
    ],
)
def test_the_base_comes_from_the_job_in_a_shallow_clone(remote, request_of, variables, branch):
    clone = remote.clone("job", "--depth=1", "--branch", branch)
    clone.git("switch", "-q", "--detach")
    env = {
        name: value if value == "main" else request_of[value] for name, value in variables.items()
    }
    done = clone.paceline("compare", code=1, **env)
    assert f"against {request_of[branch == 'merged'][:8]}" in done.stdout


def test_an_agents_old_tip_of_the_target_is_not_the_base(repo, remote, request_of, monkeypatch):
    clone = remote.clone("agent")
    clone.git("update-ref", "refs/remotes/origin/main", request_of[0])
    monkeypatch.setenv("CHANGE_TARGET", "main")
    assert clone.git("rev-parse", base_of_the_job(Git(clone.path))) == request_of[1]


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, "3.12"),
        ({"pyproject.toml": 'requires-python = ">=3.13.2"'}, "3.13"),
        ({"pyproject.toml": "requires-python = '>=3.9,<3.12'"}, "3.11"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.14"'}, "3.14"),
        ({"setup.cfg": "python_requires = >=3.13"}, "3.13"),
        (
            {".python-version": "# not 3.11\n3.14.1\n", "setup.py": "python_requires='>=3.9',"},
            "3.14",
        ),
        ({".python-version": "3.9"}, "3.12"),
    ],
)
def test_jobs_get_a_python_that_the_project_allows(folder, files, version):
    folder.write(files)
    assert python_version.for_jobs(folder.path, folder.path, is_locked=False) == version


def gitlab_jobs(repo, config):
    repo.write({".gitlab-ci.yml": config})
    assert "local: .gitlab/paceline.yml" in repo.paceline("init").stderr
    assert not (repo.path / ".github").exists()
    return yaml.safe_load((repo.path / ".gitlab/paceline.yml").read_text())


def test_gitlabs_file_is_valid_and_leaves_the_projects_own_pages_alone(repo):
    repo.commit()
    repo.write({"ci/stages.yml": "stages: [build, verify]"})
    jobs = gitlab_jobs(repo, "include: [{local: /ci/*.yml}]\nx:\n  script: !reference [.a, b]")
    assert {job["stage"] for job in jobs.values() if "stage" in job} == {"verify"}
    checker = Path(PACELINE).with_name("check-jsonschema")
    command = [checker, "--builtin-schema", "vendor.gitlab-ci", ".gitlab/paceline.yml"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert (done.returncode, "paceline-pages" in jobs) == (0, True), done.stdout
    assert "would decide a merge" in repo.paceline("init").stderr
    repo.write({".gitlab/paceline.yml": None})
    assert "paceline-pages" not in gitlab_jobs(repo, "pages:\n  script: make")


@pytest.mark.slow
def test_gitlabs_jobs_run_in_shallow_clones(repo, remote):
    repo.costs(1)
    jobs = gitlab_jobs(repo, "")
    base = repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.costs(1.5)
    repo.git("push", "-q", "origin", "main", "topic")

    def run(clone, name, **env):
        env |= {
            "PATH": f"{Path(PACELINE).parent}:{os.environ['PATH']}",
            "CI_PROJECT_DIR": clone.path,
        }
        script = "\n".join(jobs[".paceline"]["before_script"] + jobs[name]["script"])
        return subprocess.run(
            ["bash", "-ec", script], cwd=clone.path, env=os.environ | env
        ).returncode

    clone = remote.clone("request", "--depth=1", "--branch=topic")
    assert run(clone, "paceline-compare", CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == 1
    assert all("33% slower" in (clone.path / f"paceline.{e}").read_text() for e in ("xml", "html"))
    clone = remote.clone("night", "--depth=1")
    clone.git("switch", "-q", "--detach")
    assert [run(clone, "paceline-nightly"), run(clone, "paceline-pages")] == [0, 0]
    assert remote.files("paceline-results")


def test_a_finding_links_to_its_merge_request(repo):
    repo.git("remote", "add", "origin", "git@gitlab.com:acme/ml/runtime.git")
    made = [
        repo.commit(message=f"Merge (#9)\n\nSee merge request acme/ml/runtime!{n}")
        for n in range(12)
    ]
    load(repo, rows([1] * 6 + [2] * 6, commits=made))
    repo.paceline("report")
    page = (repo.path / "site/index.html").read_text()
    assert "https://gitlab.com/acme/ml/runtime/-/merge_requests/6" in page
    assert "/pull/" not in page
