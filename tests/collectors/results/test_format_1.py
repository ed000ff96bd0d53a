"""What Paceline 0.1.0 stored opens as it is.

`format_1/` was written by that release, on the fake clock: six commits, of which the fourth makes
the step slower and larger; a comparison across it; and the acceptance of both changes.
"""

import csv
import shutil
from pathlib import Path

import pytest

from paceline_collectors.results import store
from repos import ROOT

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def stored(folder):
    shutil.copytree(STORED / "results", folder.path / "results")
    return folder


def test_its_results_give_the_export_that_it_gave(stored):
    with (STORED / "export.csv").open() as file:
        assert stored.export() == list(csv.DictReader(file))
    assert len(stored.export("memory")) == 6


@pytest.mark.parametrize("folder", [STORED / "results", ROOT / "results"], ids=["made up", "real"])
def test_every_file_reads_whole(folder):
    for path in store.paths(folder):
        assert store.encode(store.decode(path.read_bytes()).run)[1] == path.read_bytes()


def test_its_acceptance_still_covers_time_and_memory(stored):
    assert [c["metric"] for c in stored.json("check", code=1)["changes"]] == [None, "memory"]
    shutil.copytree(STORED / "accepted", stored.path / ".paceline/accepted")
    assert [c["status"] for c in stored.json("check")["changes"]] == ["accepted"] * 2
