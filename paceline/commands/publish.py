"""`paceline publish`"""

from paceline import publishing
from paceline.collectors.errors import InputError
from paceline.messages import say
from paceline.workspace import find_workspace


def main(remote: str | None, branch: str | None) -> int:
    workspace = find_workspace()
    pages = workspace.pages(remote, branch)
    if pages.remote not in pages.git("remote").split():
        raise InputError(f"this repository has no remote {pages.remote!r}")
    done = publishing.publish(workspace, pages, publishing.mainline(pages.git, pages.remote))
    where = f"{pages.remote}/{pages.name}" + f", in {done.prefix}" * bool(done.prefix)
    say(f"{done.findings.status}. {'Published to' if done.pushed else 'Nothing new for'} {where}.")
    return 0
