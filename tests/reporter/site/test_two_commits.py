"""The page that sets two commits side by side."""

import re
from datetime import datetime

import pytest
from playwright.sync_api import expect

from histories import load, rows, sha
from paceline_collectors.results.format import Check, Pair, Paired
from paceline_reporter import quantities
from sites import Night

ROWS = "#differences tbody tr"


def test_it_opens_on_the_newest_finding_and_filters(visit, project):
    page = visit("commits.html")
    expect(page.locator("#outcome")).to_contain_text(project.commits[8][:8])
    expect(page.locator(ROWS).first).to_contain_text("worse, in a paired run")
    page.get_by_role("searchbox").fill("mine webgpu")
    page.reload()
    expect(page.locator(ROWS)).to_have_count(3)
    page.get_by_label("Which rows").select_option("worse")
    expect(page.locator("output")).to_have_text("Nothing matches")


@pytest.mark.parametrize(
    ("base", "head", "said"),
    [
        ("v1.0", "v2.0", "“v2.0” was not measured. This is the nearest that was, 1 commit earlier"),
        ("v1.0", "HEAD", "12 worse and 0 better, of 47 series"),
        ("stable", "main~1", "1 worse and 0 better"),
        ("HEAD~1", "v1.0", "0 worse and 12 better"),
        ("v1.0", "constructor", "matches “constructor”"),
    ],
)
def test_it_takes_tags_branches_and_head(visit, base, head, said):
    page = visit(f"commits.html#base={base}&head={head}")
    expect(page.locator("#outcome")).to_contain_text(said)


def test_crashes_wrong_outputs_and_metrics_are_on_top(visit, repo):
    for day, commit in enumerate([repo.commit(), repo.commit()]):
        failure = {"status": "failed", "reason": "boom"} if day else {}
        night = Night(commit, day).add("crash", None if day else 1, **failure)
        for name in ("hasty", "sloppy"):
            night.add(name, 0.2 if day else 1, check=Check(not day, reason="differs" * day))
        night.add("hungry", 1, memory=10**8 * (11 if day else 1))
        night.add("quick", 0.5 if day else 1).add("same", 1 + day / 1e3).save(repo)
    repo.paceline("report")
    page = visit("commits.html", repo.path / "site")
    expect(page.locator("#outcome")).to_contain_text("4 worse (1 failing, 2 with wrong output)")
    top = ["crash.*fails", "hasty.*wrong output", "sloppy.*wrong output", "memory.*11×", "quick"]
    expect(page.locator(f"{ROWS}:nth-child(-n + 5)")).to_have_text(list(map(re.compile, top)))
    expect(page.locator(f"{ROWS}:nth-child(-n + 4) .good")).to_have_count(0)


def test_a_paired_run_outweighs_single_measurements(visit, repo):
    base, head = repo.commit(), repo.commit()
    nights = [
        Night(base, 0).add("op", 1),
        Night(head, 1).add("op", 1.5),
        Night(head, 2).add("op", 1),
    ]
    case = nights[2].run.cases.pop()
    nights[2].run.paired = Paired(
        base, [Pair(case, case, "unchanged", 1.0, 0.99, 1.01, output_difference=0.5)]
    )
    for night in nights:
        night.save(repo)
    repo.paceline("report")
    page = visit(f"commits.html#base={base}&head={head}", repo.path / "site")
    expect(page.locator(ROWS)).to_contain_text("unchanged, in a paired run, other output")
    expect(page.locator("#outcome")).to_contain_text("0 worse")


def test_a_stray_point_does_not_hide_a_regression(visit, folder):
    load(folder, rows([1] * 10 + [1.5] * 8 + [1] + [1.5] * 8))
    folder.paceline("report")
    page = visit(f"commits.html#base={sha(3)}&head={sha(18)}", folder.path / "site")
    expect(page.locator(ROWS)).to_contain_text("+50%worse by the history, open")


def test_a_machine_that_measured_neither_commit_counts_with_its_nearest(visit, repo):
    made = [repo.commit() for _ in range(24)]
    nightly = [None if n % 3 else 1.4 if n > 10 else 1 for n in range(24)]
    load(repo, rows([1] * 24, commits=made), rows(nightly, machine="gpu", commits=made))
    repo.paceline("report")
    page = visit(f"commits.html#base={made[10]}&head={made[11]}", repo.path / "site")
    expect(page.locator("#outcome")).to_contain_text("1 worse and 0 better")
    expect(page.locator("#outcome")).to_contain_text(f"{made[9][:8]} to {made[12][:8]}")


def test_a_machine_that_was_retired_on_the_way_is_counted_apart(visit, folder):
    load(folder, rows([1] * 90), rows([1] * 6 + [2] * 6, machine="retired"))
    folder.paceline("report")
    page = visit(f"commits.html#base={sha(1)}&head={sha(89)}", folder.path / "site")
    expect(page.locator("#outcome")).to_contain_text(
        "0 worse and 0 better, of 1 series measured at both. 1 more ended on the way."
    )
    expect(page.locator(ROWS).first).to_contain_text(f"{sha(1)[:8]} to {sha(11)[:8]}")
    page.goto(f"{page.url.partition('#')[0]}#base={sha(1)}&head={sha(11)}")
    expect(page.locator("#outcome")).to_contain_text("1 worse and 0 better, of 2")


def test_part_of_a_drift_is_worse_and_a_stray_point_hides_no_accepted_regression(visit, folder):
    drift = [1] * 10 + [1.01**n for n in range(40)] + [1.01**39] * 10
    load(folder, rows(drift, "creep"), rows([1] * 15 + [2] + [1] * 14 + [2] * 30, "step"))
    folder.paceline("accept", "step", "--reason", "exact")
    folder.paceline("report")
    page = visit(f"commits.html#base={sha(15)}&head={sha(45)}", folder.path / "site")
    said = ["worse by the history, accepted", "+34.8%worse in part of a drift, open"]
    expect(page.locator(ROWS)).to_contain_text(said)


def test_one_commit_is_not_compared_with_itself_and_has_one_date(visit, repo, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-17T22:00:00-07:00")
    made = [repo.commit() for _ in range(3)]
    load(repo, rows([1], commits=made))
    repo.paceline("report")
    site = repo.path / "site"
    outcome = visit("commits.html#base=HEAD~1&head=HEAD", site).locator("#outcome")
    expect(outcome).to_contain_text("nothing to compare")
    (date,) = set(re.findall(r"\d{4}-\d\d-\d\d", outcome.inner_text()))
    assert (
        quantities.day(
            datetime.fromisoformat(repo.git("log", "-1", "--format=%cI", made[0]).strip())
        )
        == date
    )
