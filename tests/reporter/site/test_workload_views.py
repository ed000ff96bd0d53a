"""A workload's values side by side."""

from playwright.sync_api import expect

from histories import sha
from sites import Night, page_of


def cells(page, row):
    return page.locator("tr", has_text=row).locator("td").all_text_contents()


def test_percent_perf_matches_the_published_table_and_is_in_view_on_a_phone(visit, project):
    page = visit(project.page("workloads", "cnn"), viewport={"width": 390, "height": 800})
    assert cells(page, "net0") == ["58.0 ms", "75.2 ms", "77"]
    assert cells(page, "Average")[-1].strip() == "71"
    expect(page.locator('[data-label="% Perf"]').first).to_be_in_viewport(ratio=1)


def test_a_users_own_workload_gets_the_scaling_view_with_one_legend(visit, project):
    page = visit(project.page("workloads", "mine") + "#logx=on&logy=on")
    expect(page.locator("main")).to_contain_text("At batch 4, webgpu is best: 3.00× cpu.")
    expect(page.locator(".chart .mark-line.role-mark path")).to_have_count(2)
    expect(page.locator(".legend li, .role-legend")).to_have_text(["cpu", "webgpu"])


def test_only_variants_of_one_problem_are_ranked_on_every_machine(visit, folder):
    for machine, cost in [("big", 1), ("small", 4)]:
        night = Night(sha(0), 0, machine)
        for threads in (1, 2, 4):
            for size in (1, 2000):
                night.add("sort", cost * size / threads, params={"jobs": threads, "size": size})
        night.save(folder)
    folder.paceline("report")
    site = folder.path / "site"
    page = visit(page_of(site, "workloads", "sort"), site)
    expect(page.locator("p.strong")).to_have_text(
        "At jobs 4, size 1, cpu, big is best: 4.00× cpu, small."
    )


def test_a_table_says_what_it_lacks_and_which_commits_it_mixes(visit, folder):
    old, new = Night(sha(0), 0), Night(sha(1), 1)
    old.add("cnn", 1, "cuda", {"net": "both"}).add("cnn", 2, "ocl:0", {"net": "both"})
    new.add("cnn", 0.1, "cuda", {"net": "both"})
    old.add("cnn", 1, "cuda", {"net": "mixed"})
    new.add("cnn", 4, "ocl:0", {"net": "mixed"}).add("cnn", 1, "cuda", {"net": "lone"})
    new.add("cnn", None, "ocl:0", {"net": "never"}, status="skipped", reason="no such operator")
    old.save(folder)
    new.save(folder)
    folder.paceline("report")
    site, then = folder.path / "site", f"{sha(0)[:8]}, 2026-01-01"
    page = visit(page_of(site, "workloads", "cnn"), site)
    assert cells(page, "2.00 s") == ["100 ms", f"2.00 s{then}", f"50{then}"]
    assert cells(page, "mixed")[-1] == "25of two commits"
    assert cells(page, "never") == ["not measured", "skipped", "needs both"]
    assert cells(page, "Average")[-1].strip() == "38over 2 of 4 rows"
    expect(page.locator(".footnotes")).to_contain_text("No value for ocl:0: ")


def test_a_small_percent_perf_is_not_zero(visit, folder):
    Night(sha(0), 0).add("net", 1, "cuda").add("net", 800, "wasm").save(folder)
    folder.paceline("report")
    site = folder.path / "site"
    assert cells(visit(page_of(site, "workloads", "net"), site), "800 s")[-1] == "0.12"


def test_lines_far_apart_open_on_a_log_scale_with_each_machine_named_once(visit, folder):
    for machine in ("one long name", "another long name"):
        night = Night(sha(0), 0, machine)
        for batch in (1, 2, 4):
            for device, seconds in (("cuda", 0.001), ("webgpu", 0.01), ("wasm", 10)):
                night.add("net", seconds * batch, device, {"batch": batch})
        night.save(folder)
    folder.paceline("report")
    page = visit(page_of(folder.path / "site", "workloads", "net"), folder.path / "site")
    lines = page.locator(".chart .mark-line.role-mark path")
    expect(lines).to_have_count(6)
    assert min(line.bounding_box()["height"] for line in lines.all()) > 20
    assert page.locator(".legend").inner_text().count("another long name") == 1
