"""An acceptance covers what was seen, and no more."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from histories import load, rows
from paceline_reporter.findings.acceptance import Acceptance, size_of
from repos import FAKE_BENCH


@given(st.floats(1.02, 1e6), st.sampled_from(["lower", "higher"]))
def test_a_ratio_covers_itself_and_not_half_as_much_again(ratio, better):
    def share(ratio):
        return ratio - 1 if better == "lower" else 1 / ratio - 1

    acceptance = Acceptance("why", {"op": size_of(share(ratio))})
    assert acceptance.covers("op", better, share(ratio))
    assert not acceptance.covers("op", better, share(1.5 * ratio))


@pytest.mark.parametrize(("slower_at", "code"), [(5, 1), (6, 0), (7, 1)])
def test_one_made_ahead_covers_only_the_commit_that_brings_it(repo, slower_at, code):
    made = [repo.commit() for _ in range(6)]
    repo.paceline("accept", "op", "--size", "100", "--reason", "exact")
    made += [repo.commit({"kernel.c": str(n)}) for n in range(6)]
    load(repo, rows([10] * slower_at + [20] * (12 - slower_at), commits=made))
    repo.paceline("check", code=code)


def test_one_settles_all_machines_and_its_reason_can_be_corrected(repo):
    made = [repo.commit() for _ in range(30)]
    seldom = [None if n % 4 else 10 + 9 * (n > 13) for n in range(30)]
    load(repo, rows([10] * 14 + [12] * 16, commits=made), rows(seldom, machine="b", commits=made))
    finding = repo.json("check", code=1)["changes"][0]["finding"]
    for reason in ("exact sms", "exact sums"):
        repo.paceline("accept", finding, "--reason", reason)
        assert [change["reason"] for change in repo.json("check")["changes"]] == [reason] * 2


@pytest.mark.slow
def test_the_comments_command_has_each_series_own_size_and_wrong_outputs(repo):
    more = """
from paceline import Step
@workload
def other():
    return lambda: spend(cost.SECONDS**4)
@workload
def checked():
    return Step(lambda: spend(1), check=lambda _: cost.SECONDS == 1)
"""
    repo.commit({"bench.py": FAKE_BENCH + more, "cost.py": "SECONDS = 1"})
    repo.write({"cost.py": "SECONDS = 1.25"})
    comment = repo.paceline("compare", "HEAD", "--markdown", code=1).stdout
    command = shlex.split(re.search(r"`paceline (accept .*)`", comment)[1])
    assert command[1:4] == ["--size=broken", "--size=144.1", "--size=20.0"]
    repo.paceline(*command)
    repo.paceline("compare", "HEAD")
