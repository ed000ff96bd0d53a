"""Workers are forked from a parent that has the heavy libraries, wherever that changes nothing."""

import json
import os
import sys
from functools import partial
from unittest.mock import Mock

import pytest

from paceline_collectors.compare import batches, schedule
from paceline_collectors.compare.budget import Budget
from paceline_collectors.compare.terms import Terms
from paceline_collectors.measure import parents
from paceline_collectors.measure.sides import Both
from paceline_collectors.project import Project, Revision
from paceline_collectors.worker.startup import parent
from paceline_collectors.worker.startup.imports import Imports
from repos import FAKE_BENCH, Repo

# Stands in for a heavy library: it notes who loaded it, and reads a variable as it loads.
PANDAS = "import os\nPID, SECONDS = os.getpid(), float(os.environ.get('SPEED', 1))"
NOTING = """
import json, os

@workload
def noted():
    def step():
        {work}
        spend(cost.SECONDS)
        if len(calls) < 9 and calls.append(1) is None and len(calls) == 4:
            facts = [os.getcwd(), os.getpid(), cost.PID, sorted(os.sched_getaffinity(0))]
            print(json.dumps(facts), file=open(os.environ["NOTES"], "a"))
    calls = []
    return step
"""
USES = "from pandas import PID, SECONDS"


@pytest.fixture
def site(repo, tmp_path, monkeypatch):
    (folder := Repo(tmp_path / "site")).write({"pandas.py": PANDAS})
    monkeypatch.setenv("PYTHONPATH", str(folder.path))
    monkeypatch.setenv("NOTES", str(tmp_path / "notes"))
    repo.write({"bench.py": FAKE_BENCH.partition("@workload")[0] + NOTING.format(work="")})
    return folder


def notes():
    with open(os.environ["NOTES"]) as file:  # noqa: PTH123
        return [json.loads(line) for line in file]


def test_a_pair_shares_a_parent_and_a_core(repo, site):
    repo.commit({"cost.py": USES})
    repo.paceline("compare", "HEAD", "HEAD")
    fresh, found = (
        [n for n in notes() if (n[1] == n[2]) == is_fresh] for is_fresh in (True, False)
    )
    assert {len(cores) for *_, cores in fresh} == {len(os.sched_getaffinity(0))}
    assert found
    for (tree, pid, loader, cores), other in zip(found[::2], found[1::2], strict=True):
        assert (tree != other[0], pid != loader, [loader, cores], len(cores)) == (
            True,
            True,
            other[2:],
            1,
        )


def test_the_first_pair_imports_while_the_cases_are_listed(repo, site, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    site.write({"pandas.py": PANDAS + f"\nopen('{marks}/' + str(PID), 'w')"})
    # The listing's parent, and a fresh process for each side.
    wait = f"\nimport os, time\nwhile len(os.listdir('{marks}')) < 3: time.sleep(0.01)"
    repo.commit({"cost.py": USES + wait})
    assert repo.compared("HEAD", "HEAD", "--budget", "60")[0]["verdict"] == "unchanged"


def test_a_step_with_several_threads_keeps_its_cores(repo, site):
    work = (
        "(t := __import__('threading').Thread(target=sum, args=[range(10**6)])).start(); t.join()"
    )
    repo.write({"bench.py": FAKE_BENCH.partition("@workload")[0] + NOTING.format(work=work)})
    repo.commit({"cost.py": USES})
    repo.paceline("compare", "HEAD", "HEAD")
    assert {len(note[3]) for note in notes()} == {len(os.sched_getaffinity(0))}


@pytest.mark.parametrize(
    "change",
    [
        {"cost.py": f"import os\nos.environ['SPEED'] = '2'\n{USES}"},
        {"pandas.py": "PID, SECONDS = 0, 2"},
        {
            "cost.py": f"import sys\nsys.path.insert(0, 'vendor')\n{USES}",
            "vendor/pandas.py": "PID, SECONDS = 0, 2",
        },
    ],
    ids=["sets a variable first", "has its own", "vendors one"],
)
@pytest.mark.slow
def test_a_commit_that_changes_how_the_library_loads_is_not_hidden(repo, site, change):
    repo.commit({"cost.py": USES})
    repo.commit(change)
    assert repo.json("compare", "HEAD~", code=1)["mean_ratio"] == pytest.approx(2)
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [1, 2]


def test_builds_that_install_other_versions_have_parents_of_their_own(repo, site):
    install = (
        "import shutil, sysconfig\nshutil.copy('pin', sysconfig.get_path('purelib') + '/pandas.py')"
    )
    repo.write(
        {"cost.py": USES, "install.py": install, "paceline.toml": "build = 'python install.py'"}
    )
    for seconds in (1, 2):
        repo.commit({"pin": f"import os\nPID, SECONDS = os.getpid(), {seconds}"})
    assert repo.json("compare", "HEAD~", code=1)["mean_ratio"] == pytest.approx(2)
    loaders = [loader for _, pid, loader, _ in notes() if pid != loader]
    assert len(set(loaders)) == len(loaders) > 2


def test_a_library_that_starts_a_thread_is_not_forked(repo, site):
    thread = (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    site.write({"pandas.py": thread + PANDAS})
    repo.commit({"cost.py": USES})
    repo.paceline("compare", "HEAD", "HEAD")
    assert all(pid == loader for _, pid, loader, _ in notes())


def test_the_thread_of_jemalloc_is_no_reason_not_to_fork(repo, site):
    thread = """
import pathlib, threading
(thread := threading.Thread(target=threading.Event().wait, daemon=True)).start()
pathlib.Path(f"/proc/self/task/{thread.native_id}/comm").write_text("jemalloc_bg_thd")
"""
    site.write({"pandas.py": thread + PANDAS})
    repo.commit({"cost.py": USES})
    repo.paceline("compare", "HEAD", "HEAD")
    assert any(pid != loader for _, pid, loader, _ in notes())


def test_an_old_commit_is_not_credited_with_a_newer_ones_import(repo, site):
    site.write({"pandas-3.dist-info/RECORD": "pandas.py,,"})
    commits = [repo.commit({"cost.py": "PID, SECONDS = 0, 1"}), repo.commit({"cost.py": USES})]
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    packages = {run.commit: run.setups[0].packages for run in repo.runs()}
    assert [packages[commit] for commit in commits] == [{}, {"pandas": "3"}]


@pytest.mark.parametrize(("can_fork", "cores"), [(False, 2), (True, 16)])
def test_fresh_processes_and_batches_give_the_same_verdicts(repo, monkeypatch, can_fork, cores):
    monkeypatch.setattr(parents, "CAN_FORK", can_fork)
    monkeypatch.setattr(batches, "usable_cores", lambda: cores)
    monkeypatch.setattr(batches, "free_memory", lambda: 1e12)
    commits = repo.costs(1, 2)
    other = "@workload(params={'n': [1, 2]})\ndef same(n):\n    return lambda: spend(n)"
    repo.write({"bench.py": FAKE_BENCH + other})
    project = Project(repo.path, repo.path, ("bench.py",))
    run = schedule.compare(
        Both(project, project),
        Both(*map(Revision, commits)),
        schedule.Listener(),
        Budget(),
        Terms(project.thresholds, None),
    )
    parents.close_all()
    assert [pair.verdict for pair in run.paired.pairs] == ["regression", "unchanged", "unchanged"]


def test_a_library_that_renames_the_main_module_brings_no_file_of_it(monkeypatch):
    monkeypatch.setattr(parent, "gc", Mock())
    monkeypatch.setattr(parent, "_can_fork", lambda: True)
    alias = partial(monkeypatch.setitem, sys.modules, value=pytest)
    monkeypatch.setattr(parent, "importlib", Mock(import_module=alias))
    assert parent._load(parent.Preload(Imports(("__other_main__",)), "")).files == []
