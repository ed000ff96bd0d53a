"""`paceline publish`"""

from paceline import publishing
from paceline.messages import say
from paceline.workspace import find_workspace
from paceline_collectors.errors import ExitCode, InputError


def main(remote: str | None, branch: str | None) -> ExitCode:
    workspace = find_workspace()
    pages = workspace.pages(remote, branch)
    if pages.remote not in pages.git("remote").split():
        raise InputError(f"this repository has no remote {pages.remote!r}")
    done = publishing.publish(workspace, pages, publishing.mainline(pages.git, pages.remote))
    where = f"{pages.remote}/{pages.name}"
    if done.prefix:
        where += f", in {done.prefix}"
    say(f"{done.findings.status}. {'Published to' if done.pushed else 'Nothing new for'} {where}.")
    return ExitCode.FINE
