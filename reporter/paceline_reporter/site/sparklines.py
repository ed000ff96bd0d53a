"""The small lines beside a series or a change, as SVG paths."""

from functools import cache

import numpy as np

from ..arrays import Array
from ..findings.changes import Change
from ..history.track import Track

# As many points as the templates' view box can tell apart, and that box.
POINTS, _WIDTH, _HEIGHT = 30, 120, 28
# A quiet series must look quiet, so the full height stands for at least this share of its value.
_LEAST_REACH = 0.15
# Of the points around a change, those before it.
_BEFORE = 12


def of_change(change: Change, since: int) -> str:
    """An open change runs on to the newest point, however long ago it was."""
    rows = change.track.rows(change.column)
    rows = rows[rows >= min(since, change.previous_row or 0)]
    start = change.row if change.previous_row is None else change.previous_row + 1
    first, at = np.searchsorted(rows, (start, change.row)).tolist()
    before, after, room = rows[:first][-_BEFORE:], rows[first:], POINTS - _BEFORE
    reach = len(after) if change.is_open else min(len(after), at - first + room)
    picked = after[np.arange(room) * (reach - 1) // (room - 1)] if reach > room else after[:reach]
    values = change.track.value[np.concatenate([before, picked]), change.column].tolist()
    # A spike must not dwarf the change.
    levels = [level for level in (change.before, change.after, change.now) if level is not None]
    low, high = min(levels), max(levels)
    low, high = low - (high - low) / 2, high + (high - low) / 2
    return _path([low if value < low else high if value > high else value for value in values])


def of_rows(track: Track, column: int, rows: Array) -> str:
    return _path(track.value[rows, column].tolist())


def _path(values: list[float]) -> str:
    if len(values) < 2:
        return f"M{_WIDTH - 5} {_HEIGHT // 2}h4" if values else ""
    low, high = min(values), max(values)
    step = (_HEIGHT - 4) / max(high - low, _LEAST_REACH * abs(high), 1e-300)
    middle = (low + high) / 2
    return _outline(len(values)) % tuple(
        [_HEIGHT / 2 + 0.5 - (value - middle) * step for value in values]
    )


@cache
def _outline(count: int) -> str:
    """A path with its heights left to fill in."""
    return "M" + " ".join(f"{round(1 + n * (_WIDTH - 2) / (count - 1))} %d" for n in range(count))
