"""The numbers behind the charts.

A series' file names its last commit, so that a page can tell if the track's is from another build.
"""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from paceline_collectors.results.format import is_other_method
from paceline_collectors.results.releases import HISTORY

from ..arrays import Array, runs_of
from ..findings.changes import Change
from ..findings.grouping import Finding
from ..history.commits import Place
from ..history.readings import Series
from ..history.track import Track
from ..output.csv_export import cells, commit_cells
from ..quantities import LADDERS, quantity
from . import commands
from .scripts import Data, numbers
from .summaries import Summary, tone

# Points pooled on each side of a change, dots per side, and changes per series that get a chart
# of their samples. More would only grow the site.
_NEAR, _MOST_SAMPLES, _DISTRIBUTIONS = 3, 60, 6


def significant(values: Array, digits: int = 4) -> Any:
    """As lists. Gaps become nulls."""
    sizes = np.abs(np.where(np.abs(values) > 0, values, 1))
    # Higher powers of ten are not exact, and would leave long tails.
    scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(sizes)), 0, 22)
    return np.where(sizes * scale < 1, values, (values * scale).round() / scale).tolist()


def _name(kind: str, identity: object) -> str:
    return f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:10]}"


def track_name(track: Track) -> str:
    return _name("track", (track.machine, track.by_git))


def _traits(summary: Summary) -> dict[str, str]:
    """What tells the series of one workload apart, besides their machine."""
    series, setup = summary.series, summary.series.setup
    return {f"parameter {name}": str(value) for name, value in summary.workload.params.items()} | {
        "device": "/".join(filter(None, (setup.device, setup.runtime))),
        "metric": series.case.metric,
    }


def _limit(limit: float, series: Series) -> tuple[float, str]:
    way = "most" if series.better == "lower" else "least"
    return limit, f"limit: at {way} {quantity(limit, series.unit)}"


class Families:
    """The series of each workload, which its charts can overlay."""

    def __init__(self, summaries: Iterable[Summary]) -> None:
        members = defaultdict(list)
        for summary in summaries:
            if summary.latest_commit:
                members[summary.workload.name].append(summary)
        self._members = {name: found for name, found in members.items() if found[1:]}
        self.names = {name: _name("family", name) for name in self._members}

    def data(self) -> Iterator[Data]:
        for name, members in self._members.items():
            yield Data(
                self.names[name],
                [[s.series.id, s.series.name, s.series.machine_name, _traits(s)] for s in members],
            )


class TrackData:
    def __init__(self, track: Track, finding_of: Mapping[Change, Finding]) -> None:
        self._track, self._finding_of, self._name = track, finding_of, track_name(track)
        self._spread = {} if track.low is track.value else {"low": track.low, "high": track.high}
        self._keys = np.array([commit.key for commit in track.commits], object)

    def head(self) -> Data:
        track, software = self._track, self._track.series[0].machine.software
        # Tracks with the same name here share their commits' places.
        order = "git" if track.by_git else software if software.endswith(HISTORY) else ""
        head: dict[str, Any] = {"machine": track.machine, "order": order, "ladders": LADDERS}
        head |= {"csv": cells(track.machine), "commits": list(self._commits())}
        return Data(self._name, head)

    def series(self, summaries: Iterable[Summary]) -> Iterator[Data]:
        for summary in summaries:
            if summary.latest_commit:
                yield Data(summary.series.id, self._series(summary))

    def _commits(self) -> Iterator[list[Any]]:
        """In the order that `loadTrack` reads."""
        x = -1
        for commit in self._track.commits:
            x = max(x + 1, commit.position or 0) if commit.place == Place.LINE else x + 1
            yield [
                commit.key,
                x,
                round(commit.date.timestamp() * 1000),
                commit.short,
                commit.subject,
                commit.tags,
                "" if commit.place == Place.LINE else commit.place.value,
                self._track.log.request_of(commit) or "",
                shlex.quote(commit.short),
                commit_cells(commit),
            ]

    def _series(self, summary: Summary) -> dict[str, Any]:
        track, column, series = self._track, summary.column, summary.series
        rows = np.append(summary.rows, summary.apart) if summary.apart else summary.rows
        starts, lengths = runs_of(rows - np.arange(len(rows)))
        fitted = summary.fitted
        return {
            "track": self._name,
            "name": series.name,
            "unit": series.unit,
            "traits": _traits(summary),
            "commands": commands.for_points(series),
            "csv": (cells(series.name), cells(series.unit, series.better)),
            # Each stretch of rows with a value: its first, and its last.
            "rows": (rows[starts].tolist(), rows[starts + lengths - 1].tolist()),
            "last": self._keys[rows[-1]],
            "value": numbers(track.value[rows, column]),
            **{name: numbers(side[rows, column]) for name, side in self._spread.items()},
            "levels": [*zip(self._keys[fitted.rows], fitted.level, strict=True)] if fitted else [],
            **({} if summary.limit is None else {"limit": _limit(summary.limit, series)}),
            "changes": [
                [c.commit.key, tone(c), c.headline, c.status, self._finding_of[c].page]
                for c in summary.changes
                if c.state != "cleared" and c.what != "limit"
            ],
            "upgrades": list(self._upgrades(summary)),
            "samples": list(self._distributions(summary, rows[: len(summary.rows) or None])),
        }

    def _upgrades(self, summary: Summary) -> Iterator[tuple[str, str]]:
        track, column = self._track, summary.column
        for previous, row in track.setup_steps(column):
            old, new = track.setup(previous, column), track.setup(row, column)
            moved = [f"{name} {value}" for name, (_, value) in old.differences(new).items()]
            if old.code != new.code:
                is_upgrade = not old.code or is_other_method(old.code, new.code)
                moved.append("Paceline upgraded" if is_upgrade else "workload edited")
            if moved:
                yield self._keys[row], ", ".join(moved)

    def _distributions(self, summary: Summary, rows: Array) -> Iterator[dict[str, Any]]:
        timed = [
            c for c in summary.changes if c.what in ("step", "drift") and c.previous_row is not None
        ]
        points = range(len(rows))
        if not timed:
            newest = self._samples(summary.column, rows, points[::-1])
            yield {"label": "The newest commits", "sides": {"Newest": newest}}
            return
        edges = [0, *rows.searchsorted([change.row for change in timed]).tolist(), len(rows)]
        for index, change in list(enumerate(timed))[: -_DISTRIBUTIONS - 1 : -1]:
            before = points[edges[index] : rows.searchsorted(change.previous_row or 0, "right")]
            after = points[edges[index + 1] : edges[index + 2]]
            sides = {
                "Before": self._samples(summary.column, rows, before[::-1]),
                "After": self._samples(summary.column, rows, after),
            }
            yield {"label": f"{change.commit.short}: {change.headline}", "sides": sides}

    def _samples(self, column: int, rows: Array, points: range) -> dict[str, Any]:
        """Those of the first few points; where a point is a single value, a slice of more."""
        if self._spread and points:
            found = np.concatenate([self._track.samples(rows[p], column) for p in points[:_NEAR]])
            if len(found) > _NEAR:
                return {"values": significant(np.sort(found)[:: 1 + len(found) // _MOST_SAMPLES])}
        chosen = points[: _MOST_SAMPLES // 3]
        return {"points": (min(chosen, default=0), max(chosen, default=-1) + 1)}
