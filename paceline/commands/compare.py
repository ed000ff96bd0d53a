"""`paceline compare`"""

from paceline import accepted, config
from paceline.collectors import cache, pairing, store
from paceline.collectors.errors import InputError
from paceline.collectors.git import Git
from paceline.collectors.project import Project, Revision
from paceline.messages import print_json, progress, say
from paceline.reporter.comparison import Comparison


def main(
    base: str,
    head: str | None,
    workloads: tuple[str, ...],
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    budget: float | None,
    as_json: bool,
    markdown: bool,
) -> int:
    workspace = config.find()
    project = workspace.project(workloads, devices, quick=quick, label=machine)
    old, new = _revisions(project, base, head)
    acceptances = accepted.brought_since(workspace, old.commit)
    say(f"Comparing {new} against {old}")
    with progress() as bar:
        run = pairing.compare(project, old, new, bar, budget or pairing.DEFAULT_BUDGET)
    store.save(project.results, run)
    cache.trim(project.cache)
    comparison = Comparison(run, acceptances)
    if as_json:
        print_json(comparison.as_json())
    elif markdown:
        from paceline.reporter import markdown as forms

        print(forms.comparison(comparison), end="")
    else:
        from paceline.reporter.terminal import show_comparison

        show_comparison(comparison)
    return comparison.exit_code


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
