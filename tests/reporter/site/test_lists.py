"""The overview, and the tables that search, sort and fold."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from histories import load, rows, sha
from repos import Repo
from sites import Night, page_of

MARKUP = "<img src=x onerror=alert(1)>"
ROWS = "[data-listing] tbody tr:not(.head, .more):visible"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More series than a page holds, in 12 workloads. The last workload has slowed."""
    repo = Repo(tmp_path_factory.mktemp("large"))
    for day in range(8):
        night = Night(sha(day), day)
        for workload in range(12):
            for size in range(100):
                seconds = (1 + size) * (125 if workload == 11 and day > 3 else 1)
                night.add(f"suite.Op{workload}.time", seconds, params={"n": size})
        night.add("suite.Op0.time", 1, params={"n": MARKUP}).save(repo)
    repo.paceline("report")
    return repo.path / "site"


def test_the_overview_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator(ROWS)).to_have_count(47)
    expect(page.get_by_role("searchbox")).to_be_hidden()


def test_series_are_folded_by_workload_and_rows_lead_to_their_findings(visit):
    page = visit()
    expect(page.locator(ROWS, has_text="cnn")).to_have_count(0)
    page.get_by_role("button", name="The series of cnn").press("Enter")
    expect(page.locator(ROWS, has_text="cnn")).to_have_count(28)
    page.locator("#series").get_by_role("link", name="10% slower").click()
    expect(page.locator("h1")).to_contain_text("10% slower in decode")


def test_filters_and_sorting_last_in_the_link_and_through_the_skip_link(visit):
    page = visit()
    page.get_by_role("searchbox").fill("MINE")
    page.get_by_label("device").select_option("webgpu")
    page.get_by_role("button", name="Latest").press("Enter")
    page.get_by_role("link", name="Skip to the content").press("Enter")
    expect(page.locator("main")).to_be_focused()
    page.reload()
    expect(page.locator(ROWS)).to_have_text([re.compile(f"batch={n}") for n in (4, 2, 1)])
    expect(page.locator(ROWS).first).to_be_in_viewport()
    page.get_by_role("searchbox").fill("nonsense")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".card:visible")).to_have_count(2)


def test_findings_are_found_by_any_series_machine_commit_or_id(visit, project):
    page = visit("findings.html")
    name = project.page("findings", "10% slower").removesuffix(".html").rpartition("/")[2]
    found = dict.fromkeys(["größe", "x,y=z", "@name", project.commits[5], "#105"], "Change <b>5")
    for search, text in (found | {name: "decode", "xeon": "decode"}).items():
        page.get_by_role("searchbox").fill(search)
        expect(page.locator(ROWS)).to_have_text([re.compile(text)])
    expect(page.locator(".hint:visible")).to_have_text("Matches Xeon")
    page.get_by_role("searchbox").fill("nonsense")
    expect(page.locator("#unmatched")).to_be_visible()


def test_a_large_overview_holds_only_its_groups_and_still_finds_every_row(visit, large):
    assert (large / "index.html").stat().st_size < 20_000
    page = visit(site=large)
    expect(page.locator(".head").first).to_contain_text("125× slower")
    page.get_by_role("searchbox").fill("op7 n=99")
    expect(page.locator(ROWS)).to_have_text([re.compile(r"Op7.time\[n=99\]")])
    page.get_by_role("searchbox").fill("onerror")
    expect(page.locator(ROWS)).to_contain_text(MARKUP)
    page.get_by_role("searchbox").fill("op1")
    expect(page.locator("output")).to_have_text("300 of 1,201")
    page.locator("tbody", has_text="Op11").get_by_role("button", name="Show more").click()
    expect(page.locator(ROWS, has_text="Op11")).to_have_count(100)


def test_many_workloads_are_shown_in_part_until_the_rest_is_asked_for(visit, folder):
    load(folder, *(rows([1, 1, 1], f"op{number}") for number in range(50)))
    folder.paceline("report")
    expect(visit(site=folder.path / "site", java_script_enabled=False).locator(ROWS)).to_have_count(
        50
    )
    page = visit(site=folder.path / "site")
    page.get_by_role("button", name="Show the other 20 workloads").click()
    expect(page.locator(ROWS)).to_have_count(50)
    expect(page.get_by_role("link", name="op30")).to_be_focused()


def test_a_findings_commands_stand_above_its_series_which_filter(visit, large):
    page = visit(page_of(large, "findings", "125× slower"), large)
    tops = [page.locator(part).first.bounding_box()["y"] for part in (".command", "#touched")]
    assert tops == sorted(tops)
    page.goto(f"{page.url}#search=n%3D42")
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page.locator(ROWS)).to_be_in_viewport()


def test_the_newest_leads_with_what_is_left_and_the_link_has_the_unconfirmed(visit, folder):
    tables = [rows([1] * (6 + 3 * n) + [9 - n] * (34 - 3 * n), f"op{n}") for n in range(7)]
    folder_rows = [
        rows([1] * 28 + [16] * 6 + [1.5] * 6, "mended"),
        rows([1] * 39 + [1.3], "fresh"),
    ]
    load(folder, *tables, *folder_rows)
    folder.paceline("report")
    page = visit(site=folder.path / "site")
    expect(page.locator(".card a.name")).to_have_text(
        ["fresh", "mended", *("op6", "op5", "op4", "op3")]
    )
    mended = page.locator(".card", has_text="mended")
    expect(mended.locator("h3")).to_have_text("50% slower")
    expect(mended).to_contain_text("Now 1.50 ms")
    page.get_by_role("link", name="All 9 open or unconfirmed").click()
    expect(page.locator("output")).to_have_text(re.compile("^9 of"))
    expect(page.locator(ROWS).first).to_contain_text("unconfirmed")


def test_a_sparkline_goes_the_way_of_its_change(folder):
    load(folder, rows([300] * 6 + [1] * 6 + [15] * 6))
    folder.paceline("report")
    overview = (folder.path / "site/index.html").read_text()
    paths = re.findall(r'<path d="M([^"]*)"', overview)
    assert len(paths) == 2
    for path in paths:
        downwards = list(map(int, path.split()[1::2]))
        assert downwards == sorted(downwards, reverse=True)
        assert downwards[0] - downwards[-1] > 20


def test_a_failing_series_is_not_called_steady(visit, folder):
    for day in range(6):
        night = Night(sha(day), day).add("other", 1)
        failure = {"status": "failed", "reason": "boom"} if day == 5 else {}
        night.add("op", None if failure else 1, **failure).save(folder)
    folder.paceline("report")
    row = visit(site=folder.path / "site").locator(ROWS).first
    expect(row).to_contain_text("failing")
    expect(row).not_to_contain_text("steady")


@pytest.mark.slow
def test_the_commands_for_an_import_work_as_pasted(visit, repo):
    commits = [repo.commit() for _ in range(12)]
    name, values = "-it's[a b]", [1] * 6 + [2] * 6
    load(repo, *(rows(values, name, machine=m, commits=commits) for m in ("-a box", "other")))
    repo.paceline("report")
    site = repo.path / "site"
    finding = visit(page_of(site, "findings", "100% slower"), site)
    point = visit(page_of(site, "series", name, "-a box") + f"#at={commits[2][:10]}", site)
    expect(point.locator(".command")).to_have_count(1)
    for page in (finding, point):
        (command,) = page.locator(".command code").all_inner_texts()
        repo.paceline(*shlex.split(command)[1:])
    assert len(repo.export()) == 23
    assert repo.json("check")["status"] == "No open regressions"


def test_a_withdrawal_names_a_version_in_full(folder):
    load(folder, rows([1, 1, 9], commits=["release-1.0", "release-1.1", "release-1.2"]))
    folder.paceline("withdraw", "release-1.2", "--reason", "swapping")
    folder.paceline("report")
    overview = (folder.path / "site/index.html").read_text()
    assert 'Everything at <span class="sha">release-1.2</span>' in overview


@pytest.mark.parametrize("path", ["index.html", "index.html#search=suite", "commits.html"])
@pytest.mark.slow
def test_back_keeps_the_place(visit, large, path):
    page = visit(path, large)
    if path != "commits.html":
        page.get_by_role("button", name="The series of suite.Op5.time").click()
    link = page.get_by_role("link", name=re.compile(r"Op(5|11).time ?\[n=90\]")).last
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    assert top > 1000
    link.click()
    page.locator(".plot [data-drawn]").wait_for()
    page.go_back()
    page.reload()  # as when the browser has not kept the page
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == top


def test_a_folded_group_shows_the_values_of_a_row_that_matches(visit, large):
    page = visit("index.html#search=n%3D42]", large)
    page.get_by_role("button", name="The series of suite.Op11.time").click()
    expect(page.locator(".head", has_text="Op11")).to_contain_text("5,375 s")
