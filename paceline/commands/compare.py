"""`paceline compare`"""

import re
from pathlib import Path

from paceline import accepted
from paceline.collectors import cache, pairing, store
from paceline.collectors.errors import InputError
from paceline.collectors.git import Git
from paceline.collectors.project import Project, Revision
from paceline.messages import print_json, progress, say
from paceline.reporter.comparison import Comparison
from paceline.workspace import find_workspace


def main(
    base: str | None,
    head: str | None,
    workloads: tuple[str, ...],
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    budget: float | None,
    save: Path | None,
    as_json: bool,
    markdown: bool,
) -> int:
    workspace = find_workspace()
    project = workspace.project(workloads, devices, quick=quick, label=machine)
    old, new = _revisions(project, base or _base_of_pull_request(Git(project.repository)), head)
    acceptances = accepted.brought_since(workspace, old.commit)
    say(f"Comparing {new} against {old}")
    with progress() as bar:
        run = pairing.compare(project, old, new, bar, budget or pairing.DEFAULT_BUDGET)
    comparison = Comparison(run, acceptances)
    store.save(save or project.results, run)
    cache.keep_bounded(project.cache)
    if as_json:
        print_json(comparison.as_json())
    elif markdown:
        from paceline.reporter import markdown as forms

        print(forms.comparison(comparison), end="")
    else:
        from paceline.reporter.terminal import show_comparison

        show_comparison(comparison)
    return comparison.exit_code


def _base_of_pull_request(git: Git) -> str:
    from paceline import actions

    base, head = (actions.event("pull_request", side, "sha") for side in ("base", "head"))
    if not isinstance(base, str) or not re.fullmatch(r"[0-9a-f]{40,64}", base):
        raise InputError("name a BASE to compare with, such as main")
    # On GitHub's test merge, the base's tip of that moment is the first parent.
    parents = re.findall(
        r"^parent (\w+)$", git("cat-file", "commit", "HEAD").partition("\n\n")[0], re.MULTILINE
    )
    is_test_merge = parents[1:] == [head]
    base = parents[0] if is_test_merge else base
    if not git.find(base) or not is_test_merge:
        git.deepen()
        git.maybe("fetch", "-q", "origin", base)
    return base if is_test_merge else git.maybe("merge-base", base, "HEAD") or base


def _revisions(project: Project, base: str, head: str | None) -> tuple[Revision, Revision]:
    git = Git(project.repository)
    if head is None and ".." in base:
        base, head = base.replace("...", "..").split("..", 1)
    git.deepen_for(base)
    new = Revision(git.resolve(head)) if head else project.working_tree()
    if not git.find(base) and git.find(f"origin/{base}"):
        base = f"origin/{base}"
    old = git.resolve(base)
    name = git.maybe("rev-parse", "--symbolic-full-name", "--verify", "-q", base) or ""
    if base != "HEAD" and name.startswith(("refs/heads/", "refs/remotes/")):
        if not git.maybe("merge-base", old, new.commit):
            git.deepen()
        if not (fork := git.maybe("merge-base", old, new.commit)):
            hint = "; run `git fetch --unshallow`" * git.is_shallow()
            raise InputError(f"{base} shares no history with the head{hint}")
        old = fork
    return Revision(old), new
