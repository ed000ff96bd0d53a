"""The data of the page that compares two commits: values, and what is known about them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paceline_collectors.results.format import commit_label

from ..findings import between
from ..findings.changes import Change
from ..findings.comparison import Comparison
from ..findings.grouping import Finding
from ..findings.judging import Findings
from ..findings.pair_values import pair_values
from ..history.commits import KEY_LENGTH, Ref
from ..history.readings import Series
from ..history.track import Track
from . import comparisons
from .data import significant, track_name
from .scripts import Data
from .summaries import Summary

# Commits per file. A track with more series than `_WIDE` gets fewer, to keep its files small.
_COMMITS, _FEWER, _WIDE = 200, 25, 500
# With fewer points, the noise that is fitted may be the very difference that is asked about.
_JUDGED_FROM = 5
# Three standard deviations of a difference between two points, in those of one.
_BY_CHANCE = 3 * 2**0.5
# Enough to show a threshold, and that of a score that repeats exactly.
_DIGITS, _EXACT_DIGITS = 4, 8
_WAYS = {"regression": "worse", "improvement": "better"}


def opening_pair(findings: Findings) -> tuple[str, str]:
    """The commits around the newest finding that is open, else around any, else the last two."""
    changes = [f.worst for f in findings.items if f.worst.previous and f.worst.state != "cleared"]
    if newest := max(changes, key=lambda c: (c.is_open, c.commit.date, c.row), default=None):
        assert newest.previous
        return newest.previous.key, newest.commit.key
    track = max(findings.history.tracks, key=lambda track: (track.on_line > 1, track.last_seen))
    commits = (track.commits[: track.on_line] if track.on_line > 1 else track.commits)[-2:]
    return commits[0].key, commits[-1].key


def data(
    findings: Findings,
    summary: Mapping[Series, Summary],
    finding_of: Mapping[Change, Finding],
    refs: Mapping[str, Ref],
) -> Iterator[Data]:
    named = {name: [commit.key, steps] for name, (commit, steps) in refs.items()}
    line = [commit.id[:KEY_LENGTH] for commit in findings.history.log.line]
    yield Data("refs", {"named": named, "line": line})
    for track in findings.history.tracks:
        name, size = track_name(track), _FEWER if len(track.series) > _WIDE else _COMMITS
        described = [_described(summary[series], findings, finding_of) for series in track.series]
        pairs, pages = _paired_verdicts(track, findings)
        known = {"size": size, "series": described, "pairs": pairs, "pages": pages}
        yield Data(f"{name}-series", known)
        for start in range(0, len(track.commits), size):
            yield Data(f"{name}-{start // size}", _block(track, slice(start, start + size)))


def _described(
    entry: Summary, findings: Findings, finding_of: Mapping[Change, Finding]
) -> list[Any]:
    """In the order that `differencesOn` reads. The noise is null where the history cannot judge."""
    series, least = entry.series, findings.thresholds[entry.series]
    least = replace(least, share=least.exact) if entry.column in entry.track.exact else least
    is_judged = entry.fitted and len(entry.rows) >= _JUDGED_FROM
    starts, nets = between.stretches(entry.changes, least)
    causes = {net.cause: None for row in nets for net in row if net}
    numbers = {cause: number for number, cause in enumerate(causes)}
    return [
        series.id,
        series.name,
        series.unit,
        series.better,
        series.parent and series.parent.id,
        least.share,
        least.floor,
        float(f"{_BY_CHANCE * entry.fitted.noise:.1g}") if entry.fitted and is_judged else None,
        entry.has_ended,
        starts,
        [[net and [numbers[net.cause], *_shown(net)] for net in row] for row in nets],
        [[_WAYS[cause.kind], cause.status, finding_of[cause].page] for cause in causes],
    ]


def _shown(net: between.Net) -> tuple[bool, float | None]:
    """Whether the points must differ beyond their noise to show it, and the ratio that stands in
    for theirs if they do not. A stray point, or an edit to the workload, can hide a regression."""
    if net.share is None:
        return True, None
    holds = net.cause.kind == "regression" and net.cause.state != "recovered"
    return False, float(f"{1 + net.share:.4g}") if holds else None


def _block(track: Track, rows: slice) -> dict[str, Any]:
    """By commit: each series' value, and its `Trouble` as a digit."""
    values, troubles = track.value[rows], track.troubles[rows]
    columns = np.flatnonzero((~np.isnan(values) | (troubles > 0)).any(axis=0))
    values = significant(values[:, columns], _EXACT_DIGITS if track.exact else _DIGITS)
    marks = (troubles[:, columns] + ord("0")).astype(np.uint8)
    commits = {
        commit.key: [row, kinds.tobytes().decode().rstrip("0")]
        for commit, row, kinds in zip(track.commits[rows], values, marks, strict=True)
    }
    return {"series": [track.series[column].id for column in columns.tolist()], "commits": commits}


def _paired_verdicts(
    track: Track, findings: Findings
) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """By the keys of both commits, and by series: the newest verdict of `compare`, its values, and
    whether the outputs differed. And by those keys, the newest comparison's page."""
    history, found = findings.history, defaultdict[str, dict[str, Any]](dict)
    runs = [run for run in history.paired if run.machine == track.series[0].machine]
    if not runs:
        return {}, {}
    pages: dict[str, str] = {}
    keys = {commit.label: commit.key for commit in track.commits}
    ids = {series.name: series.id for series in track.series}
    for run in sorted(runs, key=lambda run: run.moment):
        comparison = Comparison(run)
        base, head = keys.get(comparison.base), keys.get(commit_label(run.commit, dirty=run.dirty))
        pages |= {f"{base} {head}": comparisons.path_of(run)} if base and head else {}
        for result in comparison.series if base and head and not comparison.is_edit else ():
            if result.series in ids and result.pair.verdict not in ("inconclusive", "failed"):
                verdict = result.pair.verdict if result.is_shown else "unchanged"
                found[f"{base} {head}"][ids[result.series]] = [
                    _WAYS.get(verdict, "same"),
                    *pair_values(result.pair),
                    bool(result.pair.output_difference),
                ]
    return found, pages
