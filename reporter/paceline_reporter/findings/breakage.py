"""Finds where a case started to fail, or to give wrong outputs."""

from collections.abc import Iterator

import numpy as np

from ..arrays import runs_of
from ..history.track import Track, Trouble
from .changes import Change


def breakages(track: Track) -> Iterator[Change]:
    troubles = track.troubles[: track.on_line]
    faults = np.where(troubles == Trouble.SKIPPED, Trouble.NONE, troubles)
    is_tried = (faults > 0) | ~np.isnan(track.value[: track.on_line])
    for column in np.flatnonzero(faults.any(axis=0)).tolist():
        rows = np.flatnonzero(is_tried[:, column])
        kinds = faults[rows, column]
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
                # One crash may be the machine's fault; a wrong output is not.
                confirmed=bool(is_wrong[index]) or len(stretch) > 1,
                state="open" if is_lasting[index] else "recovered",
                reason=case.check.reason if case.check else case.reason,
            )
