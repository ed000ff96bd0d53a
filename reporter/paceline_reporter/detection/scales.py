"""Puts a series on the detector's scale, where equal ratios are equal steps and higher is worse."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .noise import PRIOR

# The smallest change that is flagged unless the config says otherwise.
SMALLEST = 0.04
# Of a normal distribution.
_QUARTILES_PER_SIGMA = 1.35
# Samples that agree closely do not make commits agree; and a spread this small is never suspect.
_LEAST_PRIOR, _USUAL_SPREAD = 0.01, 0.02


@dataclass
class Scales:
    """Per series. `reference` is 0 for the logarithmic ones: all that stay above zero."""

    reference: Array
    gain: Array

    @classmethod
    def of(
        cls, values: Array, signs: Array, smallest: Array, *, is_coarse: bool = False
    ) -> "Scales":
        """A coarse series is taken to be as much noisier as its threshold is larger."""
        reference = np.zeros(len(values))
        for series in np.flatnonzero((values <= 0).any(axis=1)):
            sizes = np.abs(values[series][np.nan_to_num(values[series]) != 0])
            reference[series] = np.median(sizes) if len(sizes) else 1
        # The detector's floors suit the default threshold, so a finer one magnifies the series.
        gain = (
            SMALLEST / np.log1p(smallest).clip(min=1e-4)
            if is_coarse
            else np.maximum(1, SMALLEST / smallest.clip(min=1e-4))
        )
        return cls(reference, signs * gain)

    def costs(self, values: Array) -> Array:
        linear = (self.reference > 0)[:, None]
        with np.errstate(all="ignore"):
            shares = (values / self.reference[:, None]).clip(-1e6, 1e6)
            return np.asarray(np.where(linear, shares, np.log(values)) * self.gain[:, None])

    def values(self, series: Array, costs: Array) -> Array:
        plain, reference = costs / self.gain[series], self.reference[series]
        return np.where(reference > 0, plain * reference, np.exp(plain.clip(-700, 700)))

    def doubts(self, low: Array, high: Array) -> tuple[Array, Array]:
        """From the quartiles of each point's samples: a first guess at each series' noise, and how
        far to trust each point."""
        with np.errstate(invalid="ignore"):  # a quartile may be zero where the median is not
            width = np.abs(self.costs(high) - self.costs(low))
        spread = np.nan_to_num(width, posinf=1) / _QUARTILES_PER_SIGMA
        ordered, known = np.sort(spread, axis=1), np.count_nonzero(spread, axis=1)
        usual = ordered[np.arange(len(spread)), -1 - known // 2]
        priors = np.where(known > 0, usual.clip(min=_LEAST_PRIOR), PRIOR)
        allowed = np.square(2 * usual)[:, None] + _USUAL_SPREAD**2
        return priors, (allowed / (np.square(spread) + 1e-12)).clip(0.01, 1)
