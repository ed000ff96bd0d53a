"""The page of each stored comparison."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

from paceline_collectors.results.format import Case, Pair, Run

from .. import quantities
from ..findings import causes
from ..findings.comparison import Comparison
from ..findings.result import Result
from .scripts import inert_json
from .workload_views import title_of

# Rows that get a chart, worst first; and the samples in it of each side.
_CHARTED, _DOTS = 20, 150
_TONES = {"regression": "bad", "failed": "bad", "inconclusive": "warn", "improvement": "good"}


def path_of(run: Run) -> str:
    assert run.paired
    identity = repr((run.paired.base, run.commit, run.moment.timestamp(), run.machine))
    return f"comparisons/{hashlib.sha256(identity.encode()).hexdigest()[:12]}.html"


def tone_of(result: Result) -> str:
    return _TONES.get(result.status, "calm")


def _values(case: Case) -> list[float]:
    samples = [each for process in case.samples for each in process]
    samples = samples[:: 1 + len(samples) // _DOTS]
    return [case.work / each for each in samples if each > 0] if case.work else samples


@dataclass
class Page:
    comparison: Comparison
    # The forge's page of the repository.
    repository: str

    @cached_property
    def path(self) -> str:
        return path_of(self.comparison.run)

    @cached_property
    def places(self) -> dict[int, int]:
        """By a row's number, that of its section."""
        results = enumerate(self.comparison.results)
        rows = [n for n, result in results if n < _CHARTED or result.pair.profile]
        return {row: place for place, row in enumerate(rows)}

    @property
    def detailed(self) -> list[Result]:
        return [self.comparison.results[row] for row in self.places]

    def link(self, place: Any) -> str:
        return causes.source_link(place, self.comparison.run, self.repository)

    @property
    def data(self) -> str:
        """For its script, in the order of `detailed`."""
        rows = [self.samples(each) | {"graph": self._graph(each.pair)} for each in self.detailed]
        return inert_json({"rows": rows, "ladders": quantities.LADDERS}).decode()

    @staticmethod
    def samples(result: Result) -> dict[str, Any]:
        sides = {"before": _values(result.pair.base), "after": _values(result.pair.head)}
        size, unit = quantities.scale_for(
            median([*sides["before"], *sides["after"]] or [1]), result.unit
        )
        scaled = {
            side: [float(f"{v / size:.5g}") for v in values] for side, values in sides.items()
        }
        return {"unit": unit, "sides": scaled}

    def _graph(self, pair: Pair) -> list[list[Any]]:
        return [
            [n.depth, n.name, n.before, n.after, n.file, n.line, n.mark, self.link(n)]
            for n in (pair.profile.graph if pair.profile else [])
        ]


def pages(runs: Iterable[Run], repository: str) -> list[Page]:
    """Newest first."""
    ordered = sorted(runs, key=lambda run: run.moment, reverse=True)
    return list(
        {page.path: page for page in (Page(Comparison(r), repository) for r in ordered)}.values()
    )


def of_settings(newest_first: list[Page]) -> dict[str, list[tuple[Page, Result]]]:
    """By the title of a workload's view: the newest verdict on each two settings of a case."""
    found = defaultdict[str, dict[object, tuple[Page, Result]]](dict)
    for page in newest_first:
        run = page.comparison.run
        for result in page.comparison.series if run.paired and run.paired.settings_at else ():
            pair = result.pair
            if pair is result.case_pair and pair.ratio:
                key = result.series, pair.side or run.commit, page.comparison.base, run.machine
                found[title_of(pair.head.name, run.setup_of(pair.head))].setdefault(
                    key, (page, result)
                )
    return {title: [*rows.values()] for title, rows in found.items()}
