import hashlib
import os
import platform
import stat
import subprocess
from contextlib import suppress

import pytest

from histories import load, rows
from paceline_collectors.system import cache, files
from repos import Repo
from users import SOMEONE_ELSE, as_plain_user, needs_root

pytestmark = pytest.mark.usefixtures("own_cache")


def test_the_least_recently_used_go_but_nothing_in_use(folder):
    for age, name in enumerate(["slots/busy", "builds/old", "models/new"]):
        folder.write({f"{name}/file": "x" * 100})
        os.utime(folder.path / name, (age, age))
    with files.lock(cache.lock_of(folder.path / "slots/busy")):
        assert cache.trim(folder.path, limit=200) == 100
    assert sorted(path.parent.name for path in folder.path.glob("*/*/file")) == ["busy", "new"]


def test_a_model_stays_while_a_process_uses_it(folder):
    model = cache.cached_folder(folder.path / "models", "recipe", lambda made: None)
    cache.trim(folder.path, limit=0)
    assert model.exists()
    cache.release(model)
    cache.trim(folder.path, limit=0)
    assert not model.exists()


def test_only_what_paceline_made_is_deleted_from_a_shared_folder(repo, folder):
    theirs = [f"{shelf}/mine/file" for shelf in (*cache.Shelf, "trash")]
    folder.write(dict.fromkeys(theirs, "x"))
    repo.costs(1)
    repo.paceline("run", "--quick", PACELINE_CACHE=str(folder.path))
    assert list(folder.path.rglob("cost.py"))
    repo.paceline("clean", PACELINE_CACHE=str(folder.path))
    assert not list(folder.path.rglob("cost.py"))
    assert all((folder.path / name).exists() for name in theirs)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def chosen(repo, tmp_path, monkeypatch):
    """The cache folder of a plain user, whose project has a history."""
    monkeypatch.setenv("PACELINE_CACHE", str(tmp_path / "chosen"))
    load(repo, rows([1, 1], commits=repo.costs(1, 1)))
    as_plain_user(repo)
    (tmp_path / "chosen").mkdir()
    return tmp_path / "chosen"


@pytest.mark.parametrize("command", [("run", "--quick"), ("check",), ("clean",)])
@pytest.mark.parametrize("is_there", [False, True])
def test_the_cache_is_closed_to_others(repo, chosen, command, is_there):
    if is_there:
        (chosen / "paceline-entries").mkdir(0o755)
    repo.paceline(*command, code=None)
    assert (mode_of(chosen / "paceline-entries"), mode_of(chosen) & 0o055) == (0o700, 0o055)


def test_a_cache_that_was_deleted_meanwhile_is_made_closed_again(tmp_path):
    files.remove(tmp_path)
    cache.cached_folder(tmp_path / "models", "recipe", lambda made: None)
    assert mode_of(tmp_path) == 0o700
    files.remove(tmp_path)
    cache.Memo(tmp_path / "steps/entry", "recipe").save(lambda file: file.write(b"x"))
    assert mode_of(tmp_path) == 0o700


def test_a_host_keeps_its_id(repo, chosen):
    (chosen / "salt").write_bytes(b"salt")
    repo.paceline("clean")
    repo.paceline("run", "--quick")
    host = hashlib.sha256(b"salt" + platform.node().encode()).hexdigest()[:8]
    assert [run.host for run in repo.runs() if run.source == "paceline"] == [host]


@needs_root
@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_the_second_user_of_a_folder_gets_a_cache_of_their_own(repo, chosen, mode):
    theirs = chosen / "paceline-entries"
    theirs.mkdir()
    theirs.chmod(mode)
    (chosen / "salt").touch(0o600)
    for path in (theirs, chosen / "salt"):
        os.chown(path, SOMEONE_ELSE, SOMEONE_ELSE)
    for command in (("run", "--quick"), ("clean",), ("run", "--quick")):
        repo.paceline(*command)
    assert (mode_of(theirs), list(theirs.iterdir())) == (mode, [])
    assert mode_of(chosen / f"paceline-entries-{os.geteuid()}") == 0o700
    assert len({run.host for run in repo.runs() if run.source == "paceline"}) == 1


@pytest.mark.slow
def test_clean_takes_what_a_report_keeps_and_a_read_only_cache_serves_one(repo, chosen):
    repo.paceline("report")
    subprocess.run(["chmod", "-R", "a-w", chosen], check=True)
    load(Repo(repo.path), rows([2], "new"))
    repo.paceline("report")
    assert "PACELINE_CACHE" in repo.paceline("run", "--quick", code=2).stderr
    subprocess.run(["chmod", "-R", "u+w", chosen], check=True)
    (chosen / "paceline-entries/site/loose.js").write_text("x")
    repo.paceline("clean")
    assert {path.parent.name for path in chosen.glob("*/*/*")} == {"locks"}


def test_entries_with_closed_folders_are_sized_and_deleted(repo, chosen, tmp_path):
    entry, outside = chosen / "paceline-entries/slots/entry", tmp_path / "outside"
    outside.mkdir(0o555)
    for name, mode in {"work": 0o000, "listed": 0o444, "read-only": 0o555}.items():
        (entry / name / "inner").mkdir(parents=True)
        (entry / name / "file").write_text("x")
        (entry / name / "link").symlink_to(outside)
        with suppress(PermissionError):  # how an overlay mount marks a deleted file
            os.mknod(entry / name / "whiteout", stat.S_IFCHR, 0)
        for folder in (entry / name / "inner", entry / name):
            folder.chmod(mode)
    entry.chmod(0o555)
    repo.paceline("clean")
    assert {path.parent.name for path in chosen.glob("*/*/*")} == {"locks"}
    assert mode_of(outside) == 0o555
