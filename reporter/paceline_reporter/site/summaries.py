"""What the pages say about each series."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from paceline_collectors.results.format import Case, OwnMetric

from ..arrays import Array
from ..findings.changes import Change
from ..findings.detected import Fitted
from ..findings.judging import Findings
from ..history.commits import Commit
from ..history.readings import Series
from ..history.track import Track, Trouble
from ..quantities import scale_for

# The templates' view box, and as many points as it can tell apart.
_SPARK_POINTS, _SPARK_WIDTH, _SPARK_HEIGHT = 50, 120, 28
# A quiet series must look quiet, so the full height stands for at least this share of its value.
_LEAST_REACH = 0.15
# As many as a page lists.
_PROBLEMS = 10
_FAULTS = {Trouble.FAILED: "fails", Trouble.WRONG: "wrong output"}


@dataclass
class Summary:
    track: Track
    column: int
    fitted: Fitted | None
    # Oldest first.
    changes: list[Change] = field(default_factory=list)
    # Those of a case's own series.
    metrics: list["Summary"] = field(default_factory=list)

    @cached_property
    def series(self) -> Series:
        return self.track.series[self.column]

    @cached_property
    def rows(self) -> Array:
        return self.track.rows(self.column)

    @cached_property
    def apart(self) -> list[int]:
        """The rows with a value that are not part of the history."""
        start = self.track.on_line
        return list(
            (start + np.flatnonzero(~np.isnan(self.track.value[start:, self.column]))).tolist()
        )

    @cached_property
    def latest_row(self) -> int | None:
        return int(self.rows[-1]) if len(self.rows) else self.apart[-1] if self.apart else None

    @property
    def latest(self) -> float | None:
        return self.track.point(self.latest_row, self.column)

    @property
    def latest_commit(self) -> Commit | None:
        return None if self.latest_row is None else self.track.commits[self.latest_row]

    @property
    def latest_case(self) -> Case | None:
        return None if self.latest_row is None else self.track.remark(self.latest_row, self.column)

    @cached_property
    def scale(self) -> tuple[float, str]:
        return scale_for(self.latest or 0, self.series.unit)

    @cached_property
    def troubled_rows(self) -> Array:
        """Where it gave no usable value, newest first."""
        return self.track.troubles[:, self.column].nonzero()[0][::-1]

    @cached_property
    def problems(self) -> list[tuple[Commit, str, str]]:
        """At the newest of those rows: commit, what happened and why."""
        found: list[tuple[Commit, str, str]] = []
        for row in self.troubled_rows[:_PROBLEMS].tolist():
            case = self.track.remark(row, self.column)
            assert case
            found.append(
                (
                    self.track.commits[row],
                    "wrong output" if case.check else case.status,
                    _reason(case),
                )
            )
        return found

    @cached_property
    def trouble(self) -> tuple[Commit, str, str] | None:
        """What is wrong with it now, if anything."""
        newest = max(self.track.on_line, 1) - 1
        earlier = self.troubled_rows[self.troubled_rows <= newest]
        last = int(earlier[0]) if len(earlier) else -1
        # A case that never worked matters only as long as it is still being tried.
        is_current = last >= self.rows[-1] if len(self.rows) else last == newest
        case = self.track.remark(last, self.column) if is_current else None
        if case and (fault := _FAULTS.get(Trouble.of(case))):
            return self.track.commits[last], fault, _reason(case)
        return None

    @cached_property
    def last_change(self) -> Change | None:
        """The worst open one, of its metrics' too, else its own newest."""
        timed = [
            change for change in self.changes if not change.is_broken and change.state != "cleared"
        ]
        pressing = [change for change in timed if change.is_open]
        pressing = pressing or [c for metric in self.metrics for c in metric.changes if c.is_open]
        return max(pressing, key=lambda c: c.severity) if pressing else timed[-1] if timed else None

    @property
    def workload(self) -> str:
        """For filtering: the name, or for imported names the suite that it starts with."""
        name = self.series.case.name
        return re.split(r"::| / |[./]", name)[0] or name

    @property
    def command(self) -> str:
        """Measures the series at the commit that is appended. Empty for an imported one."""
        series = self.series
        if series.source != "paceline":
            return ""
        options = ["--device", series.setup.device] if series.setup.device else []
        if series.setup.quick:
            options.append("--quick")
        if series.machine.label:
            options += ["--machine", series.machine.label]
        return shlex.join(
            ["paceline", "run", (series.parent or series).name, *options, "--commits"]
        )

    def sparkline(self, around: int | None = None) -> str:
        """An SVG path of the newest points, or of those around a row."""
        end = (
            len(self.rows)
            if around is None
            else int(np.searchsorted(self.rows, around)) + _SPARK_POINTS // 3
        )
        values = self.track.value[self.rows[:end][-_SPARK_POINTS:], self.column]
        if len(values) < 2:
            return f"M{_SPARK_WIDTH - 5} {_SPARK_HEIGHT // 2}h4" if len(values) else ""
        low, high = values.min(), values.max()
        reach = max(high - low, _LEAST_REACH * abs(high), 1e-300)
        ys = (_SPARK_HEIGHT / 2 - (values - (low + high) / 2) / reach * (_SPARK_HEIGHT - 4)).round()
        points = zip(_spark_columns(len(values)), ys.astype(int).tolist(), strict=True)
        return "M" + " ".join([f"{x} {y}" for x, y in points])


@cache
def _spark_columns(count: int) -> list[int]:
    return [round(1 + n * (_SPARK_WIDTH - 2) / (count - 1)) for n in range(count)]


def _reason(case: Case) -> str:
    return case.check.reason if case.check else case.reason


def summarise(findings: Findings) -> dict[Series, Summary]:
    changes = defaultdict(list)
    for change in sorted(findings.changes, key=lambda change: change.row):
        changes[change.series].append(change)
    found = {
        series: Summary(track, column, findings.fits.get(series), changes[series])
        for track in findings.history.tracks
        for column, series in enumerate(track.series)
    }
    order = {metric.value: number for number, metric in enumerate(OwnMetric)}
    for series in sorted(found, key=lambda series: order.get(series.case.metric, -1)):
        if series.parent in found:
            assert series.parent
            found[series.parent].metrics.append(found[series])
    return found
