"""The numbers behind the charts, as scripts: a page opened from disk may not fetch files.

Each file names the commits and series that it covers, so that it is right on its own, and only
grows at its end, so that git stores a night's change as a few bytes.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from paceline_collectors.thresholds import Threshold

from ..arrays import Array
from ..history.commits import Place
from ..history.readings import Series
from ..history.track import Track
from ..output.csv_export import commit_cells, series_cells
from .summaries import Summary

# Commits per file of the page that compares two.
_CHUNK = 200
# Points pooled on each side of a change, dots per side, and changes per series that get a chart
# of their samples. More would only grow the site.
_NEAR, _MOST_SAMPLES, _DISTRIBUTIONS = 3, 60, 6


def inert_json(value: Any) -> bytes:
    """Holds no markup, in case something ever takes the file for a page."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def _script(name: str, value: Any) -> tuple[str, bytes]:
    return f"data/{name}.js", b"provide(%b, %b);\n" % (inert_json(name), inert_json(value))


def _rounded(values: Array, digits: int) -> Any:
    """To about that many significant digits. Gaps become nulls."""
    sizes = np.abs(values[np.abs(values) > 0])
    decimals = digits - 1 - math.floor(math.log10(sizes.min())) if len(sizes) else 0
    return (values.round(max(0, decimals)) if decimals < 20 else values).tolist()


class TrackData:
    def __init__(
        self, track: Track, summaries: list[Summary], thresholds: Mapping[Series, Threshold]
    ) -> None:
        self._thresholds = thresholds
        self._track, self._summaries = track, summaries
        self.name = (
            "track-" + hashlib.sha256(repr((track.machine, track.by_git)).encode()).hexdigest()[:10]
        )
        self._spread = {} if track.low is track.value else {"low": track.low, "high": track.high}
        self._keys = np.array([commit.key for commit in track.commits], object)

    def files(self) -> Iterator[tuple[str, bytes]]:
        track = self._track
        yield _script(
            self.name, {"machine": track.machine, "git": track.by_git, "commits": self._commits()}
        )
        for summary in self._summaries:
            yield _script(summary.series.id, self._series(summary))
        described = [
            [
                s.series.id,
                s.series.name,
                *s.scale,
                s.series.better,
                float(f"{s.fitted.noise if s.fitted else 0:.1g}"),
                *self._least(s),
            ]
            for s in self._summaries
        ]
        yield _script(f"{self.name}-series", described)
        for start in range(0, len(track.commits), _CHUNK):
            block = track.value[start : start + _CHUNK]
            values = {s.series.id: _rounded(block[:, s.column], 4) for s in self._summaries}
            keys = self._keys[start : start + _CHUNK].tolist()
            yield _script(f"{self.name}-{start // _CHUNK}", {"commits": keys, "values": values})

    def _least(self, summary: Summary) -> list[float]:
        """For a metric: the share and the difference below which it gets no row."""
        threshold = self._thresholds[summary.series]
        share = threshold.exact if summary.column in self._track.exact else threshold.share
        return [share, threshold.floor] if summary.series.parent else []

    def _commits(self) -> dict[str, Any]:
        """By key: place on the axis, date, name, subject, tags, where it lies, file, CSV cells."""
        table, x = {}, -1
        for row, commit in enumerate(self._track.commits):
            x = max(x + 1, commit.position or 0) if commit.place == Place.LINE else x + 1
            place = "" if commit.place == Place.LINE else commit.place.value
            date = round(commit.date.timestamp() * 1000)
            table[commit.key] = [
                x,
                date,
                commit.short,
                commit.subject,
                commit.tags,
                place,
                row // _CHUNK,
                commit_cells(commit),
            ]
        return table

    def _series(self, summary: Summary) -> dict[str, Any]:
        track, column, (size, unit) = self._track, summary.column, summary.scale
        rows = np.concatenate([summary.rows, summary.apart]).astype(int)
        return {
            "track": self.name,
            "unit": unit,
            "size": size,
            "csv": series_cells(summary.series),
            "commits": self._keys[rows].tolist(),
            "value": _rounded(track.value[rows, column] / size, 6),
            **{name: _rounded(side[rows, column] / size, 4) for name, side in self._spread.items()},
            "levels": self._levels(summary),
            "changes": [
                [
                    self._keys[c.row],
                    c.kind == "regression",
                    c.headline,
                    f"{c.headline}: {c.detail} ({c.status})",
                ]
                for c in summary.changes
                if c.state != "cleared"
            ],
            "upgrades": list(self._upgrades(summary)),
            "samples": list(self._distributions(summary)),
        }

    def _levels(self, summary: Summary) -> list[tuple[str, float]]:
        """The corners of the fitted line."""
        if not summary.fitted:
            return []
        rows, level = summary.fitted.rows, np.array(summary.fitted.level) / summary.scale[0]
        return list(zip(self._keys[rows], _rounded(level, 4), strict=True))

    def _upgrades(self, summary: Summary) -> Iterator[tuple[str, str]]:
        track, column = self._track, summary.column
        for previous, row in track.setup_steps(column):
            old, new = track.setup(previous, column), track.setup(row, column)
            moved = [f"{name} {value}" for name, (_, value) in old.differences(new).items()]
            if old.code != new.code:
                moved.append("workload edited" if old.code else "Paceline upgraded")
            if moved:
                yield self._keys[row], ", ".join(moved)

    def _distributions(self, summary: Summary) -> Iterator[dict[str, Any]]:
        rows = summary.rows if len(summary.rows) else np.array(summary.apart, int)
        timed = [
            c for c in summary.changes if c.what in ("step", "drift") and c.previous_row is not None
        ]
        edges = [0, *np.searchsorted(rows, [change.row for change in timed]).tolist(), len(rows)]
        for index, change in list(enumerate(timed))[: -_DISTRIBUTIONS - 1 : -1]:
            before = rows[edges[index] :][rows[edges[index] :] <= change.previous_row]
            after = rows[edges[index + 1] : edges[index + 2]]
            sides = {
                "Before": self._samples(summary, before[::-1]),
                "After": self._samples(summary, after),
            }
            yield {"label": f"{change.commit.short}: {change.headline}", "sides": sides}
        if not timed and len(rows):
            yield {
                "label": "The newest commits",
                "sides": {"Newest": self._samples(summary, rows[::-1])},
            }

    def _samples(self, summary: Summary, rows: Array) -> Any:
        """Those of the first few rows; where a point is a single value, of more rows."""
        track, column = self._track, summary.column
        pooled = rows[: _NEAR if self._spread else 0]
        samples = np.concatenate([np.empty(0), *(track.samples(row, column) for row in pooled)])
        if len(samples) <= _NEAR:
            samples = track.value[rows[: _MOST_SAMPLES // 3], column]
        return _rounded(
            np.sort(samples)[:: 1 + len(samples) // _MOST_SAMPLES] / summary.scale[0], 4
        )
