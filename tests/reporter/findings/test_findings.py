"""Order, blame and the life of a finding, in real repositories."""

import pytest

from histories import load, rows
from repos import FAKE_BENCH

STEP = [10] * 6 + [12] * 6


def commits(repo, count):
    return [repo.commit(message=f"commit {number}") for number in range(count)]


def states(repo, code):
    return [
        (change["series"], change["status"]) for change in repo.json("check", code=code)["changes"]
    ]


def site(repo):
    repo.paceline("report")
    return "".join(path.read_text() for path in repo.path.glob("site/series/*.html"))


def test_git_gives_the_order(repo):
    a, b, c = (repo.commit(date=f"2026-01-0{day}T00:00:00Z") for day in (5, 1, 9))
    load(repo, rows([3, 1, 2], commits=[c, a[:8], b]))
    assert [row["commit"] for row in repo.export()] == [a, b, c]


def test_a_commit_that_was_amended_away_is_listed_apart_and_is_no_baseline(repo):
    made = commits(repo, 6)
    repo.git("commit", "--amend", "--allow-empty", "-qm", "amended")
    amended = repo.git("rev-parse", "HEAD")
    load(repo, rows([10] * 5 + [5, 10], commits=[*made, amended]))
    assert states(repo, 0) == []
    assert made[-1][:8] in site(repo)
    assert "not in this branch" in site(repo)


def test_a_merged_commit_off_the_first_parent_line_stays_visible(repo):
    line = commits(repo, 5)
    repo.git("switch", "-qc", "topic")
    side = repo.commit(message="side")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "-qm", "merge", "topic")
    load(repo, rows([10] * 5 + [99, 10], commits=[*line, side, repo.git("rev-parse", "HEAD")]))
    assert states(repo, 0) == []
    assert side in [row["commit"] for row in repo.export()]
    assert "off the first-parent line" in site(repo)


def test_unmeasured_commits_share_the_blame(repo):
    made = commits(repo, 12)
    load(repo, rows([10] * 5 + [None] * 3 + [12] * 4, commits=made))
    (change,) = repo.json("check", code=1)["changes"]
    assert (change["previous"], change["commit"], change["culprit"]) == (made[4], made[8], None)
    assert f"{made[4][:8]}..{made[8][:8]}, 4 commits" in repo.paceline("check", code=1).stdout


def test_a_comment_keeps_the_series_and_a_parameter_starts_one(repo):
    repo.costs(1)
    bench = FAKE_BENCH.replace('"tokens"', '"tokens", params={"batch": [1]}').replace(
        "decode()", "decode(batch)"
    )
    for text in (bench, bench + "# a comment", bench.replace("[1]", "[2]")):
        repo.commit({"bench.py": text})
        repo.paceline("run", "--quick")
    assert [row["series"].split()[0] for row in repo.export()] == ["decode[batch=1]"] * 2 + [
        "decode[batch=2]"
    ]


def test_a_clear_drop_at_the_tip_shows_at_once_and_is_confirmed_later(folder):
    history = [20.1, 19.9, 20, 20.05, 19.95, 20, 20.1, 19.9]
    load(folder, rows([*history, 18], unit="tokens/s"))
    assert states(folder, 0) == [("op", "unconfirmed")]
    load(folder, rows([*history, 18, 18.1, 17.9], unit="tokens/s"))
    assert states(folder, 1) == [("op", "open")]
    load(folder, rows([*history, 18, 18.1, 17.9, 20, 20, 20.1], unit="tokens/s"))
    assert states(folder, 0) == [("op", "recovered"), ("op", "confirmed")]


def test_one_commit_that_hits_many_series_is_one_finding_worst_first(folder):
    load(folder, *(rows([10] * 6 + [11 + n / 10] * 6, f"op{n}") for n in range(40)))
    changes = folder.json("check", code=1)["changes"]
    assert len({change["finding"] for change in changes}) == 1
    assert [change["series"] for change in changes] == [f"op{n}" for n in range(39, -1, -1)]


def test_thresholds_are_set_per_pattern(folder):
    load(folder, rows(STEP, "noisy[a]"), rows([100] * 6 + [102] * 6, "fine"))
    assert states(folder, 1) == [("noisy[a]", "open")]
    folder.write({"paceline.toml": '[thresholds]\n"*" = "1%"\n"noisy[*]" = "25%"'})
    assert states(folder, 1) == [("fine", "open")]


def test_failures_memory_and_library_upgrades_are_findings(repo):
    bench = """
import types
sys.modules["numpy"] = types.SimpleNamespace(__version__=cost.NUMPY)

@workload
def hungry():
    kept = bytearray(b"x" * cost.BYTES)
    return lambda: (kept, spend(1))

@workload
def fragile():
    assert cost.SECONDS == 1, "no kernel"
    return lambda: spend(1)
"""
    repo.write({"bench.py": FAKE_BENCH + bench})
    for n in range(6):
        repo.commit(
            {"cost.py": f"SECONDS, BYTES, NUMPY = {(1, 0, '1.0') if n < 3 else (2, 10**8, '2.0')}"}
        )
    repo.paceline("run", "--commits", "..HEAD", "--quick", code=3)
    changes = {
        change["metric"] or change["what"]: change
        for change in repo.json("check", code=1)["changes"]
    }
    assert changes["failure"]["reason"] == "AssertionError"
    assert changes["memory"]["after"] - changes["memory"]["before"] == pytest.approx(1e8, rel=0.1)
    assert changes["step"]["environment"] == {"numpy": ["1.0", "2.0"]}


def test_an_acceptance_survives_a_moved_change_and_hides_no_later_drop(repo):
    made = commits(repo, 20)
    load(repo, rows([10] * 6 + [None, None] + [12] * 4, commits=made))
    repo.paceline("accept", "--reason", 'needed for "fp32"\nsums')
    assert states(repo, 0) == [("op", "accepted")]
    load(repo, rows([None] * 6 + [12, 12], commits=made))
    assert states(repo, 0) == [("op", "accepted")]
    load(repo, rows([None] * 12 + [14] * 8, commits=made))
    assert states(repo, 1) == [("op", "open"), ("op", "accepted")]


def test_an_acceptance_from_a_pull_request_survives_a_squash_merge(repo):
    made = commits(repo, 6)
    repo.git("switch", "-qc", "topic")
    repo.paceline("accept", "op", "--size", "20", "--reason", "exact sums")
    repo.commit(message="slower but exact")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--squash", "topic")
    made += commits(repo, 6)
    load(repo, rows(STEP, commits=made), rows(STEP, "other", commits=made))
    assert states(repo, 1) == [("other", "open"), ("op", "accepted")]


def test_a_larger_change_than_was_accepted_is_open(repo):
    made = commits(repo, 6)
    repo.paceline("accept", "op", "--size", "5", "--reason", "a little")
    load(repo, rows(STEP, commits=made + commits(repo, 6)))
    assert states(repo, 1) == [("op", "open")]


def test_accept_before_settles_an_imported_past(folder):
    load(folder, rows(STEP + [15] * 6 + [20] * 6))
    assert "name one" in folder.paceline("accept", "--reason", "which?", code=2).stderr
    folder.paceline("accept", "--before", folder.export()[15]["commit"][:8], "--reason", "old")
    assert [status for _, status in states(folder, 1)] == ["open", "accepted", "accepted"]


def test_a_shallow_clone_gives_no_clean_verdict(repo, folder):
    made = [repo.commit(date=f"2026-01-0{day}T00:00:00Z") for day in range(5, 9)]
    folder.git("clone", "-q", "--depth", "1", f"file://{repo.path}", ".")
    load(folder, rows([10] * 4, commits=made))
    assert "--unshallow" in folder.paceline("check", code=4).stderr
