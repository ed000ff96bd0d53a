"""`paceline nightly`"""

import time
from collections.abc import Callable
from functools import partial

from paceline import loading, publishing
from paceline.github import actions
from paceline.messages import progress, say
from paceline.nightly import announcements
from paceline.nightly.night import Night
from paceline.workspace import Workspace, find_workspace
from paceline_collectors.builds import cache
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError, OperationError
from paceline_collectors.project import Project
from paceline_collectors.results import store
from paceline_collectors.results.branch import Branch
from paceline_collectors.system.files import try_lock
from paceline_reporter.findings.grouping import Finding
from paceline_reporter.output import markdown
from paceline_reporter.output.terminal import show_findings

# More findings in one night have one cause, and would only flood the tracker.
_IN_SUMMARY = 10
# Seconds.
_DEFAULT_BUDGET = 3600


def main(
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    budget: float | None,
    shard: str | None,
    remote: str | None,
    branch: str | None,
    issues: bool,
) -> ExitCode:
    workspace = find_workspace()
    project = workspace.project((), devices, quick=quick, label=machine, shard=shard)
    if issues and not actions.client():
        raise InputError("--issues needs GITHUB_TOKEN and GITHUB_REPOSITORY")
    has_remote = remote or workspace.config.remote in Git(workspace.root)("remote").split()
    pages = workspace.pages(remote, branch) if has_remote else None
    name = "nightly-{}-of-{}".format(*project.shard or (1, 1))
    if not (held := try_lock(store.scratch(project.results) / f"{name}.lock")):
        say("Another nightly run is at work here.")
        return ExitCode.FINE
    with held:
        return _night(
            workspace, project, pages, time.monotonic() + (budget or _DEFAULT_BUDGET), issues
        )


def _night(
    workspace: Workspace,
    project: Project,
    pages: Branch | None,
    deadline: float,
    issues: bool,
) -> ExitCode:
    git = Git(project.repository)
    tip = publishing.mainline(git, pages.remote) if pages else git.resolve("HEAD")
    pages = pages and pages.fetched()
    earlier = announcements.known(workspace, pages)
    with progress() as bar:
        night = Night(workspace, project, pages, tip, deadline, bar)
        night.run()
    cache.keep_bounded(project.cache)

    findings = loading.load_findings(workspace, pages, tip)
    loading.write_site(workspace, findings, workspace.root / "site")
    news = announcements.new(findings, earlier)
    site = actions.site_url(workspace.config.url)
    summary = [f"### Paceline: {findings.status}, {len(news)} new\n"]
    actions.write_summary("\n".join(summary + [_text(f, site) for f in news[:_IN_SUMMARY]]))
    if news:
        show_findings(findings)
    failed = night.failed
    steps: list[Callable[[], object]] = (
        [partial(publishing.publish, workspace, pages, tip)] if pages else []
    )
    if issues:
        steps.append(partial(_open_issues, news, site))
    for step in steps:
        try:
            step()
        except OperationError as error:  # the other step, and the verdict, still count
            say(f"Error: {error}")
            failed = True
    announcements.remember(workspace, findings, earlier)
    say(f"{findings.status}; {len(news)} new.")
    if failed:
        return ExitCode.FAILED
    if news:
        return ExitCode.REGRESSION
    return ExitCode.NO_VERDICT if night.undecided or findings.history.unreadable else ExitCode.FINE


def _text(finding: Finding, site: str) -> str:
    return markdown.finding(finding, site and site + finding.page)


def _open_issues(news: list[Finding], site: str) -> None:
    github = actions.client()
    assert github
    for finding in news[:_IN_SUMMARY]:
        worst, commit = finding.worst, finding.suspects[-1].short
        title = f"{worst.headline.capitalize()} at {commit}: {markdown.code(worst.name)}"
        if github.open_issue(finding.id, title, _text(finding, site)):
            say(f"Opened an issue for finding {finding.id}.")
