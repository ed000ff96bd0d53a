"""What each of the site's searchable tables holds, and in which order."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ..findings.changes import Change
from ..findings.grouping import Finding
from ..history.readings import Series
from .listings import Listing, Row, Term, natural
from .summaries import Summary
from .workload_views import View

# The one filter for both of the statuses that ask for attention.
PRESSING = "open or unconfirmed"
# Rows of a finding's page, as many as it opens with. A history may have thousands of such pages.
_TOUCHED_INLINE = 100


class Lists:
    def __init__(self, macros: Any) -> None:
        """`macros` are those of rows.html."""
        self._macros, self._natural = macros, cache(natural)

    def series(self, cases: Iterable[Summary], finding_of: Mapping[Change, Finding]) -> Listing:
        searched = cache(_searched)
        rows = [
            Row(
                entry,
                [
                    *_about(entry.series),
                    *_status(entry.standing.status),
                    *(("", f"/ {metric.series.case.metric}") for metric in entry.metrics),
                    *(
                        searched(finding_of[change])
                        for each in (entry, *entry.metrics)
                        for change in each.changes
                        if change.state != "cleared"
                    ),
                ],
                {
                    "series": self._natural(entry.series.name),
                    "latest": entry.latest or 0,
                    "now": _weight(entry.standing.change and entry.standing.change.holding),
                },
                entry.workload.name,
            )
            for entry in cases
        ]
        rows.sort(key=lambda row: (row.item.standing.urgency, _urgent(row), row.keys["series"]))
        return Listing.of("series", rows, self._macros.series_row)

    def findings(self, newest: Iterable[Finding]) -> Listing:
        rows = [
            Row(
                finding,
                dict.fromkeys(_of_finding(finding)),
                {
                    "change": _weight(finding.worst.holding),
                    "series": self._natural(finding.worst.name),
                    "date": finding.worst.commit.date,
                },
            )
            for finding in newest
        ]
        return Listing.of("findings", rows, self._macros.finding_row)

    def changes(self, finding: Finding) -> Listing:
        rows = [
            Row(
                change,
                [*_about(change.series), *_status(change.status)],
                {"series": self._natural(change.name), "change": _weight(change.holding)},
                change.series.case.name,
            )
            for change in finding.changes
        ]
        listing = Listing.of(f"finding-{finding.id}", rows, self._macros.change_row)
        return replace(listing, most_inline=_TOUCHED_INLINE)

    def workloads(self, views: Iterable[View]) -> Listing:
        rows = [
            Row(
                view,
                [("", view.name), *(("device", device) for device in view.devices)],
                {"workload": self._natural(view.name), "series": len(view.entries)},
            )
            for view in views
        ]
        return Listing.of("workloads", rows, self._macros.workload_row)


def _about(series: Series) -> list[Term]:
    return [("", series.name), ("machine", series.machine_name), ("device", series.setup.device)]


def _status(status: str) -> list[Term]:
    both = [("status", PRESSING)] if status in ("open", "unconfirmed") else []
    return [("status", status), *both]


def _of_finding(finding: Finding) -> Iterator[Term]:
    worst = finding.worst
    yield "kind", worst.kind
    # An improvement that is unconfirmed asks for nothing.
    yield from _status(worst.status) if worst.is_open else [("status", worst.status)]
    yield from (("", name) for name in (finding.id, *finding.aliases))
    for change in finding.changes:
        yield from _about(change.series)
    for commit in finding.suspects:
        yield "", " ".join([commit.id, commit.subject, *commit.tags])


def _searched(finding: Finding) -> Term:
    """Finds its series by its id, or by a commit at either end of its range."""
    commits = dict.fromkeys((finding.suspects[0], finding.suspects[-1]))
    words = [word for commit in commits for word in (commit.id, *commit.tags)]
    return "", " ".join([finding.id, *finding.aliases, *words])


def _weight(change: Change | None) -> float:
    """Regressions above zero, and improvements below."""
    return 0 if not change else change.severity if change.kind == "regression" else -change.severity


def _urgent(row: Row) -> float:
    """Among rows that ask for attention, the worst comes first."""
    return -float(row.keys["now"]) if row.item.standing.urgency < 0 else 0
