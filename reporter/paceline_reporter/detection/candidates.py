"""Steps on their way through the detector's stages, as one table for all series."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ..arrays import Array
from .cuts import SHORTEST, Cuts


class Kind(IntEnum):
    """What speaks for a step."""

    # Only the values less their shared noise.
    FAINT = 0
    # The series' raw points, by a model of their noise.
    RAW = 1
    # The raw points, to any eye.
    PLAIN = 2
    # The newest one or two points.
    TIP = 3
    # No step, but one end of a drift.
    RAMP = 4


@dataclass(frozen=True)
class Candidates:
    cuts: Cuts
    sizes: Array
    kinds: Array

    @classmethod
    def of(cls, cuts: Cuts, sizes: Array, kind: Kind) -> "Candidates":
        return cls(cuts, sizes, np.full(len(cuts), kind))

    def only(self, kept: Array) -> "Candidates":
        return Candidates(self.cuts.only(kept), self.sizes[kept], self.kinds[kept])

    def at(self, cuts: Cuts) -> "Candidates":
        """Those at `cuts`, which are some of its own."""
        return self.only(np.searchsorted(self.cuts.cells, cuts.cells))

    def moved(self, places: Array) -> "Candidates":
        return replace(self, cuts=Cuts(self.cuts.series, places, self.cuts.packing))

    def joined(self, others: "Candidates") -> "Candidates":
        """Where both have one at the same point, its own is kept."""
        cells, kept = np.unique(np.append(self.cuts.cells, others.cuts.cells), return_index=True)
        packing = self.cuts.packing
        return Candidates(
            Cuts(*np.divmod(cells, packing.valid.shape[1]), packing),
            np.append(self.sizes, others.sizes)[kept],
            np.append(self.kinds, others.kinds)[kept],
        )

    def is_echoed_in(self, others: "Candidates", reach: int = SHORTEST - 1) -> Array:
        """Whether `others` have a step the same way, too close to be a different one."""
        near = self.cuts.at[:, None] + np.arange(-reach, reach + 1)
        sizes = self.cuts.near(others.cuts.spread(others.sizes), near)
        return np.asarray((sizes * self.sizes[:, None] > 0).any(axis=1))
