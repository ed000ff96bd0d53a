"""`paceline bisect`"""

from paceline.culprits import Bisection
from paceline.messages import print_json, progress, say
from paceline.workspace import find_workspace
from paceline_collectors.builds import cache
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError
from paceline_reporter.findings.comparison import operator_lines
from paceline_reporter.output.terminal import console, plain


def main(
    good: str | None,
    bad: str | None,
    workloads: tuple[str, ...],
    devices: tuple[str, ...],
    quick: bool,
    machine: str,
    budget: float | None,
    as_json: bool,
) -> ExitCode:
    workspace = find_workspace()
    git = Git(workspace.root)
    if good and not bad and ".." in good:
        good, bad = good.split("..", 1)
    if good and bad:
        git.deepen_for(good)
        project = workspace.project(workloads, devices, quick=quick, label=machine)
        bisection = Bisection(project, git.resolve(good), git.resolve(bad))
    else:
        from paceline.loading import load_findings

        picked = load_findings(workspace).pick((good,) if good else ())
        if len(picked) > 1:
            raise InputError(f"{good!r} matches several findings; name one by its id")
        bisection = Bisection.of_finding(workspace, *picked[0])
    with progress() as bar:
        answer = bisection.run(bar, budget)
    cache.keep_bounded(bisection.project.cache)
    if answer.note:
        say(f"No culprit: {answer.note}")
    if as_json:
        print_json(
            {
                "commit": answer.culprit,
                "candidates": answer.candidates,
                "series": answer.series,
                "note": answer.note,
            }
        )
    else:
        out = console()
        out.print(plain("Culprit:" if answer.culprit else "Not ruled out:", "bold"))
        for commit in answer.candidates:
            out.print(plain(git("log", "-1", "--no-show-signature", "--format=  %h %s", commit)))
        for name, text in operator_lines(answer.pair) if answer.pair else []:
            out.print(plain(f"    {name}: {text}"))
    if answer.culprit:
        return ExitCode.FINE
    return ExitCode.FAILED if answer.failed else ExitCode.NO_VERDICT
