"""From a track's numbers to its changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..detection import hosts, steps
from ..detection.scales import Scales
from ..history.readings import Series
from ..history.track import Track
from ..quantities import relative
from .changes import Change, What

# Peak memory moves in allocator-sized lumps, so it needs more to be flagged.
_MEMORY_SHARE, _MEMORY_BYTES = 0.10, 8e6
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
    track: Track, smallest: Callable[[str], float]
) -> tuple[list[Change], dict[Series, Fitted]]:
    """`smallest` gives the least change worth a flag for a series' name."""
    line = slice(track.on_line)
    values, memory = (track.value[line] * track.factors).T.copy(), track.memory[line].T.copy()
    for column, remarks in track.remarks.items():  # a wrong output's time says nothing
        wrong = [r for r, case in remarks.items() if case.is_wrong]
        values[column, [row for row in wrong if row < track.on_line]] = np.nan
    least = np.array([smallest(series.name) for series in track.series])
    signs = np.array([1.0 if series.better == "lower" else -1.0 for series in track.series])
    fits: dict[Series, Fitted] = {}
    usable = np.flatnonzero(~np.isnan(values).all(axis=1))
    changes = list(_changes(track, usable, values, signs, least, "step", fits))

    highest, lowest = (pick.reduce(memory, axis=1, initial=np.nan) for pick in (np.fmax, np.fmin))
    moving = np.flatnonzero(highest - lowest > np.maximum(_MEMORY_BYTES, _MEMORY_SHARE * lowest))
    least = np.maximum(least, _MEMORY_SHARE)
    for change in _changes(track, moving, memory, np.abs(signs), least, "memory", {}):
        if abs((change.after or 0) - (change.before or 0)) >= _MEMORY_BYTES:
            changes.append(change)
    return changes, fits


def _changes(
    track: Track,
    columns: Array,
    values: Array,
    signs: Array,
    least: Array,
    what: What,
    fits: dict[Series, Fitted],
) -> Iterator[Change]:
    if not len(columns):
        return
    scales = Scales.of(values[columns], signs[columns], least[columns])
    costs = scales.costs(values[columns])
    low, high = ((m[: track.on_line] * track.factors).T[columns] for m in (track.low, track.high))
    priors, trust = scales.doubts(low, high if what == "step" else low)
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
        threshold = np.log1p(least[column]) * gain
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
                "drift" if step.is_drift and what == "step" else what,
                before,
                after,
                step.confirmed,
                interval=(shares[0], shares[1]) if len(shares) == 2 else None,
                noise=shape.noise / gain,
                state="recovered" if step.size > 0 and is_back else "open",
                doubt=(int(rows[step.earliest - 1]), int(rows[step.latest])),
            )
