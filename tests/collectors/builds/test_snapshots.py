"""The measured commit's code is what runs."""

import sys
import textwrap
from pathlib import Path

import pytest

from repos import FAKE_BENCH, ROOT, Repo

# The kind of finder that editable installs put ahead of all others.
EDITABLE = """
import importlib.util, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name == "cost":
            return importlib.util.spec_from_file_location(name, {file!r})

sys.meta_path.insert(0, Finder())
"""
BACKEND = """
import zipfile

def build_wheel(folder, *args, **kwargs):
    name = "cost-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("lib/cost.py", "cost.py")
        wheel.writestr("cost-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: cost\\n"
                       "Version: 1")
        wheel.writestr("cost-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("cost-1.dist-info/RECORD", "")
    return name
"""


@pytest.mark.parametrize("layout", ["", "src/", "python/"])
@pytest.mark.parametrize("install", ["path", "finder"])
def test_an_editable_install_does_not_stand_in_for_old_commits(repo, tmp_path, layout, install):
    repo.commit({"bench.py": FAKE_BENCH})
    for seconds in (1, 2):
        repo.commit({f"{layout}cost.py": f"SECONDS = {seconds}"})
    path = repo.path / layout
    if install == "finder":
        (tmp_path / "sitecustomize.py").write_text(EDITABLE.format(file=str(path / "cost.py")))
        path = tmp_path
    repo.paceline("run", "--commits", "..HEAD", "--quick", code=3, PYTHONPATH=str(path))
    assert repo.values() == [10, 5]
    assert ["ModuleNotFoundError" in c.reason for c in repo.cases() if c.status != "ok"] == [True]


def test_the_project_may_have_packages_named_like_ours(repo):
    repo.write({"bench.py": FAKE_BENCH, "cost.py": "from collectors.api import SECONDS"})
    repo.write({"collectors/__init__.py": "import reporter", "reporter/__init__.py": "OWN = 1"})
    for seconds in (1, 2):
        repo.commit({"collectors/api.py": f"from reporter import OWN\nSECONDS = {seconds}"})
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 5]


@pytest.mark.parametrize("layout", ["source roots", "grafted folders"])
def test_the_project_may_be_paceline_itself(repo, layout):
    front_door = (ROOT / "src/paceline/__init__.py").read_text()
    api = (ROOT / "collectors/paceline_collectors/api.py").read_text()
    package, front, folder = "paceline_collectors", "src/paceline", "collectors/paceline_collectors"
    if layout == "grafted folders":
        package, front, folder = "paceline.collectors", "paceline", "collectors"
        graft = "__path__.append(__path__[0] + '/..')\n"
        front_door = graft + front_door.replace("paceline_collectors", package)
    repo.write({"pyproject.toml": "[project]\nname = 'paceline'"})
    repo.write({"bench.py": FAKE_BENCH, "cost.py": f"from {package}.api import SECONDS"})
    repo.write({f"{front}/__init__.py": front_door, f"{folder}/__init__.py": ""})
    for seconds in (1, 2):
        repo.commit({f"{folder}/api.py": f"{api}\nSECONDS = {seconds}"})
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 5]


def test_helpers_in_a_benchmarks_folder_come_from_the_working_tree(repo):
    repo.commit({"benchmarks/cost.py": "SECONDS = 5"})
    files = {"benchmarks/cost.py": "SECONDS = 1", "benchmarks/speed.py": FAKE_BENCH}
    repo.commit(files)
    repo.paceline("run", "benchmarks/speed.py", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 10]


def test_pip_installs_into_the_commits_own_environment(repo):
    repo.write(
        {
            "bench.py": "import numpy\n" + FAKE_BENCH,
            "backend.py": BACKEND,
            "pyproject.toml": """
                [build-system]
                requires = []
                build-backend = "backend"
                backend-path = ["."]
                [tool.paceline]
                build = "pip install --no-index ."
                """,
        }
    )
    for seconds in (1, 2):
        repo.commit({"lib/cost.py": f"SECONDS = {seconds}"})
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 5]
    assert not list(Path(sys.prefix).glob("lib/*/site-packages/cost*"))


@pytest.mark.parametrize("initialised", [True, False])
def test_a_c_kernel_in_a_submodule_is_built_per_commit_and_incrementally(
    repo, tmp_path, initialised
):
    kernel, log = Repo(tmp_path / "kernel").init(), tmp_path / "compiled"
    bodies = ("return 1;", "return 2;", "does not compile", "return 4;")
    pins = [kernel.commit({"kernel.c": f"int cost(void) {{ {body} }}"}) for body in bodies]
    makefile = f"""\
        lib.so: kernel/kernel.o other.o
        \tcc -shared -o $@ $^
        %.o: %.c
        \techo $< >> {log} && cc -fPIC -c -o $@ $<
        """
    repo.git("submodule", "add", "../kernel", "kernel")
    repo.write(
        {
            "Makefile": textwrap.dedent(makefile),
            "other.c": "int other;",
            "cost.py": "import ctypes\nSECONDS = ctypes.CDLL('./lib.so').cost()",
            "bench.py": FAKE_BENCH,
            "paceline.toml": "build = 'make'",
        }
    )
    commits = []
    for pin in pins:
        repo.git("-C", "kernel", "checkout", "-q", pin)
        commits.append(repo.commit())
    if not initialised:
        repo.git("submodule", "deinit", "-f", "kernel")

    repo.paceline("run", "--commits", "..HEAD", "--quick", code=3)
    assert repo.values() == [10, 5, 2.5]
    (broken,) = [run for run in repo.runs() if run.cases[0].status == "failed"]
    assert broken.commit == commits[2]
    assert "build failed" in broken.cases[0].reason
    assert log.read_text().count("other.c") == 1
    assert not (repo.path / "lib.so").exists()

    builds = log.read_text()
    repo.paceline("run", "--commits", commits[0], "--quick", "--machine", "again")
    assert log.read_text() == builds
    assert 10 in [float(row["value"]) for row in repo.export() if row["machine"] == "again"]
