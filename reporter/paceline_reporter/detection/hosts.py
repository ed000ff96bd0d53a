"""Removes the steady difference between like machines that share a series."""

from statistics import median

import numpy as np

from ..arrays import MAD_TO_SIGMA, Array
from . import noise

# How far machines of one model typically lie apart.
_TYPICAL = 0.05
# A step this small, just where one machine took over from another, may be only that.
_HANDOVER, _STINT = 0.08, 3
# The system of equations grows with the square of this.
_MAX_HOSTS = 500


def offsets(costs: Array, hosts: Array) -> Array:
    """For one series' points. Learned from the jumps where the machine changes, so that a real
    step, which is at most one of them, does not count."""
    switches = np.flatnonzero(np.diff(hosts))
    if len(switches) < 3:
        return np.zeros(len(costs))
    numbers = np.unique(hosts, return_inverse=True)[1]
    # A machine that was used only once cannot be told from the commits that it measured.
    recurs = np.bincount(numbers[np.append(switches, len(hosts) - 1)]) > 1
    count = int(recurs.sum())
    usable = switches[recurs[numbers[switches]] & recurs[numbers[switches + 1]]]
    if len(usable) < 3 or count > _MAX_HOSTS:
        return np.zeros(len(costs))
    index = np.cumsum(recurs)[numbers] - 1
    old, new, jumps = index[usable], index[usable + 1], np.diff(costs)[usable]
    found, weights = np.zeros(count), np.ones(len(jumps))
    for _ in range(4):  # least squares, reweighted against outliers
        scale = max(
            noise.FLOOR, MAD_TO_SIGMA * median(np.abs(jumps - found[new] + found[old]).tolist())
        )
        weights = 1 / (1 + np.square((jumps - found[new] + found[old]) / (2 * scale)))
        links = np.bincount(old * count + new, weights, count * count).reshape(count, count)
        links = links + links.T
        system = np.diag(links.sum(axis=1) + (min(scale, _TYPICAL) / _TYPICAL) ** 2) - links
        pull = np.bincount(new, weights * jumps, count) - np.bincount(old, weights * jumps, count)
        found = np.linalg.solve(system, pull)
    return np.where(recurs[numbers], found[index], 0)


def is_handover(hosts: Array, at: int, size: float) -> bool:
    """Whether a step could be nothing but one machine replacing another for good."""
    before, after = hosts[max(0, at - _STINT) : at], hosts[at : at + _STINT]
    is_switch = len(set(before)) == len(set(after)) == 1 and before[0] != after[0]
    return bool(is_switch and abs(size) < _HANDOVER and before[0] not in hosts[at:])
