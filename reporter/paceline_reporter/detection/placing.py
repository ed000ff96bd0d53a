"""Moves cuts to the commits where they fit best."""

from bisect import bisect_left, bisect_right
from functools import cache

import numpy as np

from ..arrays import Array
from .segments import Sums

# How much likelier a step is at a commit for each other series that steps there.
_COMPANY = 5.0


def span(cuts: Array, t: int) -> tuple[int, int]:
    """One series' cuts on both sides of `t`."""
    edges = [0, *np.flatnonzero(cuts).tolist(), len(cuts)]
    return edges[bisect_left(edges, t) - 1], edges[bisect_right(edges, t)]


def relocate(
    cuts: Array, values: Array, weights: Array, chosen: Array
) -> list[tuple[int, int, int]]:
    """Moves the `chosen` commits' cuts together, then each towards company.

    Returns the moves, as series, from and to.
    """
    company, moves = cuts.sum(axis=0), list[tuple[int, int, int]]()
    usual = company.mean()
    sums = cache(lambda series: Sums(values[series], weights[series]))

    def move(group: list[int], t: int) -> int:
        spans = [span(cuts[series], t) for series in group]
        first, last = max(a for a, _ in spans) + 1, min(b for _, b in spans)
        company[t] -= len(group)
        # Where steps are everywhere, company says little.
        unusual = (company[first:last] - usual).clip(min=0) / (1 + 4 * usual)
        score = 2 * np.log1p(_COMPANY * unusual)
        for series, (start, end) in zip(group, spans, strict=True):
            score += sums(series).gains(start, end)[first - start - 1 : last - start - 1]
        best = first + int(score.argmax())
        if score[best - first] > score[t - first] + 1e-6:
            cuts[group, t], cuts[group, best] = False, True
            moves.extend((series, t, best) for series in group)
            t = best
        company[t] += len(group)
        return t

    for t in np.flatnonzero(company * chosen).tolist():
        group = np.flatnonzero(cuts[:, t]).tolist()
        if not group:
            continue
        placed = move(group, t) if len(group) > 1 else t
        for series in group:
            move([series], placed)
    return moves


def skip_gaps(cuts: Array, present: Array) -> None:
    """Moves cuts that fell into a gap to the series' next point, if there is one on both sides."""
    for series, t in zip(*np.nonzero(cuts & ~present), strict=True):
        cuts[series, t] = False
        cuts[series, t + np.flatnonzero(present[series, t:])[:1]] = True
    cuts[np.arange(len(cuts)), present.argmax(axis=1)] = False
