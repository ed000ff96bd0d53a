"""The chart of a series, by mouse, touch and keyboard."""

import csv
import io
import re
from datetime import timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from histories import START, load, rows, sha
from repos import Repo
from sites import page_of

DOTS, LINES = "#history .mark-symbol.role-mark path", "#history .mark-line.role-mark path"
# Milliseconds: a step from half a microsecond to a thousand times that, with one wild point.
VALUES = np.repeat([5e-4, 0.5], 30) * np.random.default_rng(0).normal(1, 0.01, 60)
VALUES[45] = 400


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("chart"))
    later = [sha(n) for n in range(100, 120)]
    other = rows([0.3] * 20, machine="arm", commits=later, start=START + timedelta(70))
    load(repo, rows(VALUES.tolist(), machine="x86"), other)
    repo.paceline("report")
    return repo.path / "site"


@pytest.fixture
def chart(visit, site):
    def go(link="", **options):
        page = visit(page_of(site, "series", "op", "x86") + link, site, **options)
        expect(page.locator("#history [data-drawn]")).to_be_attached()
        page.locator(".plot").scroll_into_view_if_needed()
        return page

    return go


def centre(dot):
    box = dot.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def dot_at(page, number):
    return sorted(map(centre, page.locator(DOTS).all()))[number]


def heights(page):
    labels = page.locator("#history .role-axis-label").last.locator("text").all_text_contents()
    return [float(label) for label in labels]


def test_it_has_its_marks_and_switches(visit, project):
    page = visit(project.page("series", "decode"))
    chart = page.locator("#history .chart")
    for label in ("10% slower", "v1.0", "torch 2.1", "tokens/s", project.commits[0][:8]):
        expect(chart).to_contain_text(label)
    page.get_by_label("Log scale").check()
    page.get_by_label("Horizontal axis").select_option("date")
    expect(chart).not_to_contain_text(project.commits[0][:8])
    expect(page.locator(DOTS)).to_have_count(14)


def test_the_nearest_point_answers_and_a_click_pins_it(visit, project):
    page = visit(project.page("series", "decode"))
    expect(page.locator(DOTS)).to_have_count(14)
    address, (x, y) = page.url, dot_at(page, 2)
    page.mouse.move(x + 15, y + 40)
    expect(page.locator(".tip")).to_contain_text("Change <b>2</b>")
    page.mouse.click(x + 15, y + 40)
    before, commit = project.commits[1:3]
    expect(page).to_have_url(f"{address}#at={commit[:10]}")
    page.reload()
    pinned, name = page.locator("#pinned"), "decode cuda/torch/8t"
    for text in (
        "20 tokens/s",
        f"paceline run '{name}' --device cuda --commits {commit[:8]}",
        f"paceline compare {before[:8]} {commit[:8]} --workload '{name}' --device cuda",
    ):
        expect(pinned).to_contain_text(text)
    forge = "https://github.com/acme/runtime"
    for text, path in [(commit[:8], f"commit/{commit[:10]}"), ("Pull request 102", "pull/102")]:
        expect(pinned.get_by_role("link", name=text)).to_have_attribute("href", f"{forge}/{path}")


@pytest.mark.slow
def test_an_outlier_flattens_nothing_and_zoom_rescales_the_axis_and_its_unit(chart):
    page = chart()
    assert 400 <= max(heights(page)) <= 600
    expect(page.locator("#history .chart")).to_contain_text("µs")
    page.mouse.move(*dot_at(page, 8))
    for _ in range(4):
        page.mouse.wheel(0, -200)
    expect(page).to_have_url(re.compile(f"to=({'|'.join(sha(n)[:10] for n in range(20))})"))
    page.reload()
    expect(page.locator("#history .chart")).to_contain_text("ns")
    assert 470 < min(heights(page)) < max(heights(page)) < 530
    page.get_by_role("button", name="Reset zoom").click()
    expect(page.locator(DOTS)).to_have_count(60)


@pytest.mark.slow
def test_a_pinch_zooms_the_chart_and_not_the_page_and_a_tap_pins(chart):
    page = chart(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800})
    x, y = centre(page.locator(".plot"))
    touch = page.context.new_cdp_session(page)
    for kind, gap in [("touchStart", 20), *(("touchMove", gap) for gap in (30, 50, 80))]:
        points = [{"x": x - gap, "y": y}, {"x": x + gap, "y": y}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page).to_have_url(re.compile("from="))
    expect(page.locator(DOTS)).to_have_count(15)
    assert page.evaluate("visualViewport.scale") == 1
    expect(page.locator("#pinned")).to_have_text("")
    page.touchscreen.tap(*dot_at(page, 0))
    expect(page.locator("#pinned .sha")).to_have_text(re.compile(f"{sha(19)[:8]}|{sha(20)[:8]}"))


def test_the_keyboard_reads_points_and_zooms_and_a_table_has_them(chart):
    page = chart()
    plot, said = page.locator(".plot"), page.locator("#pinned").get_by_role("status")
    for key, number in [("ArrowLeft", 59), ("Home", 0), ("ArrowRight", 1), ("PageDown", 11)]:
        plot.press(key)
        expect(said).to_contain_text(sha(number)[:8])
    expect(said).to_contain_text(f"{VALUES[11] * 1e6:.5g} ns")
    for _ in range(4):
        plot.press("+")
    page.get_by_text("The points in view").click()
    expect(page.locator("#points tbody tr")).to_have_count(9)
    plot.press("0")
    expect(page.locator("#points tbody tr")).to_have_count(60)
    expect(page.locator("#points tr", has_text=sha(45)[:8])).to_contain_text("400 ms")
    plot.press("Escape")
    expect(said).to_have_text("")


def test_another_machine_keeps_every_point_though_it_shares_no_commit(chart):
    page = chart()
    page.get_by_label("Other machines").check()
    expect(page.locator(".legend li")).to_have_text(["x86", "arm×"])
    expect(page.locator(DOTS)).to_have_count(80)
    assert len({line.get_attribute("stroke") for line in page.locator(LINES).all()}) == 2
    page.locator(".plot").press("End")
    page.locator(".plot").press("ArrowDown")
    page.reload()
    expect(page.locator("#pinned")).to_contain_text("300 µs · arm")
    page.get_by_role("button", name="Remove arm").click()
    expect(page.get_by_label("Other machines")).not_to_be_checked()


def test_parameters_devices_and_metrics_are_overlaid_absolute_or_against_a_commit(visit, project):
    page = visit(project.page("series", "mine[batch=1] cpu/torch/8t ·"))
    legend, chart = page.locator(".legend li"), page.locator("#history .chart")
    page.get_by_label("Other batch").check()
    expect(legend).to_have_text(["batch=1", "batch=2×", "batch=4×"])
    page.get_by_label("Other batch").uncheck()
    page.get_by_text("Overlay any").click()
    page.get_by_role("searchbox").fill("webgpu =4")
    page.locator(".choices input").check()
    expect(legend).to_have_text(["batch=1, cpu/torch", "batch=4, webgpu/torch×"])
    expect(chart).to_contain_text("ms")
    page.get_by_label("Other metrics").check()
    expect(legend.last).to_contain_text("Their units differ")
    expect(chart).to_contain_text("0%")
    page.goto(f"{project.site.as_uri()}/{project.page('series', 'decode')}")
    page.locator(".plot:has([data-drawn])").press("End")
    page.get_by_role("button", name="Draw against this commit").click()
    page.locator(".plot").press("Home")
    expect(page.locator("#pinned")).to_contain_text(f"+11.1% against {project.commits[-1][:8]}")


def test_the_csv_has_every_digit_and_the_series_name(chart):
    page = chart()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.suggested_filename == "op.csv"
    table = csv.DictReader(io.StringIO(download.value.path().read_text()))
    assert [float(row["value"]) for row in table] == pytest.approx(VALUES / 1e3, rel=1e-15, abs=0)


def test_a_link_with_nonsense_still_draws(chart):
    page = chart("#from=x&to=y&at=z&of=q&against=w&axis=none")
    expect(page.locator(DOTS)).to_have_count(60)


@pytest.mark.parametrize("values", [[5], [0] * 8, [-3, 0, 2, -1], [123_456_789, 123_456_999] * 4])
@pytest.mark.slow
def test_any_values_are_drawn_with_whole_labels(visit, folder, values):
    load(folder, rows(values, unit="points", better="higher"))
    folder.paceline("report")
    site = folder.path / "site"
    page = visit(page_of(site, "series", "op") + "#log=on", site)
    expect(page.locator(DOTS)).to_have_count(len(values))
    edge = page.locator("#history .chart").bounding_box()["x"]
    labels = page.locator("#history .role-axis-label").last
    assert labels.bounding_box()["x"] >= edge
    assert len(set(labels.locator("text").all_text_contents())) > 2


def test_points_are_not_drawn_on_the_commits_of_another_build(visit, folder, complaints):
    load(folder, rows([1, None, 1, 2]))
    folder.paceline("report")
    site = folder.path / "site"
    stale = {path: path.read_bytes() for path in site.glob("data/track-??????????.js")}
    load(folder, rows([None, 1]))
    folder.paceline("report")
    for path, data in stale.items():
        path.write_bytes(data)
    page = visit(page_of(site, "series", "op"), site)
    expect(page.get_by_role("alert")).to_contain_text("updated while it loaded")
    complaints.clear()


def test_a_tapped_value_is_in_view_on_the_smallest_phone(visit, project):
    phone = {"viewport": {"width": 320, "height": 568}, "has_touch": True, "is_mobile": True}
    page = visit(project.page("series", "decode"), **phone)
    page.locator(".plot [data-drawn]").tap()
    expect(page.locator("#pinned strong")).to_be_in_viewport(ratio=1)
    for path in ("index.html", "findings.html", "commits.html", project.page("findings", "10%")):
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, page.url
        page.goto(f"{project.site.as_uri()}/{path}")
