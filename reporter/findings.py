"""The one object behind every output: what changed, where, and whether it still matters."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .breakage import breakages
from .changes import Change
from .commits import Commit
from .detection import detect
from .history import History
from .quantities import counted

_STATUS_ORDER = ("open", "unconfirmed", "accepted", "recovered", "confirmed")


def _rank(change: Change) -> tuple[bool, int, float]:
    return change.kind != "regression", _STATUS_ORDER.index(change.status), -change.severity


@dataclass(eq=False)
class Finding:
    """The changes of one kind in one range of commits, worst first."""

    changes: list[Change]
    # The commits that could have done it, oldest first.
    suspects: list[Commit]

    @property
    def worst(self) -> Change:
        return self.changes[0]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(repr(_group(self.worst)).encode()).hexdigest()[:8]

    @property
    def blame(self) -> str:
        worst = self.worst
        if len(self.suspects) == 1 or not worst.previous:
            return f"{worst.commit.short} {worst.commit.subject}".rstrip()
        return f"{worst.previous.short}..{worst.commit.short}, {len(self.suspects):,} commits"

    @property
    def environment(self) -> dict[str, tuple[str, str]]:
        return {key: moved for c in self.changes for key, moved in c.environment.items()}


@dataclass
class Findings:
    history: History
    items: list[Finding]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for finding in self.items for change in finding.changes]

    def regressions(self, status: str) -> list[Finding]:
        return [f for f in self.items if (f.worst.kind, f.worst.status) == ("regression", status)]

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
        return doubts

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
            "changes": [_change_json(c, f) for f in self.items for c in f.changes],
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
    }


def _group(change: Change) -> tuple[str, str, str]:
    return change.previous.id if change.previous else "", change.commit.id, change.kind


def _suspects(change: Change, history: History) -> list[Commit]:
    previous, commit = change.previous, change.commit
    if previous and previous.position is not None and commit.position is not None:
        return history.log.line[previous.position + 1 : commit.position + 1]
    first = change.row if change.previous_row is None else change.previous_row + 1
    return change.track.commits[first : change.row + 1]


def judge(history: History) -> Findings:
    groups = defaultdict(list)
    for change in sorted(
        (c for track in history.tracks for c in (*detect(track), *breakages(track))), key=_rank
    ):
        groups[_group(change)].append(change)
    return Findings(history, [Finding(g, _suspects(g[0], history)) for g in groups.values()])
