"""From a track's numbers to its changes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from paceline_collectors.results.format import OwnMetric
from paceline_collectors.thresholds import Threshold

from ..arrays import Array
from ..detection import hosts, steps
from ..detection.scales import Scales
from ..history.readings import Series
from ..history.track import Track
from ..quantities import relative
from .changes import Change
from .metrics import exact_changes, without_echoes

# A drift is flagged from this many times the smallest step: real series wander by one.
_DRIFT_FACTOR = 2.5
# Standard errors on each side of a 95% interval.
_Z95 = 1.96


@dataclass
class Fitted:
    """A series' level at each of `rows`, in its own unit, and its noise as a share of that."""

    rows: Array
    level: Array
    noise: float


def detect(
    track: Track, thresholds: Mapping[Series, Threshold]
) -> tuple[list[Change], dict[Series, Fitted]]:
    values = (track.value[: track.on_line] * track.factors).T.copy()
    for column, remarks in track.remarks.items():  # a wrong output's time says nothing
        values[
            column, [r for r, case in remarks.items() if case.is_wrong and r < track.on_line]
        ] = np.nan
    limits = [thresholds[series] for series in track.series]
    highest, lowest = (pick.reduce(values, axis=1, initial=np.nan) for pick in (np.fmax, np.fmin))
    # Each of Paceline's own metrics is fitted apart, since it has noise of its own kind.
    kinds = defaultdict(list)
    for column, series in enumerate(track.series):
        metric = series.case.metric if series.case.metric in tuple(OwnMetric) else ""
        has_moved = not metric or limits[column].reach(lowest[column], highest[column]) >= 1
        if has_moved and not np.isnan(lowest[column]) and column not in track.exact:
            kinds[metric].append(column)
    fits: dict[Series, Fitted] = {}
    changes = [
        change
        for metric, columns in kinds.items()
        for change in _changes(
            track, np.array(columns), values, limits, fits, is_coarse=bool(metric)
        )
    ]
    changes += [
        c for column in sorted(track.exact) for c in exact_changes(track, column, limits[column])
    ]
    return without_echoes(changes, thresholds), fits


def _changes(
    track: Track,
    columns: Array,
    values: Array,
    limits: list[Threshold],
    fits: dict[Series, Fitted],
    *,
    is_coarse: bool,
) -> Iterator[Change]:
    signs = np.array(
        [1.0 if track.series[column].better == "lower" else -1.0 for column in columns]
    )
    least = np.array([limits[column].share for column in columns])
    scales = Scales.of(values[columns], signs, least, is_coarse=is_coarse)
    costs = scales.costs(values[columns])
    low, high = ((m[: track.on_line] * track.factors).T[columns] for m in (track.low, track.high))
    priors, trust = scales.doubts(low, high)
    machines = track.hosts()[: track.on_line].T[columns] if track.has_hosts else None
    for row, own in zip(costs, machines if machines is not None else (), strict=False):
        present = ~np.isnan(row)
        row[present] -= hosts.offsets(row[present], own[present])
    for index, shape in enumerate(steps.shapes(costs, priors, trust)):
        column, gain = int(columns[index]), abs(float(scales.gain[index]))
        rows = np.flatnonzero(~np.isnan(costs[index]))
        # The detector works like for like; what is shown is in the terms that were measured.
        factors = track.factors[rows, column]
        level = scales.values(index, shape.level) / factors
        fits[track.series[column]] = Fitted(rows, level, shape.noise / gain)
        errors = track.edits[column].errors if column in track.edits else {}
        threshold = np.log1p(least[index]) * gain
        for number, step in enumerate(shape.steps):
            if abs(step.size) < threshold * (_DRIFT_FACTOR if step.is_drift else 1):
                continue
            if machines is not None and hosts.is_handover(
                machines[index, rows], step.at, step.size / gain
            ):
                step.confirmed = False
            if abs(step.size / gain) < errors.get(int(rows[step.at]), 0):
                step.confirmed = False
            margin = _Z95 * step.error
            ends = np.array([step.before, step.after, step.after - margin, step.after + margin])
            before, after, *bounds = (
                float(f"{v:.12g}") for v in scales.values(index, ends) / factors[step.at]
            )
            if abs(after - before) < limits[column].floor:
                continue
            shares = sorted(share for b in bounds if (share := relative(before, b)) is not None)
            # Back to within a third of the step, and to less than is worth a flag.
            recovered = step.before + min(step.size / 3, threshold)
            is_back = any(later.after <= recovered for later in shape.steps[number + 1 :])
            yield Change(
                track,
                column,
                int(rows[step.previous]),
                int(rows[step.at]),
                "regression" if step.size > 0 else "improvement",
                "drift" if step.is_drift else "step",
                before,
                after,
                step.confirmed,
                interval=(shares[0], shares[1]) if len(shares) == 2 else None,
                noise=shape.noise / gain,
                state="recovered" if step.size > 0 and is_back else "open",
                doubt=(int(rows[step.earliest - 1]), int(rows[step.latest])),
            )
