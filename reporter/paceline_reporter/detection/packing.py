"""Series with gaps as rows without any, so that each stage is a few operations on whole arrays."""

import numpy as np

from ..arrays import Array


class Packing:
    """Each series' points move to the start of its row. The last one repeats to the row's end."""

    def __init__(self, present: Array) -> None:
        """`present` is series by commits. Every series has a point."""
        self.present, self.lengths = present, present.sum(axis=1)
        places = np.arange(self.lengths.max())
        self.valid = places < self.lengths[:, None]
        first = np.cumsum(self.lengths) - self.lengths
        chosen = first[:, None] + np.minimum(places, self.lengths[:, None] - 1)
        self._cells = np.flatnonzero(present).astype(np.int32)[chosen]

    def pack(self, by_commit: Array) -> Array:
        return np.asarray(by_commit.take(self._cells))

    def unpack(self, packed: Array) -> Array:
        """Gaps become zero."""
        by_commit = np.zeros(self.present.shape, packed.dtype)
        by_commit[self.present] = packed[self.valid]
        return by_commit

    def commits(self, series: Array, points: Array) -> Array:
        return np.asarray(self._cells[series, points] % self.present.shape[1])

    def points(self, series: Array, commits: Array) -> Array:
        """The first of each series at or after that commit; its length if there is none."""
        width = self._cells.shape[1]
        cells = series * self.present.shape[1] + commits
        found = np.searchsorted(self._cells.ravel(), cells) - series * width
        return np.asarray(np.minimum(found, self.lengths[series]))


def around(values: Array, series: Array, points: Array) -> Array:
    """A row of `points` for each of `series`. Those beyond a row's ends take the nearest."""
    width = values.shape[1]
    within = np.minimum(np.maximum(points, 0), width - 1)
    return np.asarray(values.take(series[:, None] * width + within))


def ranked(ordered: Array, ranks: Array) -> Array:
    """One value of each row."""
    return np.asarray(ordered[np.arange(len(ordered)), ranks])


def medians(table: Array, kept: Array) -> Array:
    """Of each row's kept values; zero if it has none."""
    ordered, counts = np.sort(np.where(kept, table, np.inf)), kept.sum(axis=1)
    low, high = ranked(ordered, (counts - 1) // 2), ranked(ordered, counts // 2)
    return np.where(counts, low / 2 + high / 2, 0)


def running_sums(values: Array) -> Array:
    """Along each row, from zero. The sum of any stretch then takes two look-ups."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    return sums
