"""Fits levels to all series of a machine together. Matrices are series by commits."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from . import events, noise, placing, scanning, segments, shared

_MAX_ROUNDS = 12
# Real series wander slowly: by a share of their own noise, and at least by a little. A change in
# most series is judged against more, since how they share their noise wanders too.
_OWN_WANDER, _LEAST_WANDER, _BROAD_WANDER = 0.35, 0.007, 0.2
# Log-odds.
_WORTH_A_LOOK, _BEYOND_DOUBT = 1.5, 15.0
_MANY = 40


def _few(series: int) -> int:
    return max(1, series // 25)


class _Scan(NamedTuple):
    """At each commit: per series the evidence for a step, the shift and its variance less the
    shared part; per factor the shift and its variance."""

    evidence: Array
    shift: Array
    variance: Array
    drift: Array
    doubt: Array


class Fit:
    """`cuts` marks where a level starts; `cleaned` is the costs less the shared noise."""

    def __init__(self, costs: Array, priors: Array, trust: Array) -> None:
        """`trust` weighs each point, from 0 to 1; `priors` is each series' noise to start from."""
        self.present = ~np.isnan(costs)
        self.points = [np.flatnonzero(row) for row in self.present]
        self.costs = self.cleaned = np.where(self.present, costs, 0)
        self.cuts = np.zeros(costs.shape, bool)
        # By series and commit: the size that an event gave a step.
        self.sizes: dict[tuple[int, int], float] = {}
        self.factors: shared.Factors | None = None
        self.scores = np.zeros((0, costs.shape[1]))
        self.smooth, self.level = np.zeros((2, *costs.shape))
        self.inflation, self._stale = np.ones(len(costs)), np.ones(len(costs), bool)
        self.priors, self._trust = priors, trust * self.present
        # Each point's precision against its series' usual one, and per series the share of its
        # noise after cleaning that is really its own.
        self._share, self._kept = np.ones(costs.shape), np.ones(len(costs))
        self.scale = np.array(
            [noise.from_neighbours(costs[s, at], priors[s]) for s, at in enumerate(self.points)]
        )
        self._reach, self._raw_scale = self.scale.copy(), self.scale.copy()
        self._cut_each_alone()
        # Until it is known what noise series share, their agreeing on a step proves nothing.
        self._known = self.present.sum(axis=1) > shared.MIN_COMMITS
        if costs.shape[1] > shared.MIN_COMMITS:
            self._cut_together()

    @property
    def weights(self) -> Array:
        return np.asarray(self._trust * self._share / (self.scale**2 * self.inflation)[:, None])

    @property
    def wander(self) -> Array:
        """Per series, the variance of a shift that no number of points averages away."""
        own = _OWN_WANDER**2 * self.scale**2 * self.inflation
        return np.asarray(own + _LEAST_WANDER**2)

    def cuts_of(self, series: int) -> list[int]:
        """As positions among the series' own points."""
        return np.flatnonzero(self.cuts[series, self.points[series]]).tolist()

    def _cut_each_alone(self) -> None:
        self._refresh(range(len(self.costs)))
        pending, used = np.arange(len(self.costs)), np.ones(len(self.costs))
        for _ in range(4):
            weights = self.weights
            for series in pending:
                at = self.points[series]
                self.cuts[series] = False
                found = segments.find(self.smooth[series, at], weights[series, at])
                self.cuts[series, at[found]] = True
            used[pending] = (self.scale**2 * self.inflation)[pending]
            self._refresh(pending)
            self._learn_own_noise()
            # Cuts hide wandering noise, so each refit may reveal more of it.
            pending = np.flatnonzero(
                (self.scale**2 * self.inflation > 1.1 * used) & self.cuts.any(1)
            )
            if not len(pending):
                break

    def _refresh(self, chosen: range | Array) -> None:
        for series in chosen:
            self._stale[series] = True
            at = self.points[series]
            smooth = noise.despiked(self.cleaned[series, at], self._reach[series])
            self.smooth[series, at] = smooth
            self.level[series, at] = segments.levels(smooth, self.cuts_of(series))

    def _learn_own_noise(self) -> None:
        memories, counts = np.zeros(len(self.costs)), self.cuts.sum(axis=1) + 1
        residuals = self.smooth - self.level
        for series, at in enumerate(self.points):
            own = residuals[series, at]
            self.scale[series] = noise.from_residuals(own, counts[series], self.priors[series])
            limit = noise.memory_limit(self.cleaned[series, at])
            memories[series] = min(noise.memory(own, counts[series]), max(limit, 0.2))
        self.inflation = noise.inflation(memories, self.present.sum(axis=1))

    def _learn_shared_noise(self) -> None:
        residuals = self.costs - self.level
        # Differences are blind to the steps that have not been found yet.
        both = self.present[:, 1:] & self.present[:, :-1]
        jumps = np.diff(residuals) * both / np.sqrt(2)
        limit = 3 * np.sqrt(np.square(jumps).sum(axis=1) / both.sum(axis=1).clip(min=1))[:, None]
        # A whole run is scaled down together, which keeps the pattern across its series.
        excess = np.sqrt(np.square(jumps / limit.clip(min=1e-9)).sum(0) / both.sum(0).clip(min=1))
        jumps /= (1.5 * excess).clip(min=1)
        self.factors = shared.learn(jumps.clip(-limit, limit), both)

    def _clean(self, rounds: int = 2) -> None:
        if self.factors is None:
            return
        for _ in range(rounds):
            self.scores, predicted, variance = self.factors.explain(
                self.costs - self.level, self.present
            )
            self.cleaned = (self.costs - predicted) * self.present
            usual = (variance * self.present).sum(axis=1) / self.present.sum(axis=1)
            self._share = (usual[:, None] / variance).clip(max=1.5)
            self._kept = (self.factors.own / usual).clip(0.02, 1)
            self._refresh(range(len(self.costs)))

    def _cut_together(self) -> None:
        self._learn_shared_noise()
        if self.factors:
            self._clean(1)
            for series, at in enumerate(self.points):
                self._reach[series] = noise.from_neighbours(
                    self.cleaned[series, at], self.priors[series]
                )
            self.scale, self.inflation = self._reach.copy(), np.ones(len(self.costs))
            self._clean(1)
        for _ in range(2 if self.factors else 1):
            tried, scan = set[int](), None
            self._relocate(self.cuts.sum(axis=0))
            for _ in range(_MAX_ROUNDS):
                scan = self._scan(scan)
                if not self._weigh_events(scan, tried):
                    break
            self._learn_own_noise()

    def _weigh_events(self, scan: _Scan, tried: set[int]) -> bool:
        """Re-explain the most promising commits. Returns whether there were any."""
        touched = np.zeros(self.cuts.shape, bool)
        for t in (chosen := self._choose(scan, tried)):
            seen, event = self._explain(scan, t)
            moved = seen[event.stepped != self.cuts[seen, t]]
            if touched[moved, t].any():
                continue  # its shifts are out of date; the next round has fresh ones
            tried.add(t)
            touched[moved, max(0, t - scanning.WINDOW) : t + scanning.WINDOW] = True
            self.cuts[seen, t] = event.stepped
            for series, size in zip(seen[event.stepped], event.size[event.stepped], strict=True):
                if self.factors:
                    self.sizes[series, t] = float(size)
                    self._impose(series, t, size)
        if touched.any():
            placing.skip_gaps(self.cuts, self.present)
            self._refresh(np.flatnonzero(touched.any(axis=1) & (self.factors is None)))
            self._clean()
            # Without shared noise, a cut can only have gained a reason to move in its own series.
            self._relocate((self.cuts & touched).sum(axis=0) + bool(self.factors))
        return bool(chosen)

    def _scan(self, last: _Scan | None) -> _Scan:
        """Without shared noise, only the series whose cuts have moved since `last` need a look."""
        is_partial = last is not None and self.factors is None
        stale = np.flatnonzero(self._stale) if is_partial else slice(None)
        self._stale[:] = False
        free = self.present.sum(axis=1) - self.cuts.sum(axis=1)
        caution = (segments.THRESHOLD / segments.needed(2 * free))[:, None]
        weights, wander = self.weights[stale] * caution[stale], self.wander[stale, None]
        shift, variance = scanning.shifts(self.smooth[stale], weights, self.cuts[stale])
        evidence = events.evidence(shift, variance + wander)
        if self.factors is None:
            if last is None:
                return _Scan(evidence, shift, variance + wander, self.scores, self.scores)
            last.evidence[stale], last.shift[stale] = evidence, shift
            last.variance[stale] = variance + wander
            return last
        broad = self.cuts.sum(axis=0) > 0.5 * self.present.sum(axis=0)
        drift, doubt = scanning.factor_shifts(self.scores, broad)
        # Events weigh the shared noise themselves, so they get the shifts with it put back.
        kept = self._kept[:, None]
        own = scanning.shifts(self.level + kept * (self.smooth - self.level), weights, self.cuts)[0]
        raw = own + self.factors.loadings @ drift
        return _Scan(evidence, raw, variance * kept + wander, drift, doubt)

    def _choose(self, scan: _Scan, tried: set[int]) -> list[int]:
        fresh = np.where(self.cuts, -np.inf, scan.evidence)
        by_factors = (scan.drift**2 / scan.doubt).sum(axis=0) / 2 - 3
        together = events.together(fresh.astype(np.float32))  # twice as fast, and only a hint
        promise = np.maximum.reduce([together, fresh.max(axis=0) - 5, by_factors])
        promise[[t for t in tried if t > 0]] = 0
        taken = self.cuts.sum(axis=0)
        peaks = [
            t for t in scanning.peaks(promise + 2.0 * (taken > 0)) if promise[t] > _WORTH_A_LOOK
        ]
        if peaks:  # the weaker ones may be echoes of these
            return [t for t in peaks if promise[t] >= 0.4 * promise[peaks[0]]]
        # Then what was cut before the noise was known gets its turn, once; -t marks that.
        weak = (self.cuts & (scan.evidence < _BEYOND_DOUBT)).any(axis=0)
        doubtful = np.flatnonzero(weak | ((taken > _few(len(fresh))) & bool(self.factors)))
        chosen = [t for t in doubtful.tolist() if -t not in tried]
        tried.update(-t for t in chosen)
        return chosen

    def _explain(self, scan: _Scan, t: int) -> tuple[Array, events.Event]:
        """The series that have points on both sides of `t`, and what they did there."""
        seen = np.flatnonzero((scan.variance[:, t] < 1) & self._known)
        shift, variance, evidence = (m[seen, t] for m in (scan.shift, scan.variance, scan.evidence))
        loadings = self.factors.loadings[seen] if self.factors else np.zeros((len(seen), 0))
        # A few clear steps among many quiet series need no search.
        clear = (evidence > events.ALONE_COST + 3) & (self._kept[seen] > 0.8)
        is_plain = clear.sum() <= _few(len(seen)) and events.together(evidence[~clear]) < 0
        if not len(seen) or (len(seen) > _MANY and clear.any() and is_plain):
            return seen, events.Event(clear, shift - loadings @ scan.drift[:, t])
        loadings = loadings * np.sqrt(scan.doubt[:, t])
        event = events.resolve(shift, variance, loadings, self.cuts[seen, t])
        if self.factors and event.stepped.mean() > 0.5:
            variance = variance + (_BROAD_WANDER * self._raw_scale[seen]) ** 2
            event = events.resolve(shift, variance, loadings, event.stepped)
        return seen, event

    def _impose(self, series: int, t: int, size: float) -> None:
        """Start the levels from a step's size: cleaning alone takes many rounds to get there."""
        start, end = placing.span(self.cuts[series], t)
        at, level = self.points[series], self.level[series]
        before, after = at[(at >= start) & (at < t)], at[(at >= t) & (at < end)]
        if len(before) and len(after):
            mean = level[np.append(before, after)].mean()
            level[before] = mean - size * len(after) / (len(before) + len(after))
            level[after] = level[before[0]] + size

    def _relocate(self, commits: Array) -> None:
        moves = placing.relocate(self.cuts, self.smooth, self.weights, commits)
        for series, old, new in moves:
            if (series, old) in self.sizes:
                self.sizes[series, new] = self.sizes.pop((series, old))
        placing.skip_gaps(self.cuts, self.present)
        self._refresh(np.unique([series for series, _, _ in moves]).astype(int))
