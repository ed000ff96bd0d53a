"""The commit whose history is published."""

from paceline_collectors.builds.git import Git
from paceline_collectors.results.branch import RESULTS_BRANCH
from paceline_collectors.results.format import SITE_MANIFEST


def mainline(git: Git, remote: str) -> str:
    """Fetches the default branch, and gives its newest commit, here or there."""
    git.deepen(remote)
    head = git.listed(remote, "HEAD", "--symref")
    name = head[1].removeprefix("refs/heads/") if head[:1] == ["ref:"] else ""
    current = git.maybe("symbolic-ref", "-q", "--short", "HEAD")
    name = name or current or ""
    if not name or not git.listed(remote, f"refs/heads/{name}"):
        return git.find("HEAD") or ""
    ref = git.fetch(remote, name)
    # Where Paceline pushed the first branch, that is the default, and says nothing of the code.
    if (name == RESULTS_BRANCH or git.entry(ref, SITE_MANIFEST)) and git.find("HEAD") != git.find(
        ref
    ):
        return git.resolve("HEAD")
    is_ahead = current == name and git.is_ancestor(ref, "HEAD")
    return git.resolve("HEAD" if is_ahead else ref)
