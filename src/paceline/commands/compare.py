"""`paceline compare`"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from paceline import comparing, reviewed_files, settings, sides
from paceline.ci.base import base_of_the_job
from paceline.differences import Differences, new_data
from paceline.messages import print_json, progress, say
from paceline.reviewed_files import ACCEPTED
from paceline.settings import Spec
from paceline.workspace import Choice, Workspace, find_workspace
from paceline_collectors import limits
from paceline_collectors.builds.git import Git
from paceline_collectors.compare.budget import Budget
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.project import Project, Revision
from paceline_collectors.results import public, store
from paceline_collectors.results.format import Run
from paceline_collectors.system import cache
from paceline_collectors.system.files import write_whole
from paceline_reporter.findings import caveats, limits_held
from paceline_reporter.findings.acceptance import Acceptance
from paceline_reporter.findings.comparison import Comparison
from paceline_reporter.findings.excusing import with_acceptances


@dataclass(frozen=True)
class Outputs:
    save: Path | None
    as_json: bool
    markdown: bool
    html: Path | None
    junit: Path | None


def main(
    named: list[str],
    choice: Choice,
    budget: float | None,
    asked_limits: tuple[str, ...],
    outputs: Outputs,
) -> ExitCode:
    workspace = find_workspace()
    matching = limits.Matching(limits.parse(workspace.config.limits, asked_limits))
    specs = [Spec.of(side, workspace) for side in named]
    if len(specs) > 2 or any(spec.settings for spec in specs):
        with progress() as bar:
            specs += [Spec("", {})] * (len(specs) == 1)
            run = settings.compare(workspace, choice, specs, bar, Budget.of(budget))
        comparison = Comparison(_held(run, matching))
    else:
        comparison = _of_revisions(workspace, named, choice, Budget.of(budget), matching)
    store.save(outputs.save or workspace.results, comparison.run)
    cache.keep_bounded(cache.location())
    is_whole = not (choice.workloads or choice.devices or choice.params)
    is_whole = is_whole and all(map(sides.is_commit, named)) and not any(s.settings for s in specs)
    errors = matching.errors(_meaningless(workspace, matching.unmatched, is_whole))
    _tell(workspace, comparison, outputs, errors)
    if comparison.run.paired and comparison.run.paired.was_interrupted:
        sys.stdout.flush()
        raise KeyboardInterrupt
    if errors:
        raise InputError("\n".join(errors))
    return comparison.exit_code


def _held(run: Run, matching: limits.Matching) -> Run:
    assert run.paired
    run.paired.limits = limits_held.hold(run, matching)
    return run


def _meaningless(
    workspace: Workspace, unmatched: list[limits.Limit], is_whole: bool
) -> list[limits.Limit]:
    """The config's may be for cases that were left out, or that another machine measures."""
    configured = [limit for limit in unmatched if not limit.is_asked and is_whole]
    if configured:
        from paceline.loading import load_readings

        known = load_readings(workspace)[0].series
        configured = [c for c in configured if not any(c.is_for(s.case, s.setup) for s in known)]
    return configured + [limit for limit in unmatched if limit.is_asked]


def _of_revisions(
    workspace: Workspace,
    named: list[str],
    choice: Choice,
    budget: Budget,
    matching: limits.Matching,
) -> Comparison:
    base, head, *_ = *named, None, None
    project = sides.project_for(workspace, choice, named or ["HEAD"])
    if all(map(sides.is_commit, named)):
        old, new = _revisions(project, base or base_of_the_job(Git(project.repository)), head)
        acceptances = reviewed_files.brought_since(workspace, old.commit)
    else:
        old, acceptances = sides.revision(project, named[0]), []
        new = sides.revision(project, head) if head else project.working_tree()
        new = new if head or workspace.has_commits else replace(new, label="what is installed")
    differences = Differences.between(project, old, new)
    is_alike = old.name == new.name and not (differences.has_product or differences.edits)
    is_of_working_tree = old.is_commit and not head and not _is_meant(base, head)
    untracked = new_data(project) if is_of_working_tree else []
    if is_alike and old.is_commit and not _is_meant(base, head):
        more = f". {caveats.untracked(untracked)}" if untracked else ""
        raise InputError(
            f"both sides are {old}, so there is nothing to compare; for the last commit's "
            f"effect, use `compare HEAD~`, and to measure the noise, `compare HEAD HEAD`{more}"
        )
    say(f"Comparing {new} against {old}")
    for pattern, limit in differences.configs.base.limits.items():
        if (now := workspace.config.limits.get(pattern)) != limit:
            say(f"The base limits {pattern!r} to {limit}; here that is {now or 'gone'}.")
    with progress() as bar:
        run = comparing.whatever_differs(differences, bar, budget)
    older = reviewed_files.read(workspace, ACCEPTED, Acceptance) if matching.limits else {}
    return Comparison(
        with_acceptances(_held(run, matching), acceptances, older.values()), untracked
    )


def _tell(
    workspace: Workspace, comparison: Comparison, outputs: Outputs, errors: list[str]
) -> None:
    if outputs.as_json:
        print_json(comparison.as_json())
    elif outputs.markdown:
        from paceline_reporter.output import markdown as forms

        print(forms.comparison(Comparison(public.run_of(comparison.run))), end="")
        if comparison.untracked:  # the Markdown gets posted
            say(caveats.untracked(comparison.untracked))
    else:
        from paceline_reporter.output.terminal import show_comparison

        show_comparison(comparison)
    if outputs.html:
        from paceline.loading import comparison_page

        page = comparison_page(workspace, Comparison(public.run_of(comparison.run)))
        write_whole(outputs.html, page)
    if outputs.junit:
        from paceline_reporter.output import junit

        write_whole(
            outputs.junit, junit.of_comparison(Comparison(public.run_of(comparison.run)), errors)
        )


def _is_meant(base: str | None, head: str | None) -> bool:
    """Whether one name is given twice, to measure the noise."""
    names = [base, head] if head else (base or "").replace("...", "..").split("..")
    return len(names) == 2 and names[0] == names[1]


def _revisions(project: Project, base: str, head: str | None) -> tuple[Revision, Revision]:
    git = Git(project.repository)
    if head is None and ".." in base:
        base, head = base.replace("...", "..").split("..", 1)
    git.deepen_for(base)
    new = project.revision(git.resolve(head)) if head else project.working_tree()
    if not git.find(base) and git.find(f"origin/{base}"):
        base = f"origin/{base}"
    old = git.resolve(base)
    name = git.maybe("rev-parse", "--symbolic-full-name", "--verify", "-q", base) or ""
    if base != "HEAD" and name.startswith(("refs/heads/", "refs/remotes/")):
        if not git.maybe("merge-base", old, new.commit):
            git.deepen()
        if not (fork := git.maybe("merge-base", old, new.commit)):
            hint = "; run `git fetch --unshallow`" if git.is_shallow() else ""
            raise InputError(f"{base} shares no history with the head{hint}")
        # A head that the branch already holds has no fork point to go back to.
        old = old if head and fork == new.commit else fork
    return Revision(old), new
