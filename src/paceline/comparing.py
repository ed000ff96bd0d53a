"""Compares two revisions so that what differs between them is measured, or else named."""

from collections.abc import Iterable
from dataclasses import replace

from paceline.config import Config
from paceline.differences import PRODUCT_KEYS, Differences
from paceline.messages import Bar, say
from paceline_collectors.compare import schedule
from paceline_collectors.compare.budget import Budget
from paceline_collectors.compare.terms import Terms
from paceline_collectors.measure.sides import Both
from paceline_collectors.project import Project, Revision
from paceline_collectors.results import store
from paceline_collectors.results.format import Pair, Run
from paceline_collectors.worker.protocol import EVERY_WORKLOAD
from paceline_reporter.findings.comparison import Comparison


def products(
    project: Project,
    base: Revision,
    head: Revision,
    bar: Bar,
    budget: Budget,
    *,
    only: set[str] | None = None,
    profile: bool = True,
) -> Run:
    """Both sides run the working tree's workloads, as the history's points do. The run is saved,
    even if it is interrupted."""
    run = _of_products(Differences.between(project, base, head), bar, budget, only, profile)
    store.save(project.results, run)
    if run.paired and run.paired.was_interrupted:
        raise KeyboardInterrupt
    return run


def whatever_differs(differences: Differences, bar: Bar, budget: Budget) -> Run:
    """Where only the workloads differ, each side runs its own."""
    if not differences.is_only_an_edit:
        return _of_products(differences, bar, budget, None, profile=True)
    revisions = differences.revisions.map(lambda each: replace(each, has_own_workloads=True))
    run = schedule.compare(
        _projects(differences, differences.keys),
        revisions,
        listener(bar, "Differs"),
        budget,
        Terms(differences.project.thresholds, None),
    )
    assert run.paired
    run.paired.edits, run.paired.is_edit = differences.edits, True
    for pair in run.paired.with_metrics():
        _excuse(pair)
    return run


def _of_products(
    differences: Differences, bar: Bar, budget: Budget, only: set[str] | None, profile: bool
) -> Run:
    projects = _projects(differences, [key for key in differences.keys if key in PRODUCT_KEYS])
    is_of_files = all(side.is_commit for side in differences.revisions) and not differences.keys
    run = schedule.compare(
        projects,
        differences.revisions,
        listener(bar, "Regression"),
        budget,
        Terms(differences.project.thresholds, only),
        profile=profile,
        files=differences.files if is_of_files else None,
    )
    assert run.paired
    run.paired.edits = differences.edits
    run.paired.has_other_workloads = differences.has_other_workloads
    if differences.files:
        from paceline import unmet_pins

        unmet_pins.mark(run, differences)
    return run


def listener(bar: Bar, word: str) -> schedule.Listener:
    def found(run: Run) -> None:
        for result in [each for each in Comparison(run).results if each.status == "regression"]:
            say(f"{word}: {result.series}, {result.headline}")

    return schedule.Listener(bar, found, say)


def _projects(differences: Differences, keys: Iterable[str]) -> Both[Project]:
    """In which each side has its own values for those keys of the config."""
    project = differences.project

    def of(config: Config) -> Project:
        own = config.for_project()
        own["params"] |= {EVERY_WORKLOAD: project.params.get(EVERY_WORKLOAD, {})}
        own["commands"] = {n: own["commands"].get(n, c) for n, c in project.commands.items()}
        return replace(project, **{key: own[key] for key in keys})

    return differences.configs.map(of)


def _excuse(pair: Pair) -> None:
    """The product is the same, so whatever moved is the edit's effect."""
    if pair.base.status == "failed" and pair.head.status == "ok":  # the edit mends it
        pair.base.status, pair.base.inapplicable = "skipped", True
    elif pair.head.is_wrong:
        pair.verdict = "failed"
    elif pair.verdict not in ("unchanged", "failed"):
        pair.verdict = "edited"
