"""`paceline comment`"""

from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from paceline import gitlog, reviewed_files
from paceline.github import actions
from paceline.github.api import GitHub
from paceline.messages import say
from paceline.web import WebError
from paceline.workspace import Workspace, find_workspace
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.results import public, store
from paceline_collectors.results.format import Run
from paceline_reporter.findings.comparison import Comparison
from paceline_reporter.findings.excusing import with_acceptances
from paceline_reporter.findings.result import Result
from paceline_reporter.output import markdown

# GitHub drops a step summary over 1 MiB.
_SUMMARY_LIMIT = 1_000_000


def main(results: Path | None, pull_request: int | None) -> ExitCode:
    workspace = find_workspace()
    run = _newest_comparison(workspace, results)
    assert run.paired
    # Another job's results bring their acceptances with them; this checkout is not theirs.
    acceptances = [] if results else reviewed_files.brought_since(workspace, run.paired.base)
    comparison = Comparison(with_acceptances(public.run_of(run), acceptances))
    site = actions.site_url(workspace.config.address)

    def link(result: Result) -> str:
        return site and f"{site}index.html#search={quote(result.series[:200], safe='')}"

    repository = gitlog.web_url(Git(workspace.root)) if workspace.repository else ""
    written = partial(markdown.comparison, comparison, site, link, repository=repository)
    text = written()
    if not actions.write_summary(written(_SUMMARY_LIMIT)):
        print(text, end="")
    if (github := actions.client()) is None:
        say("No comment: GITHUB_TOKEN and GITHUB_REPOSITORY are not both set.")
        return ExitCode.FINE
    try:
        if number := pull_request or _number(github):
            done = github.comment(number, text, only_update=not comparison.is_news)
            say(f"{done} on pull request {number}.")
    except WebError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        say(
            "No comment: this token may not write one (403). Give the job `pull-requests: write`. "
            "Forks and Dependabot never get that; for them, use the workflow_run job that "
            "`paceline init` writes."
        )
    return ExitCode.FINE


def _newest_comparison(workspace: Workspace, folder: Path | None) -> Run:
    unreadable: dict[str, str] = {}
    runs = [run for run in store.load(folder or workspace.results, unreadable) if run.paired]
    if not folder and workspace.repository:  # results that are checked in may hold older ones
        own = {Git(workspace.root).find("HEAD"), actions.event("pull_request", "head", "sha")}
        runs = [run for run in runs if run.commit in own] or runs
    if not runs:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in list(unreadable.items())[:5])
        raise InputError(f"there is no comparison to report; run `paceline compare` first{causes}")
    return max(runs, key=lambda run: run.moment)


def _number(github: GitHub) -> int | None:
    """Only from what GitHub itself vouches for: never from the results."""
    if actions.event("merge_group"):
        return None
    if isinstance(number := actions.event("pull_request", "number"), int):
        return number
    keys = (("head_repository", "full_name"), ("head_branch",), ("head_sha",))
    head = [actions.event("workflow_run", *key) for key in keys]
    if not all(isinstance(part, str) for part in head):
        raise InputError("this job has no pull request; name one with --pull-request")
    if (found := github.pull_request(*head)) is None:
        say("No comment: the commit is no longer the head of one open pull request.")
    return found
