"""What was delivered is recorded apart from what was found."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

import histories
from histories import load
from paceline.commands import nightly
from paceline_collectors.builds.git import Git
from repos import FAKE_BENCH

# Series that ended long before tonight would be no news.
rows = partial(histories.rows, start=datetime.now(UTC) - timedelta(days=21))


@pytest.fixture
def night(repo, remote, github, monkeypatch):
    for name, value in github.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(repo.path)
    real = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: real(min(seconds, 0.05)))

    def run():
        repo.git("push", "-q", "origin", "main")
        return nightly.main((), True, "", None, None, None, None, True)

    return run


@pytest.mark.slow
def test_the_eleventh_finding_gets_its_issue_the_next_night(repo, github, night):
    repo.costs(1)
    made = [repo.commit() for _ in range(20)]
    load(repo, *(rows([1] * (4 + n) + [2] * (16 - n), f"op{n}", commits=made) for n in range(11)))
    repo.git("push", "-q", "origin", "main")
    repo.paceline("publish")
    assert [(night(), len(github.issues)) for _ in range(3)] == [(1, 10), (0, 11), (0, 11)]


@pytest.mark.slow
def test_a_failed_night_stays_failed_and_swallows_no_regression(repo, night):
    repo.costs(1)
    assert night() == 0
    repo.costs(2)
    repo.commit({"bench.py": FAKE_BENCH + "\n@workload\ndef other():\n    raise OSError"})
    assert [night(), night()] == [3, 3]
    repo.costs(2)
    assert [night(), night()] == [1, 0]


def test_a_series_that_stops_is_told_once(repo, night):
    load(repo, rows([1] * 4, "gone", commits=(made := repo.costs(1, 1, 1, 1))))
    load(repo, rows([1] * 5, "kept", commits=[*made, repo.commit()]))
    assert [night(), night()] == [4, 0]


def test_git_tries_a_dropped_connection_again(repo, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    flaky = tmp_path / "flaky"
    flaky.write_text(
        f"#!/bin/sh\nmkdir {tmp_path}/once 2>/dev/null && echo Connection reset >&2 && exit 1\n"
        'exec git upload-pack "$@"'
    )
    flaky.chmod(0o755)
    repo.git("config", "remote.origin.uploadpack", str(flaky))
    head = repo.commit()
    repo.git("push", "-q", "origin", "main")
    assert Git(repo.path).listed("origin", "refs/heads/main")[0] == head


def test_the_webhook_gets_each_alert_once_and_its_address_goes_nowhere(
    repo, remote, github, night, monkeypatch, capfd
):
    monkeypatch.setenv("PACELINE_WEBHOOK", f"{github.url}/hook/hush")
    repo.write({"paceline.toml": 'url = "https://example.org/perf"\nbuild = "! env | grep hush"'})
    repo.costs(1)
    made = [repo.commit() for _ in range(12)]
    load(repo, rows([1] * 6 + [2] * 6, "<!channel> `a`", commits=made))
    github.hook_refusals = [503, 500]
    assert [(night(), len(github.posts)) for _ in range(3)] == [(3, 0), (1, 1), (0, 1)]
    assert "`&lt;!channel&gt; 'a'`: 100% slower" in github.posts[0]
    assert "<https://example.org/perf/findings/" in github.posts[0]
    assert "hush" not in remote.everything() + "".join(capfd.readouterr())


def test_nothing_is_posted_while_that_cannot_be_recorded(repo, remote, github, night, monkeypatch):
    monkeypatch.setenv("PACELINE_WEBHOOK", f"{github.url}/hook/chat")
    repo.costs(1)
    load(repo, rows([1] * 6 + [2] * 6, commits=[repo.commit() for _ in range(12)]))
    (hook := remote.path / "hooks/update").write_text('#!/bin/sh\n[ "$1" = refs/heads/main ]')
    hook.chmod(0o755)
    assert (night(), github.posts) == (3, [])
    hook.unlink()
    assert (night(), len(github.posts)) == (1, 1)
