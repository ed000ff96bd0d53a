"""`paceline publish`"""

from paceline import loading
from paceline.messages import say
from paceline.publishing.mainline import mainline
from paceline.publishing.publish import publish_results, publish_site, site_prefix
from paceline.workspace import find_workspace
from paceline_collectors.errors import ExitCode, InputError


def main(remote: str | None, branch: str | None) -> ExitCode:
    workspace = find_workspace()
    published = workspace.published(remote, branch)
    git, remote = published.site.git, published.site.remote
    if remote not in git("remote").split():
        raise InputError(f"this repository has no remote {remote!r}")
    tip, published = mainline(git, remote), published.fetched()
    findings = loading.load_findings(workspace, published, tip)
    pushed = (
        [published.results.name] if publish_results(workspace, published, findings.records) else []
    )
    if publish_site(workspace, published := published.fetched(), tip):
        pushed.append(f"{published.site.name} {site_prefix(published)}".rstrip())
    outcome = f"Published to {' and '.join(pushed)} on" if pushed else "Nothing new for"
    say(f"{findings.status}. {outcome} {remote}.")
    return ExitCode.FINE
