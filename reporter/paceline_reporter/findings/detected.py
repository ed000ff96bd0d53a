"""From a track's numbers to its changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from paceline_collectors.metrics.definition import Source, Threshold

from ..arrays import Array
from ..detection import hosts, noise
from ..detection.found import Detection, Step
from ..detection.scales import Scales
from ..history.readings import Series
from ..history.track import Track, Trouble
from ..quantities import percent, relative
from .caveats import BEYOND_THEIR_SHARE
from .changes import Change
from .metrics import exact_changes, without_echoes

# Standard errors on each side of a 95% interval.
_Z95 = 1.96
# A series that needs a larger change than this shows none that anyone would wait for.
_BLIND = 10
# The noise is an estimate itself, so a series may need this many times its threshold unremarked.
_NEAR_ENOUGH = 1.25
# With fewer points than this, it is their number that limits a series.
_FEW_POINTS = 10
# A series that has none of its machine's newest points is no longer measured.
_RECENT = 10
# A machine's first runs may start slowly, from cold caches. Leaving those behind is no speed-up.
_COLD_POINTS = 2
# The points on one side of a step that are asked whether they were disturbed.
_BESIDE = 5
# With this many spoiled points at its end, a series could have hidden a confirmed change.
_BLINDING = 2
# A step has been undone once no more than this share of it is left.
LEFT = 1 / 3

Detector = Callable[[Array, Array, Array, Array], Detection]


@dataclass
class Fitted:
    """The corners of a series' level, in its own unit. The other sizes are shares of that."""

    rows: list[int]
    level: list[float]
    noise: float
    # The smallest change that it could have shown, and whether that is more than its threshold.
    visible: float
    is_too_noisy: bool
    points: int
    is_current: bool

    @property
    def handicap(self) -> str:
        return "too short" if self.points < _FEW_POINTS else "too noisy"

    @property
    def reach(self) -> str:
        if self.visible > _BLIND:
            return "cannot show a change yet"
        return f"shows changes from {percent(self.visible, signed=False)}"


def detect(
    track: Track, thresholds: Mapping[Series, Threshold], detector: Detector
) -> tuple[list[Change], dict[Series, Fitted]]:
    values = (track.value[: track.on_line] * track.factors).T.copy()
    # A wrong output's time says nothing.
    values[track.troubles[: track.on_line].T == Trouble.WRONG] = np.nan
    blind, void = _without_spoiled(track, values)
    limits = [thresholds[series] for series in track.series]
    highest, lowest = (pick.reduce(values, axis=1, initial=np.nan) for pick in (np.fmax, np.fmin))
    # Each of Paceline's own metrics is fitted apart, since it has noise of its own kind.
    kinds = defaultdict(list)
    for column, series in enumerate(track.series):
        metric = series.case.metric if series.case.own_metric else ""
        has_moved = not metric or limits[column].reach(lowest[column], highest[column]) >= 1
        if has_moved and not np.isnan(lowest[column]) and column not in track.exact:
            kinds[metric].append(column)
    fits: dict[Series, Fitted] = {}
    changes: list[Change] = []
    for metric, columns in kinds.items():
        group = _Group(track, columns, values[columns], limits, detector, is_coarse=bool(metric))
        changes += group.changes()
        fits |= group.fits()
    changes += [
        c for column in sorted(track.exact) for c in exact_changes(track, column, limits[column])
    ]
    for series in blind & fits.keys():
        fits[series] = replace(fits[series], visible=np.inf, is_too_noisy=True, is_current=True)
    return without_echoes([c for c in changes if c.series not in void], thresholds), fits


def _without_spoiled(track: Track, values: Array) -> tuple[set[Series], set[Series]]:
    """Gives the series whose newest points are all spoiled, and those that have no others. The
    latter keep theirs, to be drawn."""
    blind, void = set[Series](), set[Series]()
    if track.spoiled is None:
        return blind, void
    for column in np.flatnonzero(track.spoiled.any(axis=0)).tolist():
        rows, series = track.rows(column), track.series[column]
        is_spoiled = track.spoiled[rows, column]
        if is_spoiled[-_BLINDING:].all():
            blind.add(series)
        if is_spoiled.all():
            void.add(series)
        else:
            values[column, rows[is_spoiled]] = np.nan
    return blind, void


class _Group:
    """Series that the detector sees together. It works like for like, on its own scale; what is
    shown is in the terms that were measured."""

    def __init__(
        self,
        track: Track,
        columns: list[int],
        values: Array,
        limits: list[Threshold],
        detector: Detector,
        *,
        is_coarse: bool,
    ) -> None:
        self._track, self._columns, self._limits = track, columns, [limits[c] for c in columns]
        signs = np.array([1.0 if track.series[c].better == "lower" else -1.0 for c in columns])
        shares = np.array([limit.share for limit in self._limits])
        self._scales = scales = Scales.of(values, signs, shares, is_coarse=is_coarse)
        self._gain, costs = np.abs(scales.gain), scales.costs(values)
        self._least = np.log1p(shares) * self._gain
        if track.low is track.value:
            priors, trust = np.full(len(costs), noise.PRIOR), np.ones(costs.shape, np.float32)
        else:
            spread = (
                (m[: track.on_line] * track.factors).T[columns] for m in (track.low, track.high)
            )
            priors, trust = scales.doubts(*spread)
        if track.disturbed is not None:  # such a point may be off by as much as others took
            off = track.disturbed.T[columns] * self._gain[:, None]
            trust = np.minimum(trust, (1 / (1 + np.square(off / priors[:, None]))).clip(min=0.01))
        self._rows = [np.flatnonzero(row) for row in ~np.isnan(costs)]
        found = track.hosts
        self._hosts = (
            [] if found is None else [found[r, c] for r, c in zip(self._rows, columns, strict=True)]
        )
        for row, rows, machines in zip(costs, self._rows, self._hosts, strict=False):
            row[rows] -= hosts.offsets(row[rows], machines)
        self._found = detector(costs, self._least, priors, trust)

    def _shown(self, series: list[int], rows: list[int], costs: list[float]) -> list[float]:
        factors = self._track.factors[rows, np.array(self._columns)[series]]
        values = self._scales.values(np.array(series, int), np.array(costs)) / factors
        return [float(f"{value:.12g}") for value in values.tolist()]

    def changes(self) -> Iterator[Change]:
        found = self._found.steps
        series, rows = [s.series for s in found], [self._rows[s.series].item(s.at) for s in found]
        levels = (
            [s.before for s in found],
            [s.after - max(0, s.undone) for s in found],
            *([s.after + z * s.error for s in found] for z in (0, -_Z95, _Z95)),
        )
        shown = zip(*(self._shown(series, rows, costs) for costs in levels), strict=True)
        for step, (before, lowest, after, *bounds) in zip(found, shown, strict=True):
            if abs(after - before) < self._limits[step.series].floor:
                continue
            metric = self._track.series[self._columns[step.series]].case.own_metric
            is_of_a_start = metric and metric.source is Source.COLD_START
            if is_of_a_start and step.size < 0 and step.at <= _COLD_POINTS:
                continue
            row_of = self._rows[step.series].item
            shares = sorted(share for b in bounds if (share := relative(before, b)) is not None)
            is_back = step.size - step.undone <= min(step.size * LEFT, self._least[step.series])
            yield Change(
                self._track,
                self._columns[step.series],
                row_of(step.previous),
                row_of(step.at),
                "regression" if step.size > 0 else "improvement",
                "drift" if step.is_drift else "step",
                before,
                after,
                step.confirmed and not self._has_another_cause(step),
                interval=(shares[0], shares[1]) if len(shares) == 2 else None,
                noise=float(self._found.noise[step.series] / self._gain[step.series]),
                state="recovered" if step.size > 0 and is_back else "open",
                lowest=lowest,
                doubt=(row_of(step.earliest - 1), row_of(step.latest)),
            )

    def _has_another_cause(self, step: Step) -> bool:
        """Whether it may be another machine taking over, other jobs, or the error of a bridge."""
        size = step.size / self._gain[step.series]
        if self._is_a_disturbance(step, size):
            return True
        if self._hosts and hosts.is_handover(self._hosts[step.series], step.at, size):
            return True
        edits = self._track.edits.get(self._columns[step.series])
        return bool(
            edits and abs(size) < edits.errors.get(self._rows[step.series].item(step.at), 0)
        )

    def _is_a_disturbance(self, step: Step, size: float) -> bool:
        if (disturbed := self._track.disturbed) is None:
            return False
        shares = disturbed[self._rows[step.series], self._columns[step.series]].clip(max=0.99)
        lost = -np.log1p(-shares)
        before, after = lost[: step.at][-_BESIDE:], lost[step.at :][:_BESIDE]
        gained = float(np.median(after) - np.median(before)) * np.sign(size)
        return bool(gained * BEYOND_THEIR_SHARE > abs(size))

    def fits(self) -> dict[Series, Fitted]:
        """The level runs through each step's before and after."""
        found, track = self._found, self._track
        corners: list[dict[int, float]] = [{0: first} for first in found.first.tolist()]
        for step in found.steps:
            corners[step.series] |= {step.previous: step.before, step.at: step.after}
        for points, rows, last in zip(corners, self._rows, found.last.tolist(), strict=True):
            points.setdefault(len(rows) - 1, last)
        for index, column in enumerate(self._columns):
            if column in track.edits:  # an edit moves the line that is shown
                corners[index] = _with_edges(
                    corners[index], track.factors[self._rows[index], column]
                )
        places = [
            [rows.item(p) for p in points] for points, rows in zip(corners, self._rows, strict=True)
        ]
        series = [index for index, points in enumerate(corners) for _ in points]
        levels = iter(
            self._shown(series, [*chain(*places)], [c for p in corners for c in p.values()])
        )
        noises, visible = (
            found.noise / self._gain,
            np.expm1(np.minimum(found.visible / self._gain, 10)),
        )
        return {
            track.series[column]: Fitted(
                places[index],
                list(islice(levels, len(places[index]))),
                noises.item(index),
                visible.item(index),
                bool(found.visible[index] > _NEAR_ENOUGH * self._least[index]),
                len(self._rows[index]),
                places[index][-1] >= track.on_line - _RECENT,
            )
            for index, column in enumerate(self._columns)
        }


def _with_edges(corners: dict[int, float], factors: Array) -> dict[int, float]:
    """Adds corners on both sides of each change in `factors`."""
    edges = np.flatnonzero(np.diff(factors))
    points = np.unique(np.concatenate([list(corners), edges, edges + 1]))
    level = np.interp(points, list(corners), list(corners.values()))
    return dict(zip(points.tolist(), level.tolist(), strict=True))
