"""Bisects a range of commits or releases, for `bisect` and `nightly`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from paceline import comparing, sides
from paceline.messages import Bar, say
from paceline.workspace import Choice, Workspace
from paceline_collectors.compare import bisection
from paceline_collectors.compare.budget import Budget
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.metrics.device import DEVICE_TIME, LAUNCHES
from paceline_collectors.project import BUILT_INS, Project
from paceline_collectors.results.format import Pair
from paceline_reporter.findings.comparison import Comparison
from paceline_reporter.findings.result import Result

if TYPE_CHECKING:
    from paceline_reporter.findings.changes import Change
    from paceline_reporter.findings.grouping import Finding

# Seconds per comparison; a bisection makes several.
DEFAULT_BUDGET = 120.0
# A finding's worst series may not repeat, so the next ones are measured too.
_SERIES_TRIED = 3
_OF_OPERATORS = ("", DEVICE_TIME.name, LAUNCHES.name)


@dataclass
class Answer:
    culprit: str | None
    candidates: list[str]
    series: str | None = None
    pair: Pair | None = None
    note: str = ""
    failed: bool = False
    # For a release: the other packages that changed with it, and may be the cause.
    other_packages: list[str] = field(default_factory=list)


@dataclass
class Bisection:
    project: Project
    good: str
    bad: str
    only: set[str] | None = None
    # Whether it is after a known regression, which no speed-up can stand in for.
    is_regression: bool = False

    @classmethod
    def of_finding(cls, workspace: Workspace, finding: "Finding", changes: list["Change"]) -> Self:
        """Measures the finding's worst series the way that they were measured."""
        timed = [change for change in changes if change.what not in ("failure", "limit")]
        if not timed or not finding.good or finding.good.position is None:
            raise InputError(
                f"finding {finding.id} is no change in speed between commits of this repository"
            )
        series = [change.series for change in timed[:_SERIES_TRIED]]
        worst = series[0]
        # A built-in may have been run by name, without being in the config.
        built_in = (worst.case.name,) if worst.case.name in BUILT_INS else ()
        devices = (worst.setup.device,) if worst.setup.device else ()
        setup, label = worst.setup, worst.machine.label
        choice = Choice(built_in, devices, setup.quick, label, threads=setup.threads)
        project = sides.project_for(workspace, choice, [finding.good.id, finding.suspects[-1].id])
        return cls(
            project,
            finding.good.id,
            finding.suspects[-1].id,
            {s.name for s in series},
            is_regression=True,
        )

    def run(self, bar: Bar, budget: Budget) -> Answer:
        line = sides.line(self.project, self.good, self.bad)
        commits = [revision.name for revision in line]
        last: Pair | None
        other_packages = {}

        def measure(base: int, head: int) -> Comparison:
            ends = line[base], line[head]
            run = comparing.products(
                self.project,
                *ends,
                bar,
                budget,
                only=self.only,
                profile=head == base + 1,
            )
            found = Comparison(run)
            other_packages[base, head] = found.other_packages
            sizes = "".join(f", {result.headline}" for result in found.results[:1] if result.share)
            say(f"{ends[1]} against {ends[0]}: {found.status}{sizes}")
            return found

        ends = measure(0, len(commits) - 1)
        if (followed := self._to_follow(ends)) is None:
            reasons = [note for result in ends.results for note in result.notes]
            what = (
                "show no clear regression"
                if self.is_regression or ends.counts["inconclusive"]
                else "could not be compared"
                if ends.exit_code is ExitCode.FAILED
                else "do not differ"
            )
            note = "; ".join([f"the two ends {what} ({ends.status})", *reasons[:1]])
            if not ends.results:
                note = "the configured workloads do not have the finding's series"
            return Answer(None, commits[1:], note=note, failed=ends.exit_code is ExitCode.FAILED)
        self.only, last = {followed.series}, followed.case_pair
        say(f"Following {followed.series}, {followed.headline}")

        def compare(base: int, head: int) -> Pair | None:
            nonlocal last
            found = [
                r
                for r in measure(base, head).series
                if r.series == followed.series and r.pair.ratio
            ]
            last = found[0].case_pair if found else None
            return found[0].pair if found else None

        outcome = bisection.search(len(commits) - 1, followed.pair, compare)
        culprit = None if outcome.culprit is None else commits[outcome.culprit]
        candidates = [commits[position] for position in outcome.candidates]
        # The operators explain the step's time, and not its set-up or memory.
        explains = culprit and followed.pair.head.metric in _OF_OPERATORS
        answer = Answer(
            culprit, candidates, followed.series, last if explains else None, outcome.note
        )
        if outcome.culprit is not None:
            answer.other_packages = other_packages.get((outcome.culprit - 1, outcome.culprit), [])
        return answer

    def _to_follow(self, ends: Comparison) -> Result | None:
        """The worst regression, by a case's own time if that has one. A speed-up is followed only
        where nothing may have got slower."""
        asked = [
            r
            for r in ends.results
            if not r.pair.is_echo and (not self.only or r.series in self.only)
        ]
        if worse := [result for result in asked if result.status == "regression"]:
            return min(
                worse,
                key=lambda result: (
                    bool(result.pair.head.metric),
                    result.pair.head.metric == LAUNCHES.name,
                ),
            )
        if self.is_regression or any(
            r.status == "inconclusive" and (r.pair.ratio or 1) > 1 for r in asked
        ):
            return None
        return next((result for result in asked if result.status == "improvement"), None)
