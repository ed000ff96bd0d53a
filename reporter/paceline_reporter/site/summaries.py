"""What the pages say about each series."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paceline_collectors.metrics import OWN
from paceline_collectors.results.format import Case

from ..arrays import Array
from ..findings.changes import Change
from ..findings.detected import Fitted
from ..findings.judging import Findings
from ..history.commits import Commit
from ..history.readings import Series
from ..history.track import Track, Trouble
from ..quantities import day
from . import parameters, sparklines

# As many as a page lists.
_PROBLEMS = 10
# Fewer points show nothing to be steady.
_STEADY_FROM = 3
_FAULTS = {Trouble.FAILED: "failing", Trouble.WRONG: "wrong output"}
# The statuses that a list puts before the others, and after them.
_URGENCY = {"open": -3, "failing": -2, "unconfirmed": -1, "ended": 1}
# What each status means, and what to do about it.
MEANINGS = {
    "open": "It got worse, that is confirmed, and it still holds. Fix it, or accept it.",
    "unconfirmed": "Too few commits show it yet. More commits, or a paired run, will tell.",
    "confirmed": "It got better, and later commits or a paired run bear that out.",
    "recovered": "It got worse, and has since been back where it was. Nothing to do.",
    "accepted": "It got worse, and someone has said why that is intended. Nothing to do.",
    "cleared": "A paired run of the same commits found no such change. Nothing to do.",
    "ended": "It has long not been measured, while others were. Measure it again if it matters.",
    "failing": "Its newest run failed, or gave a wrong output. Its page has the cause.",
    "improved": "Its last change made it better. Nothing to do.",
    "cannot tell": "It is too noisy or too short to show a change of its threshold. "
    "More commits, a quieter machine or a higher threshold would help.",
    "no history": "It has no value on this branch. Measure a commit of the branch.",
    "steady": "It has not changed lately, and it would show if it had.",
}


class Standing(NamedTuple):
    """How a series is doing now, in a list's row."""

    status: str
    text: str
    note: str = ""
    tone: str = "muted"
    # What the text is about.
    change: Change | None = None

    @property
    def urgency(self) -> int:
        return _URGENCY.get(self.status, 0)


def tone(change: Change) -> str:
    if change.kind == "improvement":
        return "good"
    return "calm" if change.state != "open" else "bad" if change.confirmed else "warn"


@dataclass
class Summary:
    track: Track
    column: int
    workload: parameters.Workload
    fitted: Fitted | None
    has_ended: bool
    limit: float | None
    # Oldest first.
    changes: list[Change] = field(default_factory=list)
    # Those of a case's own series.
    metrics: list["Summary"] = field(default_factory=list)

    @cached_property
    def series(self) -> Series:
        return self.track.series[self.column]

    @cached_property
    def rows(self) -> Array:
        return self.track.rows(self.column)

    @cached_property
    def apart(self) -> list[int]:
        """The rows with a value that are not part of the history."""
        start = self.track.on_line
        return list(
            (start + np.flatnonzero(~np.isnan(self.track.value[start:, self.column]))).tolist()
        )

    @cached_property
    def latest_row(self) -> int | None:
        return int(self.rows[-1]) if len(self.rows) else self.apart[-1] if self.apart else None

    @cached_property
    def latest(self) -> float | None:
        return self.track.point(self.latest_row, self.column)

    @cached_property
    def latest_commit(self) -> Commit | None:
        return None if self.latest_row is None else self.track.commits[self.latest_row]

    @property
    def latest_case(self) -> Case | None:
        return None if self.latest_row is None else self.track.remark(self.latest_row, self.column)

    @cached_property
    def troubled_rows(self) -> Array:
        """Where it gave no usable value, newest first."""
        return self.track.troubles[:, self.column].nonzero()[0][::-1]

    @cached_property
    def problems(self) -> tuple[tuple[Commit, str, str], ...]:
        """At the newest of those rows: commit, what happened and why."""
        rows = self.troubled_rows[:_PROBLEMS].tolist()
        return tuple(
            (self.track.commits[row], "wrong output" if case.check else case.status, _reason(case))
            for row in rows
            if (case := self.track.remark(row, self.column))
        )

    @cached_property
    def trouble(self) -> tuple[Commit, str, str] | None:
        """What is wrong with it now, if anything."""
        if not len(self.troubled_rows):
            return None
        newest = max(self.track.on_line, 1) - 1
        earlier = self.troubled_rows[self.troubled_rows <= newest]
        last = int(earlier[0]) if len(earlier) else -1
        # A case that never worked matters only as long as it is still being tried.
        is_current = last >= self.rows[-1] if len(self.rows) else last == newest
        case = self.track.remark(last, self.column) if is_current else None
        if case and (fault := _FAULTS.get(Trouble.of(case))):
            return self.track.commits[last], fault, _reason(case)
        return None

    @cached_property
    def standing(self) -> Standing:
        pressing = [c for entry in (self, *self.metrics) for c in entry.changes if c.is_open]
        if self.has_ended:
            commit = self.latest_commit
            return Standing("ended", "ended", day(commit.date) if commit else "")
        if self.trouble:
            broken = next((change for change in pressing if change.is_broken), None)
            what = "" if self.trouble[1] == "failing" else f"{self.trouble[1]} "
            return Standing(
                "failing", "failing", f"{what}at {self.trouble[0].short}", "bad", broken
            )
        if pressing:
            worst = max(
                pressing, key=lambda c: (c.confirmed, c.series is self.series, c.holding.severity)
            )
            return self._standing_by(worst)
        if not len(self.rows):
            why = self.latest_commit.place if self.latest_commit else self.problems[0][1]
            return Standing("no history", "no history", why)
        last = next((c for c in self.changes[::-1] if c.state != "cleared"), None)
        if last and not last.is_broken and last.row > self.rows[-sparklines.POINTS :][0]:
            return self._standing_by(last)
        if len(self.rows) < _STEADY_FROM:
            return Standing("cannot tell", "cannot tell", "too short")
        if self.fitted and self.fitted.is_too_noisy:
            return Standing(
                "cannot tell", "cannot tell", f"{self.fitted.handicap}, {self.fitted.reach}"
            )
        return Standing("steady", "steady")

    def _standing_by(self, change: Change) -> Standing:
        metric = change.series.case.metric if change.series is not self.series else ""
        status = "improved" if change.kind == "improvement" else change.status
        is_sure = change.confirmed or change.kind == "regression"
        note = ", ".join(filter(None, (metric, status, "" if is_sure else "by few commits")))
        return Standing(status, change.holding.headline, note, tone(change), change)

    def _of(self, change: Change) -> "Summary":
        return next(entry for entry in (self, *self.metrics) if entry.series is change.series)

    def around(self, change: Change) -> str:
        """The sparkline of one of its changes, which starts after the one before."""
        earlier = [c.row for c in self.changes if c.row < change.row and not c.is_broken]
        return "" if change.is_broken else sparklines.of_change(change, max(earlier, default=0))

    @cached_property
    def sparkline(self) -> str:
        """Of what its standing speaks of."""
        change = self.standing.change
        if change and change.is_open and not change.is_broken:
            return self._of(change).around(change)
        return sparklines.of_rows(self.track, self.column, self.rows[-sparklines.POINTS :])


def _reason(case: Case) -> str:
    return case.check.reason if case.check else case.reason


def summarise(findings: Findings) -> dict[Series, Summary]:
    changes = defaultdict(list)
    for change in sorted(findings.changes, key=lambda change: change.row):
        changes[change.series].append(change)
    workloads = parameters.workloads(s for track in findings.history.tracks for s in track.series)
    found = {
        series: Summary(
            track,
            column,
            workloads[series],
            findings.fits.get(series),
            series in findings.ended,
            findings.limits.get(series),
            changes[series],
        )
        for track in findings.history.tracks
        for column, series in enumerate(track.series)
    }
    order = {name: number for number, name in enumerate(OWN)}
    for series in sorted(found, key=lambda series: order.get(series.case.metric, -1)):
        if series.parent in found:
            assert series.parent
            found[series.parent].metrics.append(found[series])
    return found
