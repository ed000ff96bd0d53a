"""The site, in Chromium, with the network blocked."""

import csv
import io
import json
import re
from datetime import timedelta
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from histories import AWKWARD_NAMES, START, load, rows
from paceline_collectors.backends import chromium
from paceline_collectors.results import store
from paceline_collectors.results.format import (
    Case,
    Check,
    Machine,
    Operator,
    Pair,
    Paired,
    Profile,
    Run,
    Setup,
)
from repos import Repo

# Percent of the vendor's speed, as in pytorch_dlprim's published table.
PERF = [77, 62, 74, 56, 60, 60, 76, 71, 87, 68, 73, 95, 66, 70]


def measured_run(commit, day, torch):
    run = Run(
        format=1,
        commit=commit,
        date=START + timedelta(day),
        machine=Machine("Xeon"),
        source="paceline",
    )

    def add(name, params, device, seconds, **more):
        setup = run.setup_index(Setup(device, "torch", 8, environment={"torch": torch}))
        samples = [[seconds * 0.99, seconds, seconds * 1.01]]
        run.cases.append(Case(name, params, setup=setup, samples=samples, **more))

    for number, perf in enumerate(PERF):
        params = {"network": f"net{number}", "mode": "train"}
        add("cnn", params, "cuda", 0.057957)
        add("cnn", params, "ocl:0", 0.075239 if number == 0 else 0.057957 * 100 / perf)
    for batch in (1, 2, 4):
        add("mine", {"batch": batch}, "cpu", batch * 0.03, check=Check(True, 1e-5, 1e-3))
        add("mine", {"batch": batch}, "webgpu", batch * 0.01)
    add("decode", {}, "cuda", 1 / 20 if day < 8 else 1 / 18, work=1, unit="tokens/s")
    return run


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("project")).init()
    repo.git("remote", "add", "origin", "https://user:secret@github.com/acme/runtime.git")
    commits = [repo.commit(message=f"Change <b>{n}</b> (#{100 + n})") for n in range(14)]
    repo.git("tag", "v1.0", commits[3])
    runs = [
        measured_run(commit, day, "2.0" if day < 8 else "2.1") for day, commit in enumerate(commits)
    ]
    profile = Profile("ONNX Runtime", [Operator("Expand", 2.1e-3, 7.6e-3, 1, 1)])
    pair = Pair(
        runs[7].cases[-1], runs[8].cases[-1], "regression", 1.11, 1.1, 1.12, profile=profile
    )
    paired = measured_run(commits[8], 8, "2.1")
    paired.cases, paired.paired = [], Paired(commits[7], [pair])
    for run in (*runs, paired):
        store.save(repo.path / "results", run)
    noise = np.random.default_rng(0).normal(1, 0.005, 14)
    step = noise * np.repeat([1, 2], [5, 9])
    tables = [rows(step, name, machine="ci", commits=commits) for name in AWKWARD_NAMES]
    load(repo, *tables, rows(noise, "a/b", machine="<i>other</i>", commits=commits))
    repo.paceline("report", "--out", "site/sub/path")
    return repo, commits, repo.path / "site/sub/path"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium.path())


@pytest.fixture
def visit(browser, project):
    complaints, contexts = [], []

    def go(path="index.html", **options):
        contexts.append(context := browser.new_context(**options))
        context.route(re.compile("^https?:"), lambda route: route.abort())
        page = context.new_page()
        page.on("console", lambda m: complaints.append(m.text) if m.type == "error" else None)
        page.on(
            "request", lambda r: None if r.url.startswith("file:") else complaints.append(r.url)
        )
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(f"{project[2].as_uri()}/{path}")
        return page

    yield go
    for context in contexts:
        context.close()
    assert complaints == []


def path_of(project, kind, text):
    pages = sorted(project[2].glob(f"{kind}/*.html"))
    title = (re.search("<title>(.*)</title>", page.read_text())[1] for page in pages)
    return next(f"{kind}/{p.name}" for p, t in zip(pages, title, strict=True) if text in t)


def test_two_clicks_lead_from_the_overview_to_the_commit_and_the_kernel(visit, project):
    page = visit()
    expect(page.locator("h1")).to_have_text("2 open regressions")
    card = page.locator(".card", has_text="decode")
    expect(card).to_contain_text("20.0 tokens/s → 18.0 tokens/s")
    expect(card.get_by_role("link", name="Pull request 108")).to_have_attribute(
        "href", "https://github.com/acme/runtime/pull/108"
    )
    card.get_by_role("link", name="10% slower").click()
    for text in (project[1][8][:8], "Change <b>8</b>", "Expand", "2.0 → 2.1", "paceline bisect"):
        expect(page.locator("main")).to_contain_text(text)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
@pytest.mark.parametrize(
    "which",
    [
        "index.html",
        "findings.html",
        "workloads.html",
        "commits.html",
        "series:decode",
        "findings:decode",
        "workloads:cnn",
        "workloads:mine",
    ],
)
def test_each_kind_of_page_draws_fits_and_is_accessible(visit, project, which, scheme, width):
    path = path_of(project, *which.split(":")) if ":" in which else which
    page = visit(path, color_scheme=scheme, viewport={"width": width, "height": 800})
    for chart in page.locator(".chart").all():
        expect(chart.locator("g.role-mark path").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [
        (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
    ] == []


def test_no_link_is_dead_and_no_login_is_published(project):
    for page in [*project[2].rglob("*.html"), project[2] / "feed.xml"]:
        text = page.read_text()
        assert "secret" not in text
        for link in re.findall(r'<[^<>]* (?:href|src)="([^"]*)"', text):
            target = urlsplit(link)
            assert target.netloc in ("", "github.com")
            assert target.netloc or (page.parent / unquote(target.path)).exists(), (page, link)


def test_the_overview_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator("#series tbody tr")).to_have_count(47)


def test_the_table_searches_filters_and_sorts_and_its_link_lasts(visit):
    page = visit()
    page.get_by_role("searchbox").fill("MINE")
    page.get_by_label("device").select_option("webgpu")
    page.reload()
    shown = page.locator("#series tbody tr:visible")
    expect(shown).to_have_count(3)
    page.get_by_role("button", name="Latest").press("Enter")
    expect(shown.first).to_contain_text("batch=4")


def test_awkward_names_are_shown_as_text(visit):
    page = visit()
    links = page.locator('#series tr[data-machine="ci"] a')
    assert sorted(links.all_inner_texts()) == sorted(AWKWARD_NAMES)
    for name, link in [(a.inner_text(), a.evaluate("a => a.href")) for a in links.all()]:
        page.goto(link)
        expect(page.locator(".chart[data-drawn]")).to_have_count(2)
        assert page.locator("h1").inner_text() == name


def test_the_series_chart_has_its_marks_switches_and_download(visit, project):
    page = visit(path_of(project, "series", "decode"))
    chart = page.locator("#history .chart")
    for label in ("10% slower", "v1.0", "torch 2.1", "tokens/s"):
        expect(chart).to_contain_text(label)
    chart.locator(".mark-symbol path").nth(2).hover(force=True)
    expect(page.locator("#vg-tooltip-element")).to_contain_text("Change <b>2</b>")
    page.evaluate("window.open = (url) => { window.opened = url }; 0")
    chart.locator(".mark-symbol path").nth(2).click(force=True)
    assert page.evaluate("window.opened").endswith(f"/commit/{project[1][2][:10]}")
    page.get_by_label("Log scale").check()
    page.get_by_label("Horizontal axis").select_option("date")
    expect(chart).not_to_contain_text(project[1][4][:8])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    downloaded = list(csv.DictReader(io.StringIO(download.value.path().read_text())))
    assert [float(row["value"]) for row in downloaded] == [20] * 8 + [18] * 6


def test_other_machines_are_overlaid(visit):
    page = visit()
    page.locator('#series tr[data-machine="ci"]').get_by_role(
        "link", name="a/b", exact=True
    ).click()
    page.get_by_label("Other machines").check()
    expect(page.locator("#history .chart")).to_contain_text("<i>other</i>")


def test_two_commits_by_tag_and_hash(visit, project):
    page = visit(f"commits.html#base=v1.0&head={project[1][-1]}")
    expect(page.locator("#outcome")).to_contain_text("12 worse and 0 better, of 47 series")
    expect(page.locator("#differences tr", has_text="decode")).to_contain_text("−10.0%")


def test_percent_perf_and_its_average_match_the_published_table(visit, project):
    page = visit(path_of(project, "workloads", "cnn"))
    assert page.locator("tr", has_text="net0").locator("td").all_inner_texts() == [
        "58.0 ms",
        "75.2 ms",
        "77",
    ]
    assert page.locator("tfoot td").last.inner_text() == "71"


def test_a_users_own_workload_gets_the_scaling_view(visit, project):
    page = visit(path_of(project, "workloads", "mine") + "#logx=on&logy=on")
    expect(page.locator("main")).to_contain_text("At batch 4, webgpu is best: 3.00× cpu.")
    expect(page.locator(".chart .mark-line.role-mark path")).to_have_count(2)


def test_the_feed_badge_and_json(project):
    feed = ElementTree.parse(project[2] / "feed.xml")
    assert len(feed.findall("{*}entry")) == 2
    assert "2 regressions" in ElementTree.parse(project[2] / "badge.svg").getroot().get(
        "aria-label"
    )
    assert json.loads((project[2] / "findings.json").read_text()) == project[0].json(
        "check", code=1
    )


def test_an_empty_site_says_what_to_run_and_takes_a_title_and_a_template(folder):
    template = '{% extends "paceline/base.html" %}{% block footer %}Our lab{% endblock %}'
    folder.write(
        {"paceline.toml": 'title = "A & B"\ntemplates = "look"', "look/base.html": template}
    )
    folder.paceline("report")
    page = (folder.path / "site/index.html").read_text()
    assert all(text in page for text in ("paceline run", "A &amp; B", "Our lab"))
    folder.write({"look/base.html": "{% if %}"})
    assert "base.html, line 1" in folder.paceline("report", code=2).stderr
    assert (folder.path / "site/index.html").read_text() == page


def test_the_link_to_a_finding_outlives_its_range(folder):
    load(folder, rows([1] * 5 + [None] + [2] * 4))
    folder.paceline("report")
    (page,) = folder.path.glob("site/findings/*")
    load(folder, rows([None] * 5 + [2]))
    folder.paceline("report")
    assert [page] == [*folder.path.glob("site/findings/*")]
    assert "100% slower" in page.read_text()
