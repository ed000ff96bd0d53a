"""What holds for every page."""

import functools
import http.server
import json
import re
import shutil
import threading
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from histories import AWKWARD_NAMES, load, rows
from sites import KERNEL


def test_two_clicks_lead_from_the_overview_to_the_commit_and_the_kernel(visit, project):
    page = visit()
    expect(page.locator("h1")).to_have_text("2 open regressions")
    card = page.locator(".card", has_text="decode")
    expect(card).to_contain_text("20.0 tokens/s → 18.0 tokens/s")
    forge, culprit = "https://github.com/acme/runtime", project.commits[8]
    for name, path in [("Pull request 108", "pull/108"), (culprit[:8], f"commit/{culprit}")]:
        expect(card.get_by_role("link", name=name)).to_have_attribute("href", f"{forge}/{path}")
    card.get_by_role("link", name="10% slower").click()
    for text in (culprit[:8], "Change <b>8</b>", "2.0 → 2.1", "paceline accept", "device time"):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main")).not_to_contain_text("paceline bisect")  # it has been run
    kernel = page.locator("tr", has_text=KERNEL).locator("td").all_inner_texts()
    assert [text.strip() for text in kernel[1:]] == ["2.10 ms → 7.60 ms", "1 → 3 calls", "92%"]


@pytest.mark.parametrize(
    ("scheme", "width"), [pytest.param("light", 1280, marks=pytest.mark.slow), ("dark", 390)]
)
def test_each_kind_of_page_draws_fits_and_is_accessible(visit, project, scheme, width):
    overlay = project.page("series", "mine[batch=2] cpu/torch/8t ·").removesuffix(".html")[7:]
    paths = [
        *("index.html", "index.html#search=mine", "findings.html", "workloads.html"),
        "commits.html#base=v1.0&head=v2.0",
        project.page("series", "mine[batch=1] cpu/torch/8t ·")
        + f"#with={overlay}&at={project.commits[3][:10]}",
        project.page("findings", "10% slower"),
        project.page("findings", "10"),
        project.page("workloads", "cnn"),
        project.page("workloads", "mine"),
    ]
    page = visit(color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in paths:
        page.goto(f"{project.site.as_uri()}/{path}")
        for chart in page.locator(".chart").all():
            expect(chart.locator("g.role-mark path").first).to_be_attached()
        for summary in page.locator("summary:visible").all():
            summary.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        found = Axe().run(page, options={"preload": False}).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in found] == [], path


def test_no_link_is_dead_and_no_login_is_published(project):
    for page in [*project.site.rglob("*.html"), project.site / "feed.xml"]:
        text = page.read_text()
        assert "secret" not in text
        for link in re.findall(r'<[^<>]* (?:href|src)="([^"]*)"', text):
            target = urlsplit(link)
            assert target.netloc in ("", "github.com")
            assert target.netloc or (page.parent / unquote(target.path)).exists(), (page, link)


def test_it_works_from_a_server_under_a_sub_path(visit, project):
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=project.site.parents[1]
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = visit("#search=decode", f"http://127.0.0.1:{server.server_port}/sub/path")
        page.locator("#series").get_by_role("link", name="decode").click()
        page.locator(".plot:has([data-drawn])").press("End")
        page.get_by_role("link", name="Every difference").click()
        expect(page.locator("#outcome")).to_contain_text("0 worse and 0 better")
        page.close()  # it may still be asking for its icon
        server.shutdown()


def test_awkward_names_are_shown_as_text(visit):
    page = visit("index.html#machine=ci")
    links = page.locator("#series [data-row] a.name:visible")
    expect(links).to_have_count(len(AWKWARD_NAMES))
    found = [(a.text_content().removesuffix(" ci"), a.evaluate("a => a.href")) for a in links.all()]
    assert sorted(name for name, _ in found) == sorted(AWKWARD_NAMES)
    for name, link in found:
        page.goto(link)
        page.locator(".plot:has([data-drawn])").press("End")
        expect(page.locator("#pinned code")).to_contain_text(name)
        assert page.locator("h1").inner_text() == name


def test_a_missing_data_file_gets_a_message(visit, project, tmp_path, complaints):
    site = shutil.copytree(project.site, tmp_path / "site", ignore=shutil.ignore_patterns("data"))
    for path in ("index.html#search=a", "commits.html", project.page("series", "decode")):
        expect(visit(path, site).get_by_role("alert")).to_contain_text("could not be loaded")
    assert all(re.search("NOT_FOUND|could not be loaded", complaint) for complaint in complaints)
    complaints.clear()


def test_the_json_is_what_check_prints(project):
    stored = json.loads((project.site / "findings.json").read_text())
    assert stored == project.repo.json("check", code=1)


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
