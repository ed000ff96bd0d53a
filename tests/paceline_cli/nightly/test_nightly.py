import json
import os

import pytest

import warm_cli
from fake_github import TOKEN
from paceline.nightly.night import gaps
from paceline_collectors.results import store
from paceline_collectors.system import files, machine
from repos import FAKE_BENCH, PACELINE


def night(remote, name, code, *args, **env):
    """From a fresh, shallow clone, with cron's bare environment."""
    clone = remote.clone(name, "--depth", "1")
    bare = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(clone.path.parent),
        "PACELINE_CACHE": os.environ["PACELINE_CACHE"],
    }
    done = warm_cli.run([PACELINE, "nightly", "--quick", *args], clone.path, bare | env)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    return done


def push(repo, *seconds):
    commits = repo.costs(*seconds)
    repo.git("push", "-q", "origin", "main")
    return commits


def regressions(remote):
    return [
        change for change in json.loads(remote.show("findings.json"))["changes"] if change["open"]
    ]


@pytest.mark.parametrize("budget", ["0.001", "3600"])
@pytest.mark.slow
def test_three_nights_pin_the_planted_commit_and_say_so_once(
    repo, remote, github, tmp_path, budget
):
    push(repo, 1, 1)
    night(remote, "first", 0)
    planted = push(repo, 1, 1, 1.1, 1.1, 1.1, 1.1)[2]
    env = github.env | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    done = night(remote, "second", 1, "--budget", budget, "--issues", **env)
    # Everything is written before the exit code says 1.
    (change,) = regressions(remote)
    assert (change["commit"], change["culprit"], change["confirmed"]) == (planted, planted, True)
    for text in (
        remote.show("index.html"),
        (tmp_path / "summary").read_text(),
        github.issues[0]["body"],
    ):
        assert planted[:8] in text
    assert TOKEN not in done.stdout + done.stderr + remote.everything()
    push(repo, 1.1)
    night(remote, "third", 0, "--issues", **env)
    assert ([c["commit"] for c in regressions(remote)], len(github.issues)) == ([planted], 1)


@pytest.mark.slow
def test_a_second_drop_right_after_the_first_is_news_too(repo, remote):
    for name, seconds, code in [("a", 1, 0), ("b", 1.2, 1), ("c", 1.5, 1), ("d", 1.5, 0)]:
        push(repo, seconds)
        night(remote, name, code)


@pytest.mark.slow
def test_a_revert_the_next_day_closes_the_finding(repo, remote):
    for name, seconds, code in [("a", 1, 0), ("b", 1.2, 1), ("c", 1, 0), ("d", 1, 0)]:
        push(repo, seconds)
        night(remote, name, code)
        assert len(regressions(remote)) == code


def test_with_no_new_commit_nothing_is_measured(repo, remote):
    push(repo, 1)
    night(remote, "first", 0)
    before = remote.files("paceline-results")
    night(remote, "second", 0)
    assert remote.files("paceline-results") == before


def test_gaps_are_filled_from_the_middle_of_the_widest_and_newest_first():
    line = list("abcdefghijklm")
    assert "".join(gaps(line, set("bdhl"))) == "jfkigec"


def test_a_crash_is_published_with_the_rest(repo, remote):
    repo.costs(1)
    repo.commit({"bench.py": FAKE_BENCH + "\n@workload\ndef broken():\n    raise OSError('no')"})
    repo.git("push", "-q", "origin", "main")
    night(remote, "first", 3)
    assert len(remote.clone("reader").export()) == 1


@pytest.mark.slow
def test_a_long_lived_clone_follows_the_remote_without_being_touched(repo, remote):
    (first,) = push(repo, 1)
    clone = remote.clone("cron")
    clone.paceline("nightly", "--quick")
    push(repo, 2)
    clone.paceline("nightly", "--quick", code=1)
    assert (clone.git("rev-parse", "HEAD"), len(regressions(remote))) == (first, 1)


def test_two_at_once_do_not_collide(repo):
    repo.costs(1)
    with files.lock(store.scratch(repo.path / "results") / "nightly-1-of-1.lock"):
        assert "Another nightly" in repo.paceline("nightly").stderr
    assert repo.runs() == []


@pytest.mark.slow
def test_rotating_runners_still_give_a_verdict_once(repo, remote, monkeypatch):
    from paceline.commands import nightly

    def on(cpu, name):
        monkeypatch.setattr(machine, "_cpu", lambda: cpu)
        monkeypatch.chdir(remote.clone(name).path)
        return nightly.main((), True, "", None, None, None, None, False)

    push(repo, 1)
    assert on("Xeon", "a") == 0
    push(repo, 1)
    assert on("EPYC 7763", "b") == 0
    planted = push(repo, 1, 1.1, 1.1)[1]
    assert on("EPYC 9V74", "c") == 1
    push(repo, 1.1)
    assert on("Xeon", "d") == 0
    assert {change["culprit"] for change in regressions(remote)} == {planted}
