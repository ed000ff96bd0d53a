"""A workload's newest values side by side, with each backend rated against another."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np

from paceline_collectors.results.format import LARGEST

from ..history.commits import Commit
from ..history.track import Trouble
from ..quantities import number
from .summaries import Summary

_VENDOR_DEVICES = ("cuda", "xpu", "mps")
# As many as fit a laptop's screen.
_COLUMNS = 8


def is_usable(value: float | None) -> bool:
    """Ratios need values above zero, and far enough above it not to overflow."""
    return bool(value and value > 1 / LARGEST)


def advantage(value: float, other: float, entry: Summary) -> float:
    """How many times better `value` is."""
    return other / value if entry.series.better == "lower" else value / other


class Ratio(NamedTuple):
    value: float
    # Those of its two values: the same, if both series were ever measured at one.
    commits: tuple[Commit, Commit]

    @property
    def is_mixed(self) -> bool:
        return self.commits[0].key != self.commits[1].key


@dataclass
class Column:
    title: str
    # By row: a series, or a ratio to another column.
    cells: dict[str, Summary] = field(default_factory=dict)
    ratios: dict[str, Ratio] = field(default_factory=dict)
    # The title of that other column.
    base: str = ""

    @property
    def average(self) -> float:
        return fmean(ratio.value for ratio in self.ratios.values())

    @property
    def is_mixed(self) -> bool:
        return any(ratio.is_mixed for ratio in self.ratios.values())

    def text(self, ratio: float) -> str:
        if self.title != "% Perf":
            return f"{number(ratio)}×"
        return f"{100 * ratio:.0f}" if ratio >= 0.1 else f"{100 * ratio:.2g}"


@dataclass
class Table:
    # Empty if its columns are of several.
    machine: str
    rows: list[str]
    columns: list[Column]

    @property
    def entries(self) -> list[Summary]:
        return [entry for column in self.columns for entry in column.cells.values()]

    @property
    def commit(self) -> Commit | None:
        """The newest of its values'. A value from another says so."""
        commits = [entry.latest_commit for entry in self.entries if entry.latest_commit]
        return max(commits, key=lambda c: (c.date, c.position or 0), default=None)

    @property
    def reasons(self) -> dict[str, list[str]]:
        """Why values are missing, each with the columns that it holds for."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for column in self.columns:
            for entry in column.cells.values():
                if problem := entry.trouble or (not entry.latest_commit and entry.problems[0]):
                    found[problem[2].partition("\n")[0] or problem[1]][column.title] = None
        return {reason: list(titles) for reason, titles in found.items()}


def rank(entry: Summary) -> int:
    """The CPU, then the vendor's own backend, then the others."""
    kind = entry.series.setup.device.partition(":")[0]
    return 0 if kind == "cpu" else 1 if kind in _VENDOR_DEVICES else 2


def tables(rows: list[str], machines: dict[str, list[Column]]) -> list[Table]:
    """A machine with several backends gets tables of its own. The others share theirs."""
    found, lone = [], []
    for machine, columns in machines.items():
        if columns[1:] or len(machines) == 1:
            found += _packed(machine, rows, list(_with_ratios(columns)))
        else:
            lone.append(
                [Column(", ".join(filter(None, [columns[0].title, machine])), columns[0].cells)]
            )
    return found + _packed("", rows, lone)


def _packed(machine: str, rows: list[str], bundles: list[list[Column]]) -> list[Table]:
    """A bundle is a column with its ratio, which stay together."""
    parts: list[list[Column]] = []
    for bundle in bundles:
        if not parts or len(parts[-1]) + len(bundle) > _COLUMNS:
            parts.append([])
        parts[-1] += bundle
    return [
        Table(machine, [row for row in rows if any(row in c.cells for c in part)], part)
        for part in parts
    ]


def _with_ratios(measured: list[Column]) -> Iterator[list[Column]]:
    """Other backends are rated against the vendor's, and failing that against the CPU."""
    ranks = [rank(next(iter(column.cells.values()))) for column in measured]
    for column, own in zip(measured, ranks, strict=True):
        rated = []
        for level, title in [(1, "% Perf"), (0, "Speed-up")]:
            bases = [c for c, r in zip(measured, ranks, strict=True) if r == level < own]
            # The one of the same precision, if there is one.
            bases.sort(key=lambda c: c.title.split()[-1:] != column.title.split()[-1:])
            for base in bases[:1]:
                pairs = ((row, cell, base.cells.get(row)) for row, cell in column.cells.items())
                ratios = {
                    row: r for row, cell, other in pairs if (r := other and _ratio(cell, other))
                }
                rated += [Column(title, ratios=ratios, base=base.title)] if ratios else []
        yield [column, *rated[:1]]


def _ratio(entry: Summary, base: Summary) -> Ratio | None:
    """At the newest commit that has both, else between the newest value of each."""
    if entry.trouble or base.trouble or entry.latest_row is None or base.latest_row is None:
        return None
    rows, track = (entry.latest_row, base.latest_row), entry.track
    if track is base.track and rows[0] != rows[1]:
        shared = np.intersect1d(entry.rows, base.rows)
        is_wrong = track.troubles[shared][:, [entry.column, base.column]] == Trouble.WRONG
        for row in shared[~is_wrong.any(axis=1)][-1:].tolist():
            rows = row, row
    value, other = track.point(rows[0], entry.column), base.track.point(rows[1], base.column)
    if not value or not other or not is_usable(value) or not is_usable(other):
        return None
    commits = track.commits[rows[0]], base.track.commits[rows[1]]
    return Ratio(advantage(value, other, entry), commits)
