"""What has been read is kept, and never stands in for what the files say now."""

from functools import partial

import numpy as np
import pytest

from histories import load, rows, sha
from paceline_collectors.results import store
from paceline_collectors.results.branch import stamped_runs
from paceline_collectors.system import cache, forks
from paceline_reporter.detection import steps
from paceline_reporter.findings.recalling import RecallingDetector
from paceline_reporter.history import ordering, remembering
from paceline_reporter.history.commits import GitLog
from sites import Night

pytestmark = pytest.mark.usefixtures("own_cache")


def test_only_new_files_are_read(folder, tmp_path):
    def newly_read():
        runs = []

        def source(known, splitter):
            for stamp, run in stamped_runs(folder.path / "results", None, {}, known, splitter):
                runs.append(run)
                yield stamp, run

        return len(remembering.read(source, tmp_path / "kept").runs), sum(map(bool, runs))

    load(folder, rows([1, 2, 3]))
    assert [newly_read(), newly_read()] == [(3, 3), (3, 0)]
    load(folder, rows([None, None, None, 4]))
    assert newly_read() == (4, 1)


def test_the_findings_are_those_of_a_fresh_read(folder):
    values = [1] * 10 + [2] * 4
    load(folder, rows(values[:11]), rows([3] * 5, "old"))
    folder.paceline("export")
    load(folder, rows([None] * 11 + values[11:]), rows([None] * 12 + [5, "NaN"], "new"))
    found, exported = folder.json("check", code=1), folder.paceline("export").stdout
    folder.paceline("clean")
    assert not list(cache.location().glob("readings/*/*"))
    assert (folder.json("check", code=1), folder.paceline("export").stdout) == (found, exported)


def test_a_deleted_file_is_forgotten(folder):
    load(folder, rows([1, 2, 3]))
    assert len(folder.values()) == 3
    store.paths(folder.path / "results")[0].unlink()
    assert len(folder.values()) == 2


def test_a_file_that_was_damaged_after_it_was_read_is_named(folder):
    load(folder, rows([1, 1, 1]))
    folder.paceline("check")
    path = store.paths(folder.path / "results")[0]
    path.write_text(path.read_text().replace("0.001", "0.002"))
    for _ in range(2):
        assert len(folder.json("check", code=4)["unreadable"]) == 1


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_torn_cache_is_made_again(folder, kept):
    load(folder, rows([1, 2, 3]))
    values = folder.values()
    path = max(cache.location().glob("readings/*/*"), key=lambda path: path.stat().st_mtime_ns)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert folder.values() == values


def test_the_detector_is_asked_once_about_the_same_numbers(tmp_path, monkeypatch):
    costs = np.repeat([[0.0, 0.5]], 8, axis=1)
    arrays, asked = (np.full(1, 0.04), np.full(1, 0.01), np.ones(costs.shape)), []
    detect = steps.detect
    monkeypatch.setattr(steps, "detect", lambda *given: asked.append(1) or detect(*given))
    sizes = []
    for night in (costs, costs, 2 * costs):
        detector = RecallingDetector(tmp_path)
        sizes += [step.size for step in detector(night, *arrays).steps]
        detector.save()
    assert (sizes, len(asked)) == ([0.5, 0.5, 1], 2)
    monkeypatch.setattr(forks, "count", lambda: 2)
    detector.rehearse([lambda ask, n=n: ask(n * costs, *arrays) for n in (3, 4)])
    assert ([detector(n * costs, *arrays).steps[0].size for n in (3, 4)], len(asked)) == (
        [1.5, 2],
        2,
    )


def test_several_processes_read_what_one_does_and_a_damaged_file_is_named(repo, monkeypatch):
    for day in range(14):
        night = Night(sha(day), day, f"machine {day % 2}", torch=f"2.{day // 5}")
        night.add("op", 1 + day, memory=10**8 + day).add(f"new {day // 4}", 2, "cuda")
        night.add("bad", None, status="failed", reason=f"timed out after {day % 3} s").save(repo)
    results = repo.path / "results"
    store.paths(results)[3].write_text("{")

    def read(cores, folder):
        monkeypatch.setattr(forks, "count", lambda: cores)
        table = remembering.read(partial(stamped_runs, results, None, damaged := {}), folder)
        tracks = ordering.build(table, lambda ids: GitLog()).tracks
        cells = [
            (s.key, s.parent and s.parent.key, t.samples(*at).tolist(), t.remark(*at), t.setup(*at))
            for t in tracks
            for column, s in enumerate(t.series)
            for at in [(row, column) for row in range(len(t.commits))]
        ]
        return cells, table.run_ids, damaged

    monkeypatch.setattr(remembering, "_MANY", 2)
    alone = read(1, repo.path / "one")
    assert (read(2, repo.path / "two"), len(alone[2])) == (alone, 1)
