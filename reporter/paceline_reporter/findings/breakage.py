"""Finds where a case started to fail, or to give wrong outputs."""

from collections.abc import Iterator

import numpy as np

from paceline_collectors.results.public import is_not_built

from ..arrays import runs_of
from ..history.track import Track, Trouble
from .changes import Change


def breakages(track: Track) -> Iterator[Change]:
    troubles = track.troubles[: track.on_line]
    faults = np.where(troubles == Trouble.SKIPPED, Trouble.NONE, troubles)
    for column in np.flatnonzero(faults.any(axis=0)).tolist():
        rows = np.flatnonzero(track.is_tried[:, column])
        kinds = faults[rows, column]
        if _stands_in(track, column):
            yield from _not_loading(track, column, rows.tolist())
            continue
        starts, lengths = runs_of(kinds)
        # A case that never worked has not started to fail; one that works again has stopped.
        is_lasting = starts + lengths == len(rows)
        is_wrong = kinds[starts] == Trouble.WRONG
        for index in np.flatnonzero(is_wrong | (is_lasting & (kinds[starts] > 0) & (starts > 0))):
            stretch = rows[starts[index] :][: lengths[index]].tolist()
            previous = int(rows[starts[index] - 1]) if starts[index] else None
            case = track.remark(stretch[-1], column)
            assert case
            yield Change(
                track,
                column,
                previous,
                stretch[0],
                "regression",
                "wrong output" if is_wrong[index] else "failure",
                track.point(previous, column),
                track.point(stretch[0], column),
                # One crash may be the machine's fault; a wrong output or a broken build is not.
                confirmed=bool(is_wrong[index]) or len(stretch) > 1 or is_not_built(case.reason),
                state="open" if is_lasting[index] else "recovered",
                reason=case.check.reason if case.check else case.reason,
            )


def _stands_in(track: Track, column: int) -> bool:
    """Whether it is a file or a command that failed before its cases were known."""
    series = track.series[column]
    return series.source == "paceline" and not series.setup.threads and not len(track.rows(column))


def _not_loading(track: Track, column: int, rows: list[int]) -> Iterator[Change]:
    first = newest = track.on_line - 1
    while first - 1 in rows:
        first -= 1
    has_value = ~np.isnan(track.value[: track.on_line])
    is_missed = first > 0 and (has_value[first - 1] & ~track.is_tried[newest]).any()
    # Another try at the same commit may have worked.
    if newest in rows and (is_missed or not has_value[newest].any()):
        case = track.remark(newest, column)
        assert case
        previous = first - 1 if first else None
        yield Change(
            track,
            column,
            previous,
            first,
            "regression",
            "failure",
            None,
            None,
            True,
            reason=case.reason,
        )
