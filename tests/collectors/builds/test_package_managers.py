"""The real uv installs each commit's lock file where its workers look. So do Poetry and PDM, which
are tested where they are installed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from paceline_collectors.builds import virtualenv
from repos import FAKE_BENCH, PACELINE
from wheels import wheel

PATH = f"{Path(PACELINE).parent}{os.pathsep}{os.environ['PATH']}"
PROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = [
    "cost @ file://{wheels}/cost-{version}-py3-none-any.whl",
    "tomlkit @ file://{wheels}/tomlkit-1-py3-none-any.whl",
]
[tool.poetry]
package-mode = false
[tool.pdm]
distribution = false
"""
BACKEND = """
import os, zipfile

def build(folder, name, text):
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(name, text)
        wheel.writestr("app-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 1")
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("app-1.dist-info/RECORD", f"{name},,")
    return "app-1-py3-none-any.whl"

def build_wheel(folder, *args, **kwargs):
    return build(folder, "cost.py", open("lib/cost.py").read())

def build_editable(folder, *args, **kwargs):
    return build(folder, "app.pth", os.path.abspath("lib"))
"""
PACKAGED = """
[project]
name = "app"
version = "1"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
REPORT = """
import cost, json
print(json.dumps([{"name": "cost", "unit": "s", "value": cost.SECONDS}]))
"""


def needs(program):
    if not shutil.which(program, path=PATH):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    needs("uv")
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.setenv("UV_OFFLINE", "true")
    monkeypatch.setenv("PDM_CHECK_UPDATE", "false")
    for name in ("CACHE", "CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name.lower()))


@pytest.fixture
def own(repo, tmp_path, monkeypatch):
    """The user's environment, which is active and runs Paceline. No test may change it."""
    venv.create(folder := repo.path / ".venv", symlinks=True)
    site = virtualenv.site_packages(folder)
    (site / "paceline.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    for name in ("cost", "unlisted"):
        wheel(tmp_path / "own", name, "9", "SECONDS = 9")
        shutil.unpack_archive(tmp_path / f"own/{name}-9-py3-none-any.whl", site, "zip")
    repo.program = str(program := folder / "bin/paceline")
    program.write_text(f'#!/bin/sh\nexec {folder}/bin/python -B -m paceline "$@"\n')
    program.chmod(0o755)
    repo.write({".gitignore": ".venv\n.pdm-python\n"})
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "base")

    def contents():
        found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in found}

    before = contents()
    yield folder
    assert contents() == before


def lock(repo, manager):
    variables = os.environ | {"PDM_PYTHON": sys.executable, "UV_PYTHON": sys.executable}
    subprocess.run([manager, "lock", "-q"], cwd=repo.path, env=variables, check=True)


def bump(repo, manager, files):
    """Two commits that differ only in the version of `cost`, which is its seconds."""
    needs(manager)
    repo.write(files)
    # Poetry and PDM import a package of this name themselves.
    wheel(wheels := repo.path / "wheels", "tomlkit", "1", "raise SystemExit('the wrong tomlkit')")
    for version in ("1", "2"):
        wheel(wheels, "cost", version, f"SECONDS = {version}")
        repo.write({"pyproject.toml": PROJECT.format(wheels=wheels, version=version)})
        lock(repo, manager)
        repo.commit()


@pytest.mark.parametrize(
    "build",
    [
        "uv sync --frozen",
        "uv run python -c pass",
        "uv pip install -r pyproject.toml",
        "uv pip install --system -r pyproject.toml",
        "uv venv && uv sync",
        "poetry sync",
        "pdm sync --clean",
    ],
)
@pytest.mark.slow
def test_a_bumped_dependency_is_measured(repo, own, build):
    files = {
        "bench.py": "import unlisted\n" + FAKE_BENCH,
        "paceline.toml": f"build = '{build}'",
        "poetry.toml": "[virtualenvs]\nin-project = true\ncreate = false",
        ".pdm-python": f"{own}/bin/python",
        ".python-version": "3.99",
    }
    bump(repo, build.split()[0], files)
    repo.paceline("run", "--commits", "..HEAD", "--quick", UV_PROJECT=str(repo.path))
    assert repo.measured() == [10, 5]


@pytest.mark.parametrize("install", ["uv sync --frozen", "poetry sync", "pdm sync"])
def test_a_build_that_patches_a_dependency_patches_only_its_own(repo, own, install, tmp_path):
    patch = "import cost; open(cost.__file__, 'a').write('\\nSECONDS *= 10')"
    config = f"build = '{install} && python patch.py'"
    files = {"patch.py": patch, "paceline.toml": config, "pdm.toml": "install.cache = true"}
    bump(repo, install.split()[0], files | {"bench.py": FAKE_BENCH})
    repo.commit()
    repo.paceline("run", "--commits", "HEAD~2..HEAD", "--quick", UV_LINK_MODE="hardlink")
    assert repo.measured() == [0.5, 0.5]
    assert not any("*=" in path.read_text() for path in tmp_path.glob("cache/**/cost.py"))


@pytest.mark.parametrize("build", ["", "uv sync --frozen", "poetry install", "pdm sync"])
def test_a_command_runs_with_its_commits_lock_file(repo, own, build):
    manager = build.partition(" ")[0] or "uv"
    run = f"{manager} run python report.py"
    config = f"build = '{build}'\ncommands.c = {{ run = '{run}', better = 'lower' }}"
    report = ("import unlisted" if build else "") + REPORT
    bump(repo, manager, {"report.py": report, "paceline.toml": config})
    repo.paceline("run", "--commits", "..HEAD", "--quick", UV_MANAGED_PYTHON=str(bool(build)))
    assert repo.measured() == [1, 2]


@pytest.mark.parametrize("command", ["uv pip install .", "poetry sync", "pdm sync --clean"])
def test_without_a_build_a_command_may_not_install(repo, own, command):
    bump(repo, command.split()[0], {"paceline.toml": f"commands.c = '{command}'"})
    assert "put it in `build`" in repo.paceline("run", "--quick", code=3).stdout


@pytest.mark.parametrize("build", ["uv sync", "uv sync --no-editable"])
@pytest.mark.slow
def test_the_project_itself_is_each_commits_own_also_from_a_kept_build(repo, own, build):
    repo.write({"bench.py": FAKE_BENCH, "backend.py": BACKEND, "pyproject.toml": PACKAGED})
    repo.write({"paceline.toml": f"build = '{build}'"})
    for seconds in (1, 2):
        repo.commit({"lib/cost.py": f"SECONDS = {seconds}"})
    for machine in ("first", "second"):
        repo.paceline("run", "--commits", "..HEAD", "--quick", "--machine", machine)
    assert repo.measured() == [10, 10, 5, 5]


@pytest.mark.slow
def test_uv_run_leaves_a_release_in_place(repo, own):
    config = "commands.c = { run = 'uv run python report.py', better = 'lower' }"
    bump(repo, "uv", {"report.py": REPORT, "paceline.toml": config})
    index = {"PIP_FIND_LINKS": str(repo.path / "wheels"), "PIP_NO_INDEX": "1"}
    repo.paceline("run", "--releases", "cost==1", "--quick", **index)
    assert [case.value() for case in repo.cases() if not case.is_aside] == [
        1
    ]  # the lock file has 2


def test_a_project_for_another_python_does_not_build(repo):
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = "<3.11"'
    files = {"bench.py": FAKE_BENCH, "cost.py": "SECONDS = 1", "pyproject.toml": project}
    repo.commit(files | {"paceline.toml": "build = 'uv sync'"})
    assert "build failed" in repo.paceline("run", "--quick", code=3).stdout


@pytest.mark.parametrize(
    "build",
    [
        "rm -r $VIRTUAL_ENV/lib",
        "python -m venv --without-pip $POETRY_VIRTUALENVS_PATH/app",
        "sleep 0.1; echo .venv/bin/python > .pdm-python",
    ],
)
def test_a_build_that_has_turned_to_another_environment_fails(repo, build):
    repo.commit({"bench.py": FAKE_BENCH, "paceline.toml": f"build = '{build}'"})
    assert "environment of its own" in repo.paceline("run", "--quick", code=3).stdout
