"""The one object behind every output: what changed, where, and whether it still matters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.limits import Limit, Matching
from paceline_collectors.metrics.definition import Threshold
from paceline_collectors.results.format import CODE_VERSION, Invalid
from paceline_collectors.thresholds import Thresholds

from ..detection import steps
from ..detection.scales import SMALLEST
from ..history.ordering import History
from ..history.readings import Series
from ..quantities import counted
from . import endings, standing, successors
from .acceptance import Filed, accept
from .breaches import breaches
from .breakage import breakages
from .changes import SERIES, WORKLOAD_CODE, Change, State
from .confirmation import confirm
from .detected import Fitted, detect
from .grouping import Finding, grouped
from .identity import Record, identify
from .recalling import RecallingDetector

# A message names this many; more would push its first line off the screen.
_LISTED, _DOUBTS_NAMED = 20, 10
# Points of a machine, which the detector takes about half a second for.
_LARGE = 200_000


@dataclass
class Findings:
    history: History
    items: list[Finding]
    fits: dict[Series, Fitted]
    # The least change worth a flag.
    thresholds: dict[Series, Threshold]
    ended: set[Series]
    # By id.
    records: dict[str, Record]
    # In each series' unit; and what is wrong with the config's.
    limits: dict[Series, float]
    limit_errors: list[str]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for finding in self.items for change in finding.changes]

    def regressions(self, status: str) -> list[Finding]:
        return [f for f in self.items if (f.worst.kind, f.worst.status) == ("regression", status)]

    def pick(
        self, targets: tuple[str, ...], state: State = "open"
    ) -> list[tuple[Finding, list[Change]]]:
        """Regressions by finding, commit or series; with no target, the only one there is."""
        pressing = [
            (finding, changes)
            for finding in self.items
            if (
                changes := [
                    c for c in finding.changes if (c.kind, c.state) == ("regression", state)
                ]
            )
        ]
        listing = "".join(f"\n  {f.id}  {f.blame}" for f, _ in pressing[:_LISTED])
        if not pressing:
            raise InputError("there is no open regression")
        if not targets:
            if len(pressing) > 1:
                raise InputError(f"name one of the open regressions:{listing}")
            return pressing
        picked = []
        for target in targets:
            found = [
                (finding, changes if finding.answers_to(target) else named)
                for finding, changes in pressing
                if (named := [c for c in changes if c.answers_to(target)])
                or finding.answers_to(target)
            ]
            if not found:
                raise InputError(f"no open regression matches {target!r}; they are:{listing}")
            picked += found
        return picked

    @property
    def doubts(self) -> list[str]:
        """Why there is no clean verdict, even if no regression shows."""
        history = self.history
        doubts = [f"results/{name}: {cause}" for name, cause in history.unreadable.items()]
        doubts += self.limit_errors
        if history.unplaced:
            doubts.append(
                f"this shallow clone lacks {counted(history.unplaced, 'measured commit')}, "
                "ordered by date instead; run `git fetch --unshallow`"
            )
        doubts += [
            f"the workload was edited where {c.name} changed; "
            f"run `paceline compare {c.previous.short} {c.commit.short}`"
            for c in self.changes
            if c.is_open
            and not c.confirmed
            and c.previous
            and {WORKLOAD_CODE, SERIES} & c.other_causes.keys()
            and not c.is_broken
        ][:_DOUBTS_NAMED]
        failing = [c for c in self.changes if c.what == "failure" and c.status == "unconfirmed"]
        crashes = [c for c in failing if c.reason not in tuple(Invalid)]
        return doubts + [
            f"{c.name} failed at {c.commit.short}: {c.detail}" for c in crashes[:_DOUBTS_NAMED]
        ]

    @cached_property
    def too_noisy(self) -> dict[Series, Fitted]:
        """The cases that are still measured, and could not show a change of their threshold."""
        return {
            series: fit
            for series, fit in self.fits.items()
            if fit.is_too_noisy and fit.is_current and series not in self.ended
            if not series.case.own_metric
        }

    @cached_property
    def stops(self) -> list[endings.Stop]:
        """The series that have stopped lately."""
        found = (stop for track in self.history.tracks for stop in endings.stops(track))
        return [stop for stop in found if stop.series not in self.ended]

    @property
    def blind_spot(self) -> str:
        if not self.too_noisy:
            return ""
        series, worst = max(self.too_noisy.items(), key=lambda item: item[1].visible)
        count = len(self.too_noisy)
        if count == 1:
            return f"{series.name} is {worst.handicap}: it {worst.reach}."
        handicaps = " or ".join(sorted({fit.handicap for fit in self.too_noisy.values()}))
        return (
            f"{count:,} series are {handicaps} to show a change of their threshold; "
            f"{series.name} {worst.reach}."
        )

    @property
    def exit_code(self) -> ExitCode:
        if self.regressions("open"):
            return ExitCode.REGRESSION
        return ExitCode.NO_VERDICT if self.doubts or not self.history.tracks else ExitCode.FINE

    @property
    def status(self) -> str:
        if not self.history.tracks:
            return "No results yet"
        confirmed, suspected = len(self.regressions("open")), len(self.regressions("unconfirmed"))
        line = counted(confirmed, "open regression") if confirmed else "No open regressions"
        return f"{line}, {suspected:,} unconfirmed" if suspected else line

    def as_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "changes": [
                _change_json(c, f) for f in self.items for c in f.changes if c.state != "cleared"
            ],
            "too_noisy": [
                {"series": series.name, "machine": series.machine_name, "visible": fit.visible}
                for series, fit in self.too_noisy.items()
            ],
            "stopped": [
                {"series": s.series.name, "machine": s.series.machine_name, "last": s.last.id}
                for s in self.stops
            ],
            "unreadable": self.history.unreadable,
        }


def _change_json(change: Change, finding: Finding) -> dict[str, Any]:
    return {
        "series": change.name,
        "metric": change.series.case.metric or None,
        "machine": change.series.machine_name,
        "kind": change.kind,
        "commit": change.commit.id,
        "previous": change.previous and change.previous.id,
        "before": change.before,
        "after": change.after,
        "now": change.now,
        "left": change.left,
        "unit": change.unit,
        "confirmed": change.confirmed,
        "open": change.is_open,
        "what": change.what,
        "status": change.status,
        "change": change.share,
        "interval": change.interval,
        "noise": change.noise,
        "reason": change.accepted_because or change.reason,
        "environment": change.environment,
        "proofs": finding.proofs,
        "finding": finding.id,
        "candidates": len(finding.suspects),
        "culprit": finding.culprit.id if finding.culprit and not change.other_causes else None,
    }


def judge(
    history: History,
    configured: Thresholds | None = None,
    acceptances: Iterable[Filed] = (),
    detector: RecallingDetector | None = None,
    records: Iterable[Record] = (),
    limits: Iterable[Limit] = (),
) -> Findings:
    thresholds = {
        series: (configured or Thresholds()).of(series.case, series.setup, SMALLEST)
        for track in history.tracks
        for series in track.series
    }
    now = max((seen.timestamp() for seen in history.last_seen.values()), default=0)
    changes, fits, ended = list[Change](), dict[Series, Fitted](), set[Series]()
    large = [track for track in history.tracks if track.value.size > _LARGE]
    if detector and large[1:]:
        large.sort(key=lambda track: -track.value.size)
        detector.rehearse([partial(detect, track, thresholds) for track in large])
    for track in history.tracks:
        found, fitted = detect(track, thresholds, detector or steps.detect)
        changes += [*found, *breakages(track), *successors.jumps(track, fitted, thresholds)]
        fits |= fitted
        ended |= endings.ended(track, now)
    for change in changes:
        if not change.is_broken and change.environment.keys() == {WORKLOAD_CODE}:
            change.confirmed = False  # it may be the edit alone; a paired run can tell
    changes = confirm(changes, history)
    standing.settle(changes, fits, thresholds, ended)
    for change in changes:
        if change.is_open and CODE_VERSION in change.environment:
            change.state, change.accepted_because = "accepted", "the benchmark's own code changed"
    matching = Matching([*limits])
    bounds = _bounds(history, matching)
    changes += _breaches(history, bounds, changes, ended)
    line = {commit.id: commit for commit in history.log.line}
    for filed in acceptances:
        accept(filed, line, changes)
    items = grouped(changes)
    known = identify(items, [*records])
    errors = matching.errors(matching.unmatched) if history.tracks else []
    return Findings(history, items, fits, thresholds, ended, known, bounds, errors)


def _bounds(history: History, matching: Matching) -> dict[Series, float]:
    found = {}
    for track in history.tracks if matching.limits else ():
        for column, series in enumerate(track.series):
            if np.isnan(track.value[:, column]).all():
                matching.excuse(series.case, series.setup)
            elif (bound := matching.bound(series.case, series.setup)) is not None:
                found[series] = bound
    return found


def _breaches(
    history: History, bounds: dict[Series, float], changes: list[Change], ended: set[Series]
) -> list[Change]:
    by_series = defaultdict(list)
    for change in changes:
        by_series[change.series].append(change)
    current = {series: bound for series, bound in bounds.items() if series not in ended}
    return [found for track in history.tracks for found in breaches(track, current, by_series)]
