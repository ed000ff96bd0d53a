"""Finds where a case started to fail, or to give wrong outputs."""

from collections.abc import Iterator
from itertools import groupby

from paceline_collectors.results.format import Case

from ..history.track import Track
from .changes import Change, What


def fault_of(case: Case | None) -> What | None:
    if case and case.status == "failed":
        return "failure"
    return "wrong output" if case and case.is_wrong else None


def breakages(track: Track) -> Iterator[Change]:
    for column, remarks in track.remarks.items():
        faults = {row: fault_of(case) for row, case in remarks.items() if row < track.on_line}
        broken = {row for row, fault in faults.items() if fault}
        if not broken:
            continue
        rows, previous = sorted(broken | set(track.rows(column).tolist())), None
        for fault, group in groupby(rows, faults.get):
            stretch = list(group)
            lasting = stretch[-1] == rows[-1]
            # A case that never worked has not started to fail; one that works again has stopped.
            if fault == "wrong output" or (fault and lasting and stretch[0] != rows[0]):
                case = remarks[stretch[-1]]
                yield Change(
                    track,
                    column,
                    previous,
                    stretch[0],
                    "regression",
                    fault,
                    track.point(previous, column),
                    track.point(stretch[0], column),
                    # One crash may be the machine's fault; a wrong output is not.
                    confirmed=fault == "wrong output" or len(stretch) > 1,
                    state="open" if lasting else "recovered",
                    reason=case.check.reason if case.check else case.reason,
                )
            previous = stretch[-1]
