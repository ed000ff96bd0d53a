"""The noise that the series of one run share, as a factor model: a slow runner slows them all."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..noise import FLOOR

# Runners differ in few ways: CPU, memory, disk.
_MAX_FACTORS = 6
# A smaller share of the variance hides no step, and is as likely chance.
_WORTH_IT = 0.25
# Commits needed to learn one factor.
MIN_COMMITS = 12
# Started from the principal components, the fit has settled by then.
_ROUNDS = 8
# Residuals beyond this many standard deviations count for less.
_OUTLIER = 2.0
# Standard deviations that a whole run, and one point, may count with in learning.
_WILD_RUN, _WILD_POINT = 2.0, 3.0


@dataclass
class Factors:
    """Series by factors, and each series' own variance."""

    loadings: Array
    own: Array

    def explain(self, residuals: Array, present: Array) -> tuple[Array, Array, Array]:
        """Each run's factor scores, and per point what the *other* series predict for it, with
        the variance that this leaves."""
        weights = present / self.own[:, None]
        for _ in range(2):
            scores, spread = _posterior(self.loadings, residuals, weights)
            variance = outer(self.loadings) @ spread.reshape(len(spread), -1).T
            remaining = (1 - weights * variance).clip(min=1e-3)
            left_out = (residuals - self.loadings @ scores) / remaining
            total = self.own[:, None] + variance / remaining
            damping = (np.square(left_out) / total / _OUTLIER**2).clip(min=1)
            weights = present / self.own[:, None] / damping
        return scores, residuals - left_out, total


def outer(loadings: Array) -> Array:
    return np.asarray((loadings[:, :, None] * loadings[:, None, :]).reshape(len(loadings), -1))


def _posterior(loadings: Array, residuals: Array, weights: Array) -> tuple[Array, Array]:
    count = loadings.shape[1]
    precision = (weights.T @ outer(loadings)).reshape(-1, count, count) + np.eye(count)
    spread = np.linalg.inv(precision)
    return np.einsum("tij,jt->it", spread, loadings.T @ (weights * residuals)), spread


def learn(residuals: Array, present: Array) -> Factors | None:
    """By series and commits. None if the series share nothing."""
    # Jumps are blind to the steps that have not been found yet.
    both = present[:, 1:] & present[:, :-1]
    jumps = np.diff(residuals) * both / np.sqrt(2)
    scale = np.sqrt(np.square(jumps).sum(axis=1) / both.sum(axis=1).clip(min=1))[:, None]
    # A wild run is scaled down as a whole, which keeps the pattern across its series.
    size = np.sqrt(np.square(jumps / scale.clip(min=1e-9)).sum(0) / both.sum(0).clip(min=1))
    jumps /= (size / _WILD_RUN).clip(min=1)
    return _fitted(jumps.clip(-_WILD_POINT * scale, _WILD_POINT * scale), both)


def _fitted(noise: Array, present: Array) -> Factors | None:
    counts = present.sum(axis=1)
    present = present & (counts >= MIN_COMMITS)[:, None]
    noise = np.where(present, noise, 0)
    scale = np.sqrt(np.square(noise).sum(axis=1) / counts.clip(min=1))
    loadings = _principal(noise / scale.clip(min=FLOOR)[:, None], present) * scale[:, None]
    if not (factors := loadings.shape[1]):
        return None
    # A series that the others seem to explain fully would be trusted without limit.
    least = np.maximum(FLOOR, 0.08 * scale) ** 2
    own, observed = (
        np.maximum(scale**2 - np.square(loadings).sum(axis=1), 0.2 * scale**2 + least),
        present * 1.0,
    )
    for _ in range(_ROUNDS):  # expectation-maximisation
        scores, spread = _posterior(loadings, noise, observed / own[:, None])
        moments = observed @ (outer(scores.T) + spread.reshape(len(spread), -1))
        products = noise @ scores.T
        ridge = moments.reshape(-1, factors, factors) + 0.5 * np.eye(factors)
        loadings = np.linalg.solve(ridge, products[:, :, None])[:, :, 0]
        unexplained = np.square(noise).sum(axis=1) - (loadings * products).sum(axis=1)
        own = np.maximum(unexplained / (counts - 2 * factors).clip(min=1), least)
    return Factors(loadings, own)


def _principal(standard: Array, present: Array) -> Array:
    """The principal components that stand out from chance, by subspace iteration."""
    series, commits = int(present.any(axis=1).sum()), int(present.any(axis=0).sum())
    most = min(_MAX_FACTORS, series // 3 + (series == 2), commits // MIN_COMMITS)
    if not most:
        return np.zeros((len(standard), 0))
    basis = np.random.default_rng(0).normal(size=(len(standard), min(series, most + 4)))
    for _ in range(4):
        basis = np.linalg.qr(standard @ (standard.T @ basis))[0]
    directions, strengths, _ = np.linalg.svd(basis.T @ standard, full_matrices=False)
    variances = strengths**2 / commits
    # The Marchenko-Pastur edge, for whatever variance the stronger components leave.
    edge = (1 + np.sqrt(1.5 * series / commits)) ** 2
    left = np.square(standard).sum() / commits - np.cumsum(variances) + variances
    chance = edge * left / (series - np.arange(len(variances)))
    kept = int(np.argmin(np.append((variances > chance)[:most], False)))
    kept *= bool(variances[:kept].sum() >= _WORTH_IT * left[0])
    return np.asarray(basis @ directions[:, :kept] * np.sqrt(variances[:kept]))
