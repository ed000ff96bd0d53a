"""The detector: from a machine's series to their steps. Each stage is a pure function."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np

from ..arrays import Array
from . import beside_drifts, confirming, drift, placing, plain, search, sizing, undoing
from .candidates import Candidates, Kind
from .found import Detection, Step
from .packing import Packing
from .search import Fit
from .shared import sharpening


def detect(costs: Array, least: Array, priors: Array, trust: Array) -> Detection:
    """`costs` are series by commits, with NaN for gaps, and `trust` weighs each from 0 to 1. Per
    series, `least` is the smallest step that counts, and `priors` the noise to start from."""

    def one_pass(values: Array, series: list[int] | slice) -> Detection:
        return _one_pass(values[series], least[series], priors[series], trust[series])

    return beside_drifts.completed(one_pass(costs, slice(None)), costs, one_pass)


def _one_pass(costs: Array, least: Array, priors: Array, trust: Array) -> Detection:
    packing = Packing(~np.isnan(costs))
    values = packing.pack(costs)
    found, raw = search.levels(values, packing.pack(trust) * packing.valid, packing, priors)
    found = plain.added(found, raw, least)
    found, fit = sharpening.sharpened(found, raw, priors)
    found, drifts = drift.merged(found, raw, least)
    found = confirming.with_tips(found, fit, priors)
    undone = undoing.by_levels(found)
    found, confirmed = confirming.worth_telling(found, fit, least, priors)
    steps = _described(found, values, fit, least, confirmed, undone)
    steps += [
        Step(
            *(d.series, d.previous, d.at, d.before, d.after, d.error, True, d.previous + 1, d.at),
            undone=float(undone[d.series, d.at]),
            is_drift=True,
        )
        for d in drifts
    ]
    first, last = sizing.ends(found.cuts, values)
    steps = [
        step
        for series, own in groupby(sorted(steps), attrgetter("series"))
        for step in _as_charted(
            [*own], values[series, : packing.lengths[series]], last[series], least[series]
        )
    ]
    return Detection(sorted(steps), first, last, fit.noise.scale, confirming.smallest_visible(fit))


def _as_charted(steps: list[Step], values: Array, last: float, least: float) -> Iterator[Step]:
    """One series' steps. A regression is undone if the points were back, whatever the levels say.
    If they have risen since, with no step to show for it, that rise is one."""
    lows, rises = None, [step.at for step in steps if step.size > 0 and step.confirmed]
    for step in steps:
        # Noise would too soon undo a smaller step than a plain one.
        if step.size < plain.SMALLEST or step.undone >= step.size:
            yield step
            continue
        lows = undoing.floors(values) if lows is None else lows
        if not len(back := undoing.returns(lows, step.at, step.before, step.size, least)):
            yield step
            continue
        start, is_high = int(back[-1]), last - step.before > max(least, step.size / 2)
        if is_high and max(rises, default=0) <= start:
            if not (rise := undoing.rise_after(values, start)):
                yield step  # it still holds, and noise made the dip
                continue
            rises.append(at := rise.at)
            yield Step(step.series, at - 1, *rise, step.confirmed, at, at, 0)
        yield step._replace(undone=step.size)


def _described(
    found: Candidates, values: Array, fit: Fit, least: Array, confirmed: Array, undone: Array
) -> list[Step]:
    cuts = found.cuts
    is_confirmed = cuts.pick(confirmed)
    limit = least[cuts.series] * np.where(is_confirmed, confirming.STILL_COUNTS, 1)
    before, after, error = sizing.measured(found, values, fit, limit)
    is_shown = (found.kinds != Kind.RAMP) & ((after - before) * np.sign(found.sizes) >= limit)
    columns = (
        *(cuts.series, cuts.at - 1, cuts.at, before, after, error, is_confirmed),
        *placing.ranges(found, fit),
        cuts.pick(undone),
    )
    return list(map(Step, *(column[is_shown].tolist() for column in columns)))
