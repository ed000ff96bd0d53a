"""A site with so many series that it compresses its data, and bundles their pages."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from histories import load, rows, sha
from repos import Repo

NAME = "</script>größe[n=1]"
VALUES = [1 / 3, None, *[1 / 3] * 4, *[2 / 3] * 5]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    repo, noise = Repo(tmp_path_factory.mktemp("larger")), np.random.default_rng(0)
    old = (rows(noise.normal(1, 0.001, 3), f"op[n={n}]", machine="old") for n in range(5000))
    load(repo, *old, rows(VALUES, NAME, unit="s"), rows([1] * 11, NAME.replace("1", "2"), unit="s"))
    repo.paceline("report")
    return repo


def test_a_series_is_found_drawn_overlaid_and_downloaded_exactly(visit, large):
    page = visit("index.html#search=größe n%3D1", large.path / "site")
    page.locator("#series [data-row], #series tr:not(.head)").get_by_role("link").first.click()
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator(".plot")).to_contain_text("100% slower")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    lines = download.value.path().read_text().splitlines()[1:]
    assert [float(line.split(",")[4]) for line in lines] == list(filter(None, VALUES))
    page.get_by_label("Other n").check()
    page.locator(".plot").press("End")
    page.reload()
    expect(page.locator(".legend")).to_contain_text("n=2")
    expect(page.locator("#pinned")).to_contain_text(sha(10)[:8])
    page.get_by_role("link", name="100% slower").first.click()
    page.get_by_role("link", name="Every difference").click()
    expect(page.locator("#outcome")).to_contain_text("1 worse and 0 better")


@pytest.mark.slow
def test_it_is_small_and_a_night_changes_only_that_machines_files(large, tmp_path):
    def files(repo):
        found = (path for path in (repo.path / "site").rglob("*.*") if "assets" not in path.parts)
        return {path.relative_to(repo.path): path.read_bytes() for path in found}

    before, later = files(large), Repo(shutil.copytree(large.path, tmp_path / "later"))
    assert sum(map(len, before.values())) < 5000 * 1400
    load(later, rows([None] * 11 + [2 / 3], NAME, unit="s"))
    later.paceline("report")
    changed = [path for path, data in files(later).items() if before.get(path) != data]
    assert len(changed) < 25
    assert not [path for path in changed if path.parts[1] == "series"]
