"""`paceline nightly`"""

import time
from collections.abc import Callable
from functools import partial

from paceline import actions, announcements, loading, publishing
from paceline.collectors import cache, store
from paceline.collectors.errors import InputError, OperationError
from paceline.collectors.files import try_lock
from paceline.collectors.git import Git
from paceline.collectors.project import Project
from paceline.collectors.published import Branch
from paceline.messages import progress, say
from paceline.night import Night
from paceline.reporter import markdown
from paceline.reporter.grouping import Finding
from paceline.reporter.terminal import show_findings
from paceline.workspace import Workspace, find_workspace

_IN_SUMMARY = 10


def main(
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    budget: float | None,
    shard: str | None,
    remote: str | None,
    branch: str | None,
    issues: bool,
) -> int:
    workspace = find_workspace()
    project = workspace.project((), devices, quick=quick, label=machine, shard=shard)
    if issues and not actions.client():
        raise InputError("--issues needs GITHUB_TOKEN and GITHUB_REPOSITORY")
    has_remote = remote or workspace.config.remote in Git(workspace.root)("remote").split()
    pages = workspace.pages(remote, branch) if has_remote else None
    name = "nightly-{}-of-{}".format(*project.shard or (1, 1))
    if not (held := try_lock(store.scratch(project.results) / f"{name}.lock")):
        say("Another nightly run is at work here.")
        return 0
    with held:
        return _night(workspace, project, pages, time.monotonic() + (budget or 3600), issues)


def _night(
    workspace: Workspace,
    project: Project,
    pages: Branch | None,
    deadline: float,
    issues: bool,
) -> int:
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
    for step in steps + [partial(_open_issues, news, site)] * issues:
        try:
            step()
        except OperationError as error:  # the other step, and the verdict, still count
            say(f"Error: {error}")
            failed = True
    announcements.remember(workspace, findings, earlier)
    say(f"{findings.status}; {len(news)} new.")
    return (
        3 if failed else 1 if news else 4 if night.undecided or findings.history.unreadable else 0
    )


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
