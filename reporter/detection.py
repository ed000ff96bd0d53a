"""From a track's numbers to its changes."""

import numpy as np

from . import steps
from .changes import Change
from .history import Track

SMALLEST = 0.03


def detect(track: Track) -> list[Change]:
    changes = []
    for column, series in enumerate(track.series):
        rows = track.rows(column)
        values = track.value[rows, column]
        costs = np.log(np.abs(values) + 1e-300) * (1 if series.better == "lower" else -1)
        edges = [0, *steps.find(costs, SMALLEST), len(rows)]
        for start, at, end in zip(edges, edges[1:], edges[2:], strict=False):
            worse = np.median(costs[at:end]) > np.median(costs[start:at])
            change = Change(
                track,
                column,
                int(rows[at - 1]),
                int(rows[at]),
                "regression" if worse else "improvement",
                "step",
                float(np.median(values[start:at])),
                float(np.median(values[at:end])),
                confirmed=end - at >= 3,
            )
            if np.median(costs[edges[-2] :]) < np.median(costs[start:at]) + SMALLEST and worse:
                change.state = "recovered"
            changes.append(change)
    return changes
