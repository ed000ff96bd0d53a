"""The one object behind every output: what changed, where, and whether it still matters."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from paceline.collectors.errors import InputError
from paceline.collectors.patterns import matches
from paceline.collectors.record import CODE_VERSION

from .acceptance import Acceptance
from .breakage import breakages
from .changes import Change
from .commits import Commit
from .confirmation import confirm
from .detection.scales import SMALLEST
from .detection.verdicts import Fitted, detect
from .history import History
from .quantities import counted
from .readings import Series
from .settling import accept

_STATUS_ORDER = ("open", "unconfirmed", "accepted", "recovered", "confirmed", "cleared")


def _rank(change: Change) -> tuple[bool, int, float]:
    return change.kind != "regression", _STATUS_ORDER.index(change.status), -change.severity


@dataclass(eq=False)
class Finding:
    """The changes of one kind in one range of commits, worst first."""

    changes: list[Change]
    # The commits that could have done it, oldest first.
    suspects: list[Commit]
    # The last commit known to be free of it.
    good: Commit | None

    @property
    def worst(self) -> Change:
        return self.changes[0]

    @cached_property
    def id(self) -> str:
        ends = self.good and self.good.id, self.suspects[-1].id, self.worst.kind
        return hashlib.sha256(repr(ends).encode()).hexdigest()[:8]

    @property
    def page(self) -> str:
        return f"findings/{self.id}.html"

    @property
    def blame(self) -> str:
        last = self.suspects[-1]
        if len(self.suspects) == 1 or not self.good:
            return f"{last.short} {last.subject}".rstrip()
        return f"{self.good.short}..{last.short}, {len(self.suspects):,} commits"

    def answers_to(self, target: str) -> bool:
        by_commit = any(
            c.id == target or (len(target) > 3 and c.id.startswith(target)) for c in self.suspects
        )
        return target == self.id or by_commit

    @property
    def environment(self) -> dict[str, tuple[str, str]]:
        return {key: moved for c in self.changes for key, moved in c.environment.items()}


@dataclass
class Findings:
    history: History
    items: list[Finding]
    fits: dict[Series, Fitted]
    # The least change worth a flag, by series name.
    smallest: Callable[[str], float]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for finding in self.items for change in finding.changes]

    def regressions(self, status: str) -> list[Finding]:
        return [f for f in self.items if (f.worst.kind, f.worst.status) == ("regression", status)]

    def pick(self, targets: tuple[str, ...]) -> list[tuple[Finding, list[Change]]]:
        """Open regressions by finding, commit or series; with no target, the only one there is."""
        pressing = [(f, [c for c in f.changes if c.is_open]) for f in self.items if f.worst.is_open]
        listing = "".join(f"\n  {f.id}  {f.blame}" for f, _ in pressing[:20])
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
        if history.unplaced:
            doubts.append(
                f"this shallow clone lacks {counted(history.unplaced, 'measured commit')}, "
                "ordered by date instead; run `git fetch --unshallow`"
            )
        failing = [c for c in self.changes if c.what == "failure" and c.status == "unconfirmed"]
        crashes = [c for c in failing if not c.reason.startswith("invalid")]
        return doubts + [f"{c.name} failed at {c.commit.short}: {c.detail}" for c in crashes[:10]]

    @property
    def exit_code(self) -> int:
        if self.regressions("open"):
            return 1
        return 4 if self.doubts or not self.history.tracks else 0

    @property
    def status(self) -> str:
        if not self.history.tracks:
            return "No results yet"
        confirmed, suspected = len(self.regressions("open")), len(self.regressions("unconfirmed"))
        line = counted(confirmed, "open regression") if confirmed else "No open regressions"
        return line + f", {suspected:,} unconfirmed" * bool(suspected)

    def as_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "changes": [
                _change_json(c, f) for f in self.items for c in f.changes if c.state != "cleared"
            ],
            "unreadable": self.history.unreadable,
        }


def _change_json(change: Change, finding: Finding) -> dict[str, Any]:
    return {
        "series": change.name,
        "machine": change.series.machine_name,
        "kind": change.kind,
        "commit": change.commit.id,
        "previous": change.previous and change.previous.id,
        "before": change.before,
        "after": change.after,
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
        "finding": finding.id,
        "candidates": len(finding.suspects),
        "culprit": finding.suspects[0].id if len(finding.suspects) == 1 else None,
    }


def _range(change: Change, history: History) -> tuple[Commit | None, list[Commit]]:
    """The last commit before a change, and those that could have made it."""
    commits, line = change.track.commits, history.log.line
    first, last = change.doubt or (change.previous_row, change.row)
    if first is None:
        return None, [commits[last]]
    start, end = change.narrowed or (commits[first].position, commits[last].position)
    if start is None or end is None:
        return commits[first], commits[first + 1 : last + 1]
    return line[start], line[start + 1 : end + 1]


def _grouped(changes: list[Change], history: History) -> list[Finding]:
    """One finding per kind and range. A change joins a narrower one that its range holds, if it is
    the same step: placed at the same commit, or in the same series on another machine."""
    ranged = [(change, *_range(change, history)) for change in changes]
    findings: dict[tuple[object, ...], Finding] = {}
    narrower: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for change, good, suspects in sorted(ranged, key=lambda item: len(item[2])):
        ties = [(change.kind, change.name), (change.kind, change.previous, change.commit)]
        key = (change.kind, good and good.id, suspects[-1].id)
        ids = {commit.id for commit in suspects}
        inside = (
            finding
            for tie in ties
            for finding in narrower[tie]
            if change.what != "drift" and {finding.suspects[0].id, finding.suspects[-1].id} <= ids
        )
        finding = findings.get(key) or next(inside, None)
        finding = finding or findings.setdefault(key, Finding([], suspects, good))
        finding.changes.append(change)
        for tie in ties:
            if finding not in narrower[tie]:
                narrower[tie].append(finding)
    for finding in findings.values():
        finding.changes.sort(key=_rank)
    return sorted(findings.values(), key=lambda finding: _rank(finding.worst))


def judge(
    history: History,
    thresholds: Mapping[str, float] | None = None,
    acceptances: Iterable[tuple[Acceptance, str]] = (),
) -> Findings:
    """`thresholds` are shares by name pattern; each acceptance has the commit that brought it."""

    def smallest(name: str) -> float:
        rules = reversed([*(thresholds or {}).items()])
        return next((share for pattern, share in rules if matches(pattern, name)), SMALLEST)

    changes, fits = list[Change](), dict[Series, Fitted]()
    for track in history.tracks:
        found, fitted = detect(track, smallest)
        changes += [*found, *breakages(track)]
        fits |= fitted
    changes = confirm(changes, history, smallest)
    for change in changes:
        if change.is_open and CODE_VERSION in change.environment:
            change.state, change.accepted_because = "accepted", "the benchmark's own code changed"
    line = {commit.id: commit for commit in history.log.line}
    for acceptance, arrival in acceptances:
        anchor = line.get(acceptance.before or acceptance.commit)
        accept(acceptance, anchor or (None if acceptance.before else line.get(arrival)), changes)
    return Findings(history, _grouped(changes, history), fits, smallest)
