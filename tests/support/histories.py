"""Made-up histories, imported the way a user's would be."""

import csv
import hashlib
from datetime import UTC, datetime, timedelta

import msgspec

from paceline_collectors.results.splitting import Splitter
from paceline_reporter.history import readings

START = datetime(2026, 1, 1, tzinfo=UTC)


def sha(index):
    return hashlib.sha1(str(index).encode()).hexdigest()


def rows(values, series="op", unit="ms", machine="ci", commits=None, better="", start=START):
    """None is a commit that was not measured."""
    return [
        [
            commits[i] if commits else sha(i),
            start + timedelta(days=i),
            machine,
            series,
            v,
            unit,
            better,
        ]
        for i, v in enumerate(values)
        if v is not None
    ]


def load(repo, *tables):
    with (repo.path / "history.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["commit", "date", "machine", "series", "value", "unit", "better"])
        writer.writerows(row for table in tables for row in table)
    repo.paceline("import", "history.csv")


AWKWARD_NAMES = [
    "a::b/../c",
    "a/b",
    "a_b",
    "A/B",
    "x,y=z",
    "`tick` | pipe",
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "@name",
    "=1+1",
    "[bold]größe 速度[/bold]",
]


def readings_of(runs):
    splitter = Splitter()
    split = (splitter.split(msgspec.json.encode(run)) for run in runs)
    return readings.read(split, readings.Readings())
