"""A record that a regression is intended, and the regressions that it stands for."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import msgspec

from paceline_collectors.patterns import matches
from paceline_reporter.history.commits import Commit

if TYPE_CHECKING:  # changes load NumPy, which `compare` does without
    from .changes import Change

# More data may move a change by this many points.
_DRIFT_POINTS = 2
# More data may show a change as this much larger.
_GROWTH, _SLACK = 1.25, 0.01
BROKEN = "broken"


def current_name(stored: str) -> str:
    """Format 1's acceptances and published findings have this other name for a case's memory."""
    return re.sub(r" \(peak memory\)$", " / memory", stored)


class Acceptance(msgspec.Struct, forbid_unknown_fields=True):
    """One file of `.paceline/accepted`."""

    reason: str
    # By name or pattern: the change in percent, or "broken" for a case that fails.
    series: dict[str, float | str] = {}
    # Where it happened. If that is not on this branch, the commit that brought the file counts.
    commit: str = ""
    # In place of the two above: everything before this commit, whose date this is.
    before: str = ""
    date: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def covers(self, name: str, share: float | None) -> bool:
        """`share` is None for a change with no size."""
        sizes = [
            size
            for key, size in self.series.items()
            if key == name or matches(current_name(key), name)
        ]
        if share is None:
            return BROKEN in sizes
        allowed = [abs(size) / 100 * _GROWTH + _SLACK for size in sizes if isinstance(size, float)]
        return abs(share) <= max(allowed, default=0)


def accept(acceptance: Acceptance, anchor: Commit | None, changes: Iterable["Change"]) -> None:
    """`anchor` is the acceptance's commit on the branch, if it has one there."""
    regressions = [change for change in changes if change.kind == "regression"]
    if acceptance.before:
        chosen = [c for c in regressions if _is_before(c.commit, anchor, acceptance)]
    else:
        # Per series only the nearest change, so that the next drop is not hidden.
        nearest: dict[object, tuple[int, Change]] = {}
        for change in regressions:
            key, distance = (
                (change.series, change.name),
                _distance(change, anchor, acceptance.commit),
            )
            if distance <= _DRIFT_POINTS and distance < nearest.get(key, (math.inf,))[0]:
                nearest[key] = distance, change
        chosen = [c for _, c in nearest.values() if acceptance.covers(c.name, c.share)]
    for change in chosen:
        if change.state == "open":
            change.state, change.accepted_because = "accepted", acceptance.reason


def _is_before(commit: Commit, anchor: Commit | None, acceptance: Acceptance) -> bool:
    if anchor and anchor.position is not None and commit.position is not None:
        return commit.position < anchor.position
    return bool(acceptance.date and commit.date < acceptance.date)


def _distance(change: "Change", anchor: Commit | None, commit: str) -> int:
    """In points of the series, from the anchor to the change; 0 if the change spans it."""
    track, far = change.track, _DRIFT_POINTS + 1
    row = track.row_at(anchor) if anchor and change.commit.position is not None else None
    if row is None and (row := track.row_of(commit)) is None:
        return far
    first = -1 if change.previous_row is None else change.previous_row
    low, high = (change.row, row) if row > change.row else (row, first + 1)
    rows = track.rows(change.column)
    return int(((rows >= low) & (rows < high)).sum()) if low < high else 0
