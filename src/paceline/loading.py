"""From stored results to findings, and to the site."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from paceline import acceptance_files, gitlog
from paceline.messages import say
from paceline.workspace import Workspace
from paceline_collectors.builds import cache
from paceline_collectors.builds.git import GitError
from paceline_collectors.errors import InputError
from paceline_collectors.results import store
from paceline_collectors.results.branch import Branch, stamped_runs
from paceline_collectors.system.files import lock
from paceline_collectors.thresholds import Thresholds
from paceline_reporter.findings.judging import Findings, judge
from paceline_reporter.findings.recalling import RecallingDetector
from paceline_reporter.history import ordering, remembering


def _published(workspace: Workspace) -> Branch | None:
    if workspace.repository is None:
        return None
    branch = workspace.pages()
    # A shallow clone has neither the branch nor the commits that it speaks of.
    if not branch.tip and branch.git.is_shallow() and not store.paths(workspace.results):
        with suppress(GitError):
            branch = branch.fetched()
            branch.git.deepen(branch.remote)
    return branch


def _kept(workspace: Workspace, shelf: str) -> Path:
    return cache.location() / shelf / hashlib.sha256(bytes(workspace.results)).hexdigest()[:12]


def load_history(
    workspace: Workspace, branch: Branch | None = None, tip: str = "HEAD"
) -> ordering.History:
    """From the results folder and the Pages branch together, along the first parents of `tip`."""
    unreadable: dict[str, str] = {}
    source = partial(stamped_runs, workspace.results, branch or _published(workspace), unreadable)
    table = remembering.read(source, _kept(workspace, "readings"))
    loaded = ordering.build(table, lambda ids: gitlog.read(workspace.repository, ids, tip))
    loaded.unreadable = unreadable
    for name, cause in unreadable.items():
        say(f"Unreadable: results/{name}: {cause}")
    return loaded


def load_findings(
    workspace: Workspace, branch: Branch | None = None, tip: str = "HEAD"
) -> Findings:
    loaded = load_history(workspace, branch, tip)
    detector = RecallingDetector(_kept(workspace, "steps"))
    findings = judge(
        loaded,
        Thresholds(workspace.config.shares()),
        acceptance_files.with_arrivals(workspace, tip),
        detector,
    )
    detector.save()
    return findings


def site_files(
    workspace: Workspace, findings: Findings, earlier: set[str]
) -> Iterator[tuple[str, bytes]]:
    from paceline_reporter.site import pages  # `check` and `export` do without Jinja

    chosen = workspace.config.templates
    templates = workspace.root / chosen if chosen else None
    if templates and not templates.is_dir():
        raise InputError(f"`templates` names {chosen!r}, which is no folder")
    title = workspace.config.title or findings.history.log.url.rpartition("/")[2] or "Paceline"
    return pages.render(
        findings,
        pages.Options(title, datetime.now(UTC), cache.location() / "site", templates, earlier),
    )


def write_site(workspace: Workspace, findings: Findings, folder: Path) -> None:
    from paceline_reporter.site import output

    if folder.resolve().is_relative_to(workspace.results):
        raise InputError("the site cannot go inside results/; choose another --out folder")
    with lock(folder / ".paceline-lock"):
        output.write(folder, site_files(workspace, findings, output.owned_in(folder)))
