"""Which findings a nightly run has not reported before."""

import msgspec

from paceline.workspace import Workspace
from paceline_collectors.results import store
from paceline_collectors.results.branch import Branch
from paceline_collectors.system.files import write_whole
from paceline_reporter.findings.acceptance import current_name
from paceline_reporter.findings.changes import Change
from paceline_reporter.findings.grouping import Finding
from paceline_reporter.findings.judging import Findings

# More data may move a change by a few commits.
_LEEWAY = 2
_FILE = "announced"


class _Entry(msgspec.Struct, frozen=True):
    series: str
    commit: str
    previous: str | None = None
    kind: str = "regression"
    confirmed: bool = True


class _Report(msgspec.Struct):
    changes: list[_Entry]


def known(workspace: Workspace, branch: Branch | None) -> list[_Entry]:
    """From this folder's last nights, and from the published site, which a fresh clone has too."""
    local = store.scratch(workspace.results) / _FILE
    entries = []
    for data in (
        local.read_bytes() if local.exists() else None,
        branch and branch.read("findings.json"),
    ):
        try:
            entries += msgspec.json.decode(data or b"", type=_Report).changes
        except msgspec.DecodeError:
            continue  # none yet; at worst a finding is reported twice
    return [
        entry for entry in dict.fromkeys(entries) if entry.confirmed and entry.kind == "regression"
    ]


def new(findings: Findings, earlier: list[_Entry]) -> list[Finding]:
    position = {commit.id: commit.position or 0 for commit in findings.history.log.line}

    def was_reported(change: Change, entry: _Entry) -> bool:
        if not change.span or entry.commit not in position:
            return entry.commit == change.commit.id
        first, last = position.get(entry.previous or "", 0), position[entry.commit]
        # An exact match elsewhere means that the entry is spoken for, and this is another drop.
        leeway = 0 if (current_name(entry.series), entry.commit) in exact else _LEEWAY
        return first - leeway < change.span[1] and change.span[0] < last + leeway

    exact = {
        (change.name, change.commit.id)
        for change in findings.changes
        if change.kind == "regression"
    }
    by_series: dict[str, list[_Entry]] = {}
    for entry in earlier:
        by_series.setdefault(current_name(entry.series), []).append(entry)
    return [
        finding
        for finding in findings.regressions("open")
        if not any(
            was_reported(c, entry) for c in finding.changes for entry in by_series.get(c.name, [])
        )
    ]


def remember(workspace: Workspace, findings: Findings, earlier: list[_Entry]) -> None:
    changes = [change for finding in findings.regressions("open") for change in finding.changes]
    entries = [_Entry(c.name, c.commit.id, c.previous.id if c.previous else None) for c in changes]
    report = _Report(list(dict.fromkeys(earlier + entries)))
    write_whole(store.scratch(workspace.results) / _FILE, msgspec.json.encode(report))
