"""Work in forked processes."""

import os
import signal
from functools import partial

import pytest

from paceline_collectors.builds.git import Git
from paceline_collectors.errors import InputError, OperationError
from paceline_collectors.system import forks


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(forks, "count", lambda: 2)


def test_each_reads_git_by_itself_and_the_results_keep_their_order(repo):
    commits, git = [repo.commit({"a": str(n)}) for n in range(4)], Git(repo.path)

    def read(commit):
        return {git.read(git.entry(commit, "a").id) for _ in range(200)}

    expected = list(map(read, commits))
    assert list(forks.in_forks([partial(read, commit) for commit in commits])) == expected
    assert read(commits[0]) == expected[0] != expected[1]


def test_an_error_arrives_as_it_is_and_a_killed_process_is_one():
    def refuse():
        raise InputError("no")

    with pytest.raises(InputError, match="no"):
        list(forks.in_forks([int, refuse]))
    with pytest.raises(OperationError, match="killed"):
        list(forks.in_forks([int, lambda: os.kill(os.getpid(), signal.SIGKILL)]))
