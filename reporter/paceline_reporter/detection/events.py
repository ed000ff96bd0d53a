"""Which series did one commit change?

Given each series' shift at that commit, three things can explain it: shared noise, a step that a
group of series took together, by similar amounts, and a step of one series alone. This weighs
them by their marginal likelihood.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array

# The size that a step typically has, and how much a group's sizes differ, as a share of it.
TYPICAL, _SPREAD = 0.1, 0.3
# Log-odds against a step in one series at one commit, and against a group's.
ALONE_COST, _GROUP_COST = 9.0, 7.0
# Log-odds that a series needs to be named as part of a group.
_MEMBER_ODDS = 0.5
_NONE, _GROUP, _ALONE = 0, 1, 2
# The search settles in far fewer; this only ends a cycle.
_MAX_MOVES = 60


@dataclass
class Event:
    """Per series: whether it stepped, alone or in the group, and by how much."""

    stepped: Array
    size: Array


def evidence(shift: Array, variance: Array) -> Array:
    """The log Bayes factor for a step of about the typical size, or of the size seen if larger."""
    prior = np.maximum(TYPICAL**2, shift * shift)
    return np.asarray(
        0.5 * (shift * shift * prior / (variance * (prior + variance)) - np.log1p(prior / variance))
    )


def together(evidences: Array) -> Array:
    """Roughly the log Bayes factor for a step in some of the series, from each one's evidence."""
    factors = np.exp(evidences.clip(max=30))
    groups = [np.log1p(share * (factors - 1)).sum(axis=0) for share in (0.05, 0.25)]
    return np.asarray(np.maximum(*groups) + (evidences - 30).clip(min=0).sum(axis=0))


def _group_cost(members: int, series: int) -> float:
    """Small groups are likelier than large ones, except for the group of all."""
    if not members:
        return 0.0
    ways = math.lgamma(series + 1) - math.lgamma(members + 1) - math.lgamma(series - members + 1)
    return _GROUP_COST + (ways + math.log(members) - math.log(series) if members < series else 0)


class _Search:
    def __init__(self, shift: Array, variance: Array, loadings: Array) -> None:
        self.shift, self.variance, self.loadings = shift, variance, loadings
        self.wide = np.maximum(TYPICAL**2, shift * shift)

    def assess(self, state: Array, size: float) -> tuple[float, Array, Array, Array]:
        """The log posterior of `state`; and for each series in each state, given the others: its
        log likelihood, and the residual and variance behind that."""
        common = max(TYPICAL, size)
        extra = np.stack([0 * self.wide, 0 * self.wide + (_SPREAD * size) ** 2, self.wide])
        design = np.column_stack([self.loadings, common * (state == _GROUP)])
        total = self.variance + extra[state, np.arange(len(state))]
        precision = np.eye(design.shape[1]) + (design.T / total) @ design
        spread = np.linalg.inv(precision)
        pull = design.T @ (self.shift / total)
        self.latent = latent = spread @ pull
        fit = (self.shift**2 / total + np.log(total)).sum() - pull @ latent
        score = -0.5 * (fit + np.linalg.slogdet(precision)[1])
        score -= _group_cost(int((state == _GROUP).sum()), len(state))
        score -= ALONE_COST * (state == _ALONE).sum()

        # Take each series out of the latent estimate again (Sherman-Morrison).
        leaning = design @ spread
        remaining = (total - (leaning * design).sum(axis=1)).clip(min=1e-12)
        without = latent - leaning * ((self.shift - design @ latent) / remaining)[:, None]
        options = np.stack([design] * 3)
        options[:, :, -1] = np.array([0, common, 0])[:, None]
        residual = self.shift - (options * without).sum(axis=2)
        doubt = ((options @ spread) * options).sum(axis=2) + (options * leaning).sum(
            axis=2
        ) ** 2 / remaining
        spreads = self.variance + extra + doubt
        return score, -0.5 * (residual**2 / spreads + np.log(spreads)), residual, spreads

    def odds(self, state: Array, likelihood: Array) -> Array:
        """The log posterior of each series in each state, the others staying as they are."""
        members, count = int((state == _GROUP).sum()), len(state)
        costs = [_group_cost(min(count, max(0, members + d)), count) for d in (-1, 0, 1)]
        joining = np.where(state == _GROUP, costs[1] - costs[0], costs[2] - costs[1])
        return np.asarray(likelihood - np.stack([0 * joining, joining, 0 * joining + ALONE_COST]))

    def climb(self, state: Array) -> tuple[float, Array, Array, Array, Array]:
        size, everyone = TYPICAL, np.arange(len(state))
        for move in range(_MAX_MOVES):
            score, likelihood, residual, spreads = self.assess(state, size)
            grouped, before = state == _GROUP, size
            if grouped.any():
                size = max(0.03, float(np.abs(residual[_NONE, grouped]).mean()))
            odds = self.odds(state, likelihood)
            gain = odds.max(axis=0) - odds[state, everyone]
            if move == _MAX_MOVES - 1 or (gain.max() < 1e-6 and abs(size / before - 1) < 0.2):
                break
            # Among many series, several can move at once without upsetting each other.
            moving = np.argsort(-gain)[: 1 + int((gain > 1e-6).sum()) * (len(state) > 40) // 2]
            state = state.copy()
            state[moving] = odds.argmax(axis=0)[moving]
        return score, state, odds, residual, spreads


def resolve(shift: Array, variance: Array, loadings: Array, stepped: Array) -> Event:
    """`loadings` are scaled to the shifts' shared noise; `stepped` is the explanation so far."""
    search = _Search(shift, variance, loadings)
    nothing = np.zeros(len(shift), int)
    best = search.climb(nothing)
    _, state, _, residual, spreads = best
    # Only a group is hard to reach one series at a time, so other starts wait for a sign of one.
    rest = evidence(residual[_NONE], spreads[_NONE])[state == _NONE]
    hidden = np.abs(search.latent[:-1]).max(initial=0) > 2
    if (state != _NONE).sum() > 1 or stepped.sum() > 1 or hidden or together(rest) > -1:
        z = residual[_NONE] / np.sqrt(spreads[_NONE])
        starts = [nothing + _GROUP, stepped * _GROUP, (z > 1.5) * _GROUP, (z < -1.5) * _GROUP]
        distinct = {start.tobytes(): start for start in starts if start.any()}.values()
        best = max([best, *map(search.climb, distinct)], key=lambda found: found[0])
    _, state, odds, residual, spreads = best

    stepped = (state != _NONE) & (odds.max(axis=0) - odds[_NONE] > _MEMBER_ODDS)
    size, doubt = residual[_NONE], spreads[_NONE]
    grouped = state == _GROUP
    if grouped.sum() > 1:
        # A noisy member's size leans on the group's.
        typical = np.average(size[grouped], weights=1 / doubt[grouped])
        trust = (_SPREAD * typical) ** 2 / ((_SPREAD * typical) ** 2 + doubt)
        size = np.where(grouped, typical + trust * (size - typical), size)
    return Event(stepped, size)
