"""What someone who has not read the manual can make of the pages."""

import resource
import subprocess
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from histories import load, rows, sha
from paceline_collectors.results.format import Case, Machine, Setup
from paceline_reporter.history.readings import Series
from paceline_reporter.site import parameters
from repos import PACELINE
from sites import page_of

ROWS = "[data-listing] tbody tr:not(.head, .more):visible"


def test_each_count_leads_to_just_that_many(visit, folder):
    noise = np.exp(np.random.default_rng(0).normal(0, 0.2, (3, 24)))
    slowed = [rows([1] * 12 + [2] * 12, f"slow{n}") for n in range(4)]
    load(folder, *slowed, *(rows(v, f"noisy{n}", machine="busy") for n, v in enumerate(noise)))
    folder.paceline("report")
    page = visit(site=folder.path / "site")
    page.get_by_role("link", name="3 series", exact=True).click()
    expect(page.locator(ROWS)).to_contain_text(["cannot tell"] * 3)
    page.get_by_text("What the statuses mean").click()
    expect(page.locator(".meanings")).to_contain_text("a quieter machine")
    (change, *_) = folder.json("check", code=1)["changes"]
    for word in (change["finding"], sha(12)[:8]):
        page = visit(f"index.html#search={word}", folder.path / "site")
        expect(page.locator(ROWS)).to_contain_text(["slow"] * 4)
    page.get_by_role("link", name="1 open regression").click()
    expect(page.locator(ROWS)).to_have_count(1)
    page.locator(ROWS).get_by_role("link").first.click()
    expect(page.locator("main")).to_contain_text("others may lie between them")


def test_the_reason_for_accepting_one_series_shows(visit, folder):
    load(folder, *(rows([1] * 8 + [2] * 8, name) for name in ("one", "two")))
    folder.paceline("accept", "one", "--reason", "exact sums")
    assert "reason: exact sums" in folder.paceline("check", code=1).stdout
    folder.paceline("report")
    for kind, title in (("series", "one"), ("findings", "100%")):
        page = visit(page_of(folder.path / "site", kind, title), folder.path / "site")
        expect(page.locator("main")).to_contain_text("exact sums")


@pytest.mark.slow
def test_a_limit_is_a_line_and_any_value_can_be_drawn_against(visit, folder):
    folder.write({"paceline.toml": '[limits]\nloss = "0.5 points"'})
    load(folder, rows([-2, -1, 0, 1, 1, 1], "loss", unit="points", better="lower"))
    folder.paceline("report")
    site = folder.path / "site"
    path = page_of(site, "series", "loss")
    expect(visit(path, site).locator(".plot")).to_contain_text("limit: at most 0.500 points")
    page = visit(f"{path}#against={sha(0)[:10]}&at={sha(1)[:10]}", site)
    expect(page.locator("#pinned")).to_contain_text("+50% against")
    page = visit(f"{path}#against={sha(2)[:10]}&at={sha(1)[:10]}", site)
    expect(page.locator(".legend")).to_contain_text("is zero")
    expect(page.locator("#pinned")).to_contain_text("-1 points")


@pytest.mark.parametrize(
    ("names", "workload", "params"),
    [
        (
            ["t.py::f[8-fp16]", "t.py::f[-1-fp32]"],
            "t.py::f",
            {"argument 1": 8, "argument 2": "fp16"},
        ),
        (["f[bert-base]", "f[gpt2]"], "f", {"argument": "bert-base"}),
        (["BM_a/size:8/threads:2", "BM_a/size:9/threads:2"], "BM_a", {"size": 8, "threads": 2}),
        (["BM_a<int>/64", "BM_a<int>/512"], "BM_a<int>", {"argument": 64}),
        (["op[n=1,kind=a-b]", "op[n=2,kind=c]"], "op", {"n": 1, "kind": "a-b"}),
        (["lone[1]", "a/b"], "lone[1]", {}),
    ],
)
def test_parameters_are_read_from_other_tools_names(names, workload, params):
    series = [Series.of(Case(name), Setup(), Machine(), "csv") for name in names]
    assert parameters.workloads(series)[series[0]] == (workload, params)


def test_a_site_is_built_and_drawn_under_a_limit_on_addresses(visit, folder):
    load(folder, rows([1] * 6 + [2] * 6))
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (4 << 30, 4 << 30))
    subprocess.run([PACELINE, "report"], cwd=folder.path, preexec_fn=limit, check=True)
    page = visit(page_of(folder.path / "site", "series", "op"), folder.path / "site")
    expect(page.locator(".plot")).to_contain_text("100% slower")
