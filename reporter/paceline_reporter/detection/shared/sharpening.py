"""Finds the steps that shared noise hides. It adds to what the raw points clearly show, and places
that more exactly, but takes none of it away."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array
from .. import noise, placing, search, streaks
from ..candidates import Candidates, Kind
from ..cuts import Cuts
from ..noise import Noise
from ..packing import Packing, running_sums
from ..search import Fit, Means
from . import events
from .factors import MIN_COMMITS, Factors, learn

# Each finds at most one new step per series and window, and weighs the earlier ones again.
_ROUNDS = 2
# Commits on each side of a shift. With more, wander outweighs what they average away.
_WINDOW = 60
# Commits within which two signs of a step may be one: in any series, and in the same series.
_SAME_EVENT, _SAME_STEP = 4, 30
# The shares of the series that a group may hold, when looking for a sign of one.
_SHARES = (0.05, 0.25)
# Log-odds: of a sign worth a look, and those that a lone series, the factors and a commit with
# steps start from.
_WORTH_A_LOOK, _LONE_START, _FACTOR_START, _TAKEN_START = 1.5, -5.0, -3.0, 2.0
# Runners come in spells, and their mix wanders by this share of their variance.
_MAX_MEMORY, _FACTOR_WANDER = 0.6, 0.03
# A point that the others predict unusually well counts at most this much more.
_MOST_WEIGHT = 1.5
# The share of its cleaned noise that is a series' own is at least this.
_LEAST_OWN = 0.02
# The squared z-score from which the raw points show a step. Where most of the noise is shared, a
# weaker one is weighed like any other.
_SHOWN = 30.0
# A longer level is judged by its z-score alone.
_LONGEST_STREAK = 30
# How much more a shift is doubted before the noise could have been learned, as a variance.
_TOO_EARLY = 4
# Shifts weighed at a time, which bounds the memory.
_BATCH = 30_000


@dataclass(frozen=True)
class _Cleaned:
    """Packed values, less what the other series predict for each."""

    values: Array
    weights: Array
    # Factors by commits.
    scores: Array
    # Per series, the share of the noise left that is its own, not the error of that prediction.
    own: Array


def sharpened(found: Candidates, raw: Fit, priors: Array) -> tuple[Candidates, Fit]:
    """Also gives the fit of the values less their shared noise."""
    packing, level = raw.packing, found.cuts.levels(raw.smooth)
    if packing.present.shape[1] <= MIN_COMMITS:
        return found, raw
    if (factors := learn(packing.unpack(raw.values - level), packing.present)) is None:
        return found, raw
    plain, cleaned = found.only(found.kinds == Kind.PLAIN), _cleaned(level, raw, factors)
    # What one series shows by itself now is only a proposal: it may be the echo of a group's step.
    proposed, fit = search.levels(cleaned.values, cleaned.weights, packing, priors)
    is_shared = np.square(factors.loadings).sum(axis=1) > factors.own
    is_weak = (found.kinds == Kind.RAW) & (search.strength(found.cuts, raw) < _SHOWN)
    is_weak &= is_shared[found.cuts.series]
    found = replace(found, kinds=np.where(is_weak, Kind.FAINT, found.kinds))
    proposed = Candidates.of(proposed.cuts, proposed.sizes, Kind.FAINT)
    found = found.joined(proposed.only(~proposed.is_echoed_in(found, placing.REACH)))
    cleaned = _cleaned(found.cuts.levels(fit.smooth), raw, factors)
    jumps = noise.from_jumps(cleaned.values, packing, priors)
    scale, most = jumps.whole, noise.most_memory(cleaned.values, packing, jumps)
    for number in range(_ROUNDS + 1):
        smooth = noise.despiked(cleaned.values, scale)
        left = noise.about_levels(smooth, found.cuts, priors, most)
        # At first, what looks like memory is the steps that are still to be found.
        left = left if number else Noise(left.scale, np.ones(len(scale)))
        means = Means(smooth, cleaned.weights)
        fit = Fit(packing, cleaned.values, smooth, cleaned.weights, left, means, jumps.typical)
        found = placing.moved(found, fit)
        if number < _ROUNDS:
            found = _weighed(found, fit, cleaned, factors.loadings)
            cleaned = _cleaned(_levels(found, smooth), raw, factors)
    found = plain.joined(found.only(~found.is_echoed_in(plain)))
    cuts = found.cuts
    is_long = np.minimum(cuts.at - cuts.start, cuts.end - cuts.at) > _LONGEST_STREAK
    is_proven = cuts.spread((found.kinds != Kind.FAINT) | cuts.has_company() | is_long)
    return found.at(streaks.dropped(cuts, fit.values, is_proven)), fit


def _cleaned(level: Array, raw: Fit, factors: Factors) -> _Cleaned:
    packing, values = raw.packing, raw.values
    scores, predicted, variance = factors.explain(packing.unpack(values - level), packing.present)
    usual = np.einsum("st,st->s", variance, packing.present) / packing.lengths
    weights = raw.weights * np.minimum(usual[:, None] / packing.pack(variance), _MOST_WEIGHT)
    own = (factors.own / usual).clip(_LEAST_OWN, 1)
    return _Cleaned(values - packing.pack(predicted), weights, scores, own)


def _levels(steps: Candidates, smooth: Array) -> Array:
    """From the steps' sizes. Cleaning alone would take many rounds to get there, since it takes
    part of a group's step for shared noise."""
    packing, stairs = steps.cuts.packing, np.cumsum(steps.cuts.spread(steps.sizes), axis=1)
    offset = np.einsum("st,st->s", smooth - stairs, packing.valid) / packing.lengths
    return np.asarray(stairs + offset[:, None])


def _weighed(found: Candidates, fit: Fit, cleaned: _Cleaned, loadings: Array) -> Candidates:
    """Matrices are series by commits here, since that is where the series meet."""
    packing, cells = fit.packing, (found.cuts.series, found.cuts.commit)
    marks, sizes, kinds = (np.zeros(packing.present.shape, of) for of in (bool, float, np.int8))
    marks[cells], sizes[cells], kinds[cells] = True, found.sizes, found.kinds
    is_raw = kinds != Kind.FAINT
    own, variance = cleaned.own[:, None], fit.noise.variance[:, None]
    shift, share = _shifts(packing.unpack(fit.smooth), packing.unpack(fit.weights), marks)
    doubt = share * variance * own + noise.wander(variance * own)
    doubt[:, : MIN_COMMITS + 1] *= _TOO_EARLY
    # Until it is known what noise a series shares, its agreeing with others proves nothing.
    doubt[packing.lengths <= MIN_COMMITS] = 1
    is_broad = 2 * marks.sum(axis=0) > packing.present.sum(axis=0)
    drift, drift_doubt = _factor_shifts(cleaned.scores, packing.present.sum(axis=0) > 0, is_broad)

    signs = events.evidence(shift.astype(np.float32), (doubt / own).astype(np.float32))
    promise = _promise(signs * ~marks, (drift**2 / drift_doubt).sum(axis=0) / 2)
    chosen = np.flatnonzero(
        (_is_peak(promise + _TAKEN_START * marks.any(axis=0)) & (promise > _WORTH_A_LOOK))
        | (marks & ~is_raw).any(axis=0)
        | is_broad
    )
    stepped = marks.copy()
    for part in (
        np.array_split(chosen, 1 + len(chosen) * len(marks) // _BATCH) if len(chosen) else ()
    ):
        # Events weigh the shared noise themselves, so they get the shifts with it put back.
        raw = own * shift[:, part] + (1 - own) * sizes[:, part] + loadings @ drift[:, part]
        shifts = events.Shifts(
            np.ascontiguousarray(raw.T, np.float32),
            np.ascontiguousarray(doubt[:, part].T, np.float32),
            drift_doubt[:, part].T,
            is_raw[:, part].T.copy(),
        )
        named, measured = events.resolve(shifts, loadings, marks[:, part].T)
        stepped[:, part] = named.T
        sizes[:, part] = np.where(doubt[:, part] < 1, measured.T, sizes[:, part])
    _drop_echoes(stepped, stepped & ~marks, promise)
    return _packed(stepped, sizes, kinds, packing)


def _shifts(values: Array, weights: Array, marks: Array) -> tuple[Array, Array]:
    """Across every commit, up to the nearest other marks: the shift, and its variance in a
    point's."""
    count, width = values.shape
    commit, first = np.arange(width), np.arange(count)[:, None] * (width + 1)
    start, end = np.zeros((count, width), int), np.full((count, width), width)
    np.maximum.accumulate((marks * commit)[:, :-1], axis=1, out=start[:, 1:])
    np.minimum.accumulate(np.where(marks, commit, width)[:, :0:-1], axis=1, out=end[:, -2::-1])
    start, end = (
        first + np.maximum(start, commit - _WINDOW),
        first + np.minimum(end, commit + _WINDOW),
    )
    weight, total = running_sums(weights), running_sums(weights * values)
    before = 1 / np.maximum(weight[:, :-1] - weight.take(start), 1e-6)
    after = 1 / np.maximum(weight.take(end) - weight[:, :-1], 1e-6)
    shift = (total.take(end) - total[:, :-1]) * after - (total[:, :-1] - total.take(start)) * before
    return shift, before + after


def _factor_shifts(scores: Array, is_measured: Array, is_broad: Array) -> tuple[Array, Array]:
    """Each factor's shift, and its variance. No mean reaches across a step in most series."""
    weights, marks = (np.broadcast_to(row, scores.shape) for row in (is_measured * 1.0, is_broad))
    shift, share = _shifts(scores, weights, marks)
    centred = scores - scores.mean(axis=1, keepdims=True)
    memory = (centred[:, 1:] * centred[:, :-1]).sum(axis=1) / (
        np.square(centred).sum(axis=1) + 1e-9
    )
    memory = memory.clip(0, _MAX_MEMORY)[:, None]
    return shift, (share + _FACTOR_WANDER) * (1 + memory) / (1 - memory)


def _promise(signs: Array, of_factors: Array) -> Array:
    """Per commit, roughly the log-odds that something happened there."""
    odds = np.expm1(np.minimum(signs, 30))
    groups = [np.log1p(share * odds).sum(axis=0) for share in _SHARES]
    return np.asarray(
        np.max([*groups, signs.max(axis=0) + _LONE_START, of_factors + _FACTOR_START], axis=0)
    )


def _is_peak(score: Array) -> Array:
    padded = np.pad(score, _SAME_EVENT, constant_values=-np.inf)
    return np.asarray(score >= sliding_window_view(padded, 2 * _SAME_EVENT + 1).max(axis=1))


def _drop_echoes(stepped: Array, is_new: Array, promise: Array) -> None:
    """Of a series' new steps near each other, the most promising may explain the rest."""
    series, commit = np.nonzero(is_new)
    near = (commit[:, None] + np.arange(-_SAME_STEP, _SAME_STEP + 1)).clip(0, len(promise) - 1)
    is_echo = (is_new[series[:, None], near] & (promise[near] > promise[commit, None])).any(axis=1)
    stepped[series[is_echo], commit[is_echo]] = False


def _packed(stepped: Array, sizes: Array, kinds: Array, packing: Packing) -> Candidates:
    """A step in a gap shows at the next point."""
    series, commit = np.nonzero(stepped)
    at = packing.points(series, commit)
    kept = np.flatnonzero((at > 0) & (at < packing.lengths[series]))
    # Of several in one gap the last is kept, which is the one that was there before.
    kept = kept[np.diff(series[kept] * stepped.shape[1] + at[kept], append=-1) != 0]
    cells = series[kept], commit[kept]
    return Candidates(Cuts(series[kept], at[kept], packing), sizes[cells], kinds[cells])
