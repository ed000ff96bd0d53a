"""`paceline accept`"""

from paceline import acceptance_files
from paceline.loading import load_findings
from paceline.messages import say
from paceline.workspace import Workspace, find_workspace
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError
from paceline_reporter.findings.acceptance import BROKEN, Acceptance
from paceline_reporter.findings.judging import Findings
from paceline_reporter.findings.pair_values import pair_values
from paceline_reporter.quantities import counted, relative


def main(targets: tuple[str, ...], reason: str, before: str | None, size: float | None) -> ExitCode:
    workspace = find_workspace()
    if not reason.strip():
        raise InputError("say why, with --reason")
    if before and (targets or size is not None):
        raise InputError("--before takes no finding and no --size")
    if size is not None:
        if not targets:
            raise InputError("--size needs the series' names or patterns")
        acceptances = [Acceptance(reason, dict.fromkeys(targets, size))]
    elif before:
        acceptances = [_past(workspace, load_findings(workspace), before, reason)]
    else:
        findings = load_findings(workspace)
        compared = [] if targets else _compared(workspace, findings, reason)
        acceptances = compared or _from_findings(findings, targets, reason)
    for acceptance in acceptances:
        path = acceptance_files.write(workspace, acceptance).relative_to(workspace.root)
        what = (
            f"everything before {before}" if before else counted(len(acceptance.series), "series")
        )
        say(f"Accepted {what} in {path}. Commit that file.")
    return ExitCode.FINE


def _percent(share: float | None) -> float | str:
    return BROKEN if share is None else round(share * 100, 1)


def _past(workspace: Workspace, findings: Findings, name: str, reason: str) -> Acceptance:
    git = Git(workspace.root)
    if workspace.repository and (sha := git.find(name)):
        return Acceptance(reason, before=sha, date=git.date(sha))
    commits = (c for track in findings.history.tracks for c in track.commits)
    found = {commit.id: commit for commit in commits if commit.id.startswith(name)}
    commit = found.get(name) or (len(found) == 1 and next(iter(found.values())))
    if not commit:
        raise InputError(f"{name!r} names {len(found)} commits in git and the results, not one")
    return Acceptance(reason, before=commit.id, date=commit.date)


def _compared(workspace: Workspace, findings: Findings, reason: str) -> list[Acceptance]:
    """The regressions of the newest comparison of HEAD, unless the history shows them as well."""
    head = Git(workspace.root).find("HEAD") if workspace.repository else None
    runs = [run for run in findings.history.paired if run.commit == head]
    if not runs or any(c.is_open and c.commit.id == head for c in findings.changes):
        return []
    run = max(runs, key=lambda run: run.moment)
    assert run.paired
    sizes = {
        run.series_of(pair.head): _percent(relative(*pair_values(pair)))
        for pair in run.paired.with_metrics()
        if pair.verdict == "regression" and not (pair.is_echo and pair.head.metric)
    }
    return [Acceptance(reason, sizes)] if sizes else []


def _from_findings(findings: Findings, targets: tuple[str, ...], reason: str) -> list[Acceptance]:
    acceptances = []
    for finding, changes in findings.pick(targets):
        sizes = {change.name: _percent(change.share) for change in reversed(changes)}
        acceptances.append(Acceptance(reason, sizes, commit=finding.worst.commit.id))
    return acceptances
