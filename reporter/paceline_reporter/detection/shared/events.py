"""Which series did a commit change? Matrices are commits by series.

Three things can explain a series' shift at a commit: shared noise, a step that a group of series
took together by similar amounts, and a step of its own. They are weighed by marginal likelihood.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .factors import outer

# The size that a step typically has, and how much a group's sizes differ, as a share of it.
_TYPICAL, _SPREAD, _LEAST_SIZE = 0.1, 0.3, 0.03
# Log-odds against a step in one series at one commit, and against a group's.
ALONE_COST, _GROUP_COST = 10.0, 10.0
# Log-odds that a series needs to be named as part of a group.
_MEMBER_ODDS = 0.5
# The squared z-score of a group's common size. Without it, a group can stand in for shared noise.
_GROUP_PROOF = 10.0
# A step in most series is much like a spell of slow runners, and is doubted by this share of that.
_LIKE_RUNNERS = 0.9
# The z-score from which a series starts in a group.
_SUSPECT = 1.5
# The search settles in fewer moves; this only ends a cycle.
_MAX_MOVES = 12
# Series move at once if they gain nearly as much as the one that gains most.
_NEARLY = 0.7
# Among more series than this each sways the others less, so more of them can move at once.
_CROWD = 100
_NONE, _GROUP, _ALONE = range(3)


@dataclass(frozen=True)
class Shifts:
    """Of the mean, across each commit."""

    shift: Array
    # Of a series' own noise in its shift; 1 or more where it lacks a side.
    variance: Array
    # Commits by factors: the variance of each factor's shift.
    doubt: Array
    # Steps that the raw points show, which are not in question.
    is_raw: Array

    def rows(self, chosen: Array) -> "Shifts":
        return Shifts(*(getattr(self, field.name)[chosen] for field in fields(self)))


class _Assessment(NamedTuple):
    # Per commit: the log posterior of the whole explanation, and the group's size.
    score: Array
    common: Array
    # Per state, commit and series: the log posterior, the other series staying as they are.
    odds: Array
    # A series' shift less what the others predict for it, and the variance of that.
    own: Array
    variance: Array


def evidence(shift: Array, variance: Array) -> Array:
    """The log Bayes factor for a step of about the typical size, or of the size seen if larger."""
    square = shift * shift
    prior = np.maximum(_TYPICAL**2, square)
    return np.asarray(
        (square * prior / (variance * (prior + variance)) - np.log1p(prior / variance)) / 2
    )


def resolve(shifts: Shifts, loadings: Array, stepped: Array) -> tuple[Array, Array]:
    """Which series stepped, and by how much. `stepped` is the explanation so far.

    One series at a time cannot reach a group, so the search starts from several, all at once.
    """
    count, seen = len(stepped), shifts.variance < 1
    loadings, alone = loadings.astype(np.float32), (shifts.is_raw & seen) * np.int8(_ALONE)
    products = outer(loadings)
    first = _assess(shifts, loadings, products, alone, np.full(count, _TYPICAL))
    z = first.own / np.sqrt(first.variance)
    groups = np.concatenate([~seen, seen, stepped, z > _SUSPECT, z < -_SUSPECT])
    commit = np.arange(len(groups)) % count
    state = np.where(groups & seen[commit], _GROUP, alone[commit])
    is_new = (np.arange(len(state)) < count) | (state == _GROUP).any(axis=1)
    state, commit, size = state[is_new], commit[is_new], np.full(is_new.sum(), _TYPICAL)
    best, named, sizes = np.full(count, -np.inf), np.zeros_like(stepped), first.own.copy()
    nearly = _NEARLY * min(1, _CROWD / len(loadings))
    for _ in range(_MAX_MOVES):
        found = _assess(shifts.rows(commit), loadings, products, state, size)
        np.maximum.at(best, commit, found.score)
        top = (found.score == best[commit]) & np.isfinite(found.score)
        is_likely = found.odds[_GROUP:, top].max(axis=0) > found.odds[_NONE, top] + _MEMBER_ODDS
        named[commit[top]] = (state[top] != _NONE) & is_likely
        sizes[commit[top]] = _sizes(found, state, top)

        none, group, alone = found.odds
        highest = np.maximum(np.maximum(none, group), alone)
        gain = highest - np.where(state == _NONE, none, np.where(state == _GROUP, group, alone))
        likeliest = (none < highest) * (_GROUP + (group < highest).view(np.int8))
        most = gain.max(axis=1, keepdims=True)
        seen_size = np.where(
            (state == _GROUP).any(axis=1), np.maximum(_LEAST_SIZE, np.abs(found.common)), size
        )
        is_open = (most[:, 0] > 1e-3) | (np.abs(seen_size / size - 1) > _SPREAD)
        state = np.where(gain >= nearly * most, likeliest, state)[is_open]
        commit, size = commit[is_open], seen_size[is_open]
        if not len(commit):
            break
    return named | shifts.is_raw, sizes


def _sizes(found: _Assessment, state: Array, rows: Array) -> Array:
    """A noisy member's size leans on its group's."""
    common, own = found.common[rows, None], found.own[rows]
    trust = (_SPREAD * common) ** 2 / ((_SPREAD * common) ** 2 + found.variance[rows])
    return np.where(state[rows] == _GROUP, common + trust * (own - common), own)


def _group_cost(members: Array, series: Array) -> Array:
    """Small groups are likelier than large ones, except for the group of all."""
    series = np.maximum(series, 1)
    factorials = np.cumsum(np.log(np.arange(series.max() + 1).clip(min=1)))
    some = members.clip(1, series)
    ways = factorials[series] - factorials[some] - factorials[series - some] + np.log(some / series)
    return np.where(members > 0, _GROUP_COST + ways, 0)


def _assess(
    shifts: Shifts, loadings: Array, products: Array, state: Array, size: Array
) -> _Assessment:
    """A linear model per commit, whose unknowns are the factors' shifts and the group's size."""
    shift, seen, count = shifts.shift, shifts.variance < 1, loadings.shape[1]
    member, size = (state == _GROUP).astype(np.float32), size.astype(np.float32)
    wide, scatter = np.maximum(_TYPICAL**2, shift * shift), (_SPREAD * size[:, None]) ** 2
    total = shifts.variance + member * scatter + (state == _ALONE) * wide
    weight = seen / total
    in_group = weight * member
    prior = np.column_stack([shifts.doubt, np.maximum(_TYPICAL, size) ** 2])
    precision = np.eye(count + 1) / prior[:, None, :]
    precision[:, :-1, :-1] += (weight @ products).reshape(-1, count, count)
    precision[:, -1, :-1] = precision[:, :-1, -1] = in_group @ loadings
    precision[:, -1, -1] += in_group.sum(axis=1)
    covariance = np.linalg.inv(precision)
    pull = np.column_stack([(weight * shift) @ loadings, (in_group * shift).sum(axis=1)])
    unknowns = np.einsum("cij,cj->ci", covariance, pull)

    series, members = seen.sum(axis=1), member.sum(axis=1).astype(int)
    fewer, cost, more = _group_cost(members + np.arange(-1, 2)[:, None], series)
    misfit = (weight * shift * shift + np.log(total) * seen).sum(axis=1) - (pull * unknowns).sum(
        axis=1
    )
    score = -(misfit + np.linalg.slogdet(precision)[1] + np.log(prior).sum(axis=1)) / 2
    score -= cost + ALONE_COST * (state == _ALONE).sum(axis=1)
    fleet = (
        _LIKE_RUNNERS * (shifts.doubt @ np.square(loadings).mean(axis=0)) * (2 * members > series)
    )
    common = unknowns[:, -1]
    score[(members > 0) & (common**2 < _GROUP_PROOF * (covariance[:, -1, -1] + fleet))] = -np.inf

    unknowns, covariance, common, leaving, joining = (
        each.astype(np.float32)
        for each in (unknowns, covariance, common, cost - fewer, more - cost)
    )
    # Take each series out of the estimate again (Sherman-Morrison).
    factors = covariance[:, :-1, :-1].reshape(len(state), -1) @ products.T
    mixed, group = covariance[:, -1, :-1] @ loadings.T, covariance[:, -1, -1:]
    on_factors, on_group = factors + member * mixed, mixed + member * group
    remaining = np.maximum(total - on_factors - member * on_group, 1e-6 * total)
    own = shift - unknowns[:, :-1] @ loadings.T
    excess = (own - member * common[:, None]) / remaining
    own += excess * on_factors
    variance = shifts.variance + factors + on_factors**2 / remaining
    joined = shifts.variance + scatter + factors + 2 * mixed + group
    joined += (on_factors + on_group) ** 2 / remaining
    odds = np.empty((3, *state.shape), np.float32)
    odds[_NONE] = _log_density(own, variance)
    odds[_GROUP] = _log_density(own - common[:, None] + excess * on_group, joined)
    odds[_GROUP] -= joining[:, None] + member * (leaving - joining)[:, None]
    odds[_ALONE] = _log_density(own, variance + wide) - ALONE_COST
    odds[_NONE, shifts.is_raw & seen] = odds[_GROUP:, ~seen] = -np.inf
    return _Assessment(score, common, odds, own, variance)


def _log_density(value: Array, variance: Array) -> Array:
    return np.asarray((value * value / variance + np.log(variance)) / -2)
