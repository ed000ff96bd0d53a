"""Marks the regressions that an acceptance stands for."""

from collections.abc import Iterable

import numpy as np

from .acceptance import Acceptance
from .changes import Change
from .commits import Commit

# More data may move a change by this many points.
_DRIFT_POINTS = 2


def accept(acceptance: Acceptance, anchor: Commit | None, changes: Iterable[Change]) -> None:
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
            if distance <= _DRIFT_POINTS and distance < nearest.get(key, (np.inf,))[0]:
                nearest[key] = distance, change
        chosen = [c for _, c in nearest.values() if acceptance.covers(c.name, c.share)]
    for change in chosen:
        if change.state == "open":
            change.state, change.accepted_because = "accepted", acceptance.reason


def _is_before(commit: Commit, anchor: Commit | None, acceptance: Acceptance) -> bool:
    if anchor and anchor.position is not None and commit.position is not None:
        return commit.position < anchor.position
    return bool(acceptance.date and commit.date < acceptance.date)


def _distance(change: Change, anchor: Commit | None, commit: str) -> int:
    """In points of the series, from the anchor to the change; 0 if the change spans it."""
    track, far = change.track, _DRIFT_POINTS + 1
    row = track.row_at(anchor) if anchor and change.commit.position is not None else None
    if row is None and (row := track.row_of(commit)) is None:
        return far
    first = -1 if change.previous_row is None else change.previous_row
    low, high = (change.row, row) if row > change.row else (row, first + 1)
    rows = track.rows(change.column)
    return int(np.count_nonzero((rows >= low) & (rows < high))) if low < high else 0
