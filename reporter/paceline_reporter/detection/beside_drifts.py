"""A drift passes for noise, which hides the steps beside it. So its series goes again, without."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from .cuts import SHORTEST
from .found import Detection, Step


def completed(
    found: Detection, costs: Array, detect: Callable[[Array, list[int]], Detection]
) -> Detection:
    """`detect` takes other costs, and the series among them to look at."""
    drifts = [step for step in found.steps if step.is_drift]
    if not drifts:
        return found
    series, ramps = sorted({each.series for each in drifts}), np.zeros(costs.shape)
    for each in drifts:
        points = np.cumsum(~np.isnan(costs[each.series])) - 1
        ramps[each.series] += np.interp(points, (each.previous, each.at), (0, each.size))
    again = detect(costs - ramps, series)
    found.noise[series], found.visible[series] = again.noise, again.visible
    steps = {(step.series, step.at): step for step in found.steps}
    for step in [each for each in again.steps if not each.is_drift]:
        own, row = step.series, series[step.series]
        near = [s for s in found.steps if s.series == row and _overlap(s, step)]
        for known in [each for each in near if not each.is_drift]:
            steps[row, known.at] = known._replace(error=min(known.error, step.error))
        if not near:
            lift = sum(each.size for each in drifts if each.series == row and each.at < step.at)
            before, after = step.before + lift, step.after + lift
            steps[row, step.at] = step._replace(series=row, before=before, after=after)
            found.last[row] = again.last[own] + ramps[row, -1]
    return found._replace(steps=sorted(steps.values()))


def _overlap(one: Step, other: Step) -> bool:
    return one.previous - SHORTEST < other.at and other.previous - SHORTEST < one.at
