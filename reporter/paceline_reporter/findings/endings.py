"""Series that are no longer measured."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..history.commits import Commit
from ..history.readings import Series
from ..history.track import Track

# A series has ended after this long a silence: in seconds while any machine measured, or in commits
# that its own did. One that is measured rarely gets this many of its usual gaps.
_LONG_AGO, _MANY_COMMITS, _GAPS = 60 * 86_400, 30, 4
# Fewer points are a trial, not a series that anyone would miss.
_ESTABLISHED = 3


@dataclass(frozen=True)
class Stop:
    """A series that its machine has left out since `last`."""

    series: Series
    last: Commit

    def __str__(self) -> str:
        return f"{self.series.name} has not been measured since {self.last.short}"


def spans(track: Track) -> tuple[Array, Array, Array]:
    """Per series: the first and last row at which it was tried, and how often it was."""
    rows = np.arange(track.on_line, dtype=np.int32)[:, None]
    first = np.where(track.is_tried, rows, track.on_line).min(axis=0, initial=track.on_line)
    return first, (track.is_tried * rows).max(axis=0, initial=0), track.is_tried.sum(axis=0)


def ended(track: Track, now: float) -> set[Series]:
    """`now` is when any machine last measured."""
    first, last, count = spans(track)
    dates = np.array([commit.date.timestamp() for commit in track.commits] + [0])
    gaps = np.maximum(1, count - 1)
    is_old = now - track.last_tried > np.maximum(
        _LONG_AGO, _GAPS * (dates[last] - dates[first]) / gaps
    )
    is_passed = track.on_line - last > np.maximum(_MANY_COMMITS, _GAPS * (last - first) / gaps)
    return {track.series[column] for column in np.flatnonzero(is_old | is_passed)}


def stops(track: Track) -> Iterator[Stop]:
    """Those that have been left out for longer than they ever were."""
    _, last, count = spans(track)
    has_run = ~np.isnan(track.value[: track.on_line]).all(axis=1)  # a broken commit stops nothing
    since = has_run.sum() - np.append(np.cumsum(has_run), 0)[last]
    for column in np.flatnonzero((since > 0) & (count >= _ESTABLISHED)).tolist():
        series, seen = track.series[column], np.flatnonzero(track.is_tried[has_run, column])
        if not series.parent and since[column] >= np.diff(seen).max(initial=1):
            yield Stop(series, track.commits[last[column]])
