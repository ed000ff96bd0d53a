"""Results and findings for people at a terminal."""

import sys
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Column, Table
from rich.text import Text

from paceline_collectors.errors import ExitCode
from paceline_collectors.patterns import printable
from paceline_collectors.results.format import Case, Setup, series_name

from ..findings import causes, caveats
from ..findings.comparison import Comparison
from ..findings.result import Result
from ..quantities import counted, listed, percent, quantity

if TYPE_CHECKING:  # findings load NumPy, which `run` and `compare` do without
    from ..findings.grouping import Finding
    from ..findings.judging import Findings

_STYLES = {
    "regression": "bold red",
    "limit broken": "bold red",
    "failed": "red",
    "inconclusive": "yellow",
    "improvement": "green",
}
_STYLES |= {"open": "bold red", "unconfirmed": "bold yellow", "confirmed": "green"}
# What fits a screen; --json has the rest.
_SERIES_SHOWN, _SETTLED_SHOWN, _OPERATORS_SHOWN = 8, 10, 3
# A log file or a mail has no width to wrap names at.
_UNWRAPPED = 400
# A table of more rows than this is read in a log or a pull request, which have about that width.
_ROWS, _COLUMNS = 20, 100


def plain(text: str, style: str = "") -> Text:
    """Users' text, which can hold neither markup nor escape sequences."""
    return Text(printable(text), style)


def console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else _UNWRAPPED)


def table(*headers: str, right: tuple[str, ...] = ()) -> Table:
    columns = [
        Column(
            name,
            justify="right" if name in right else "left",
            no_wrap=name in right,
            overflow="fold",
        )
        for name in headers
    ]
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def show_cases(cases: Iterable[tuple[str, Case, Setup]]) -> None:
    """What a run measured, as commit, case and setup."""
    out, cases = console(), list(cases)
    rows = table(
        "commit", "series", "median", "spread", "memory", "", right=("median", "spread", "memory")
    )
    reasons: dict[str, list[str]] = {}
    hints: dict[str, str] = {}
    for commit, case, setup in cases:
        name = series_name(case, setup)
        if case.status != "ok":
            rows.add_row(
                plain(commit),
                plain(name),
                "",
                "",
                "",
                plain(case.status, "" if case.inapplicable else "red"),
            )
            reasons.setdefault(case.reason, []).append(f"{name} at {commit}")
            continue
        values, value = case.process_values(), case.value()
        spread = (max(values) - min(values)) / 2 / abs(value) if value else None
        wrong = case.is_wrong
        remarks = [
            "checked" * bool(case.check),
            "disturbed" * bool(case.disturbed or case.spoiled_by),
        ]
        if case.spoiled_by:
            reasons.setdefault(caveats.spoiled(case), []).append(f"{name} at {commit}")
        if caveats.cached_step(case):  # once per series, not per commit
            hints[name] = caveats.cached_step(case)
        elif inputs := caveats.inputs(case):
            hints[name] = "".join(f"\n  {line}" for line in inputs)
        if case.check and wrong:
            reasons.setdefault(f"wrong output: {case.check.reason}", []).append(name)
        rows.add_row(
            plain(commit),
            plain(name),
            plain(quantity(value, case.unit), "bold"),
            f"±{percent(spread, signed=False)}" if len(values) > 1 else "",
            quantity(case.memory, "B") if case.memory else "",
            plain("wrong output", "red") if wrong else ", ".join(filter(None, remarks)),
        )
        for metric, score in case.scores.items():
            scored = case.of_metric(metric, score.values)
            shown = plain(quantity(scored.value(), scored.unit), "bold")
            rows.add_row(plain(commit), plain(series_name(scored, setup)), shown)
    out.print(rows)
    if busy := caveats.busy_machine(case for _, case, _ in cases):
        out.print(plain(f"\n{busy} Such points count for less.", "yellow"), soft_wrap=True)
    for name, hint in hints.items():
        out.print(plain(f"\n{name}:", "bold"), plain(hint), soft_wrap=True)
    for reason, names in reasons.items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        out.print(plain(f"\n{names[0]}{others}:", "bold"), plain(reason), sep="\n")


def show_findings(findings: "Findings") -> None:
    out = console()
    out.print(
        plain(findings.status, "bold red" if findings.exit_code is ExitCode.REGRESSION else "bold")
    )
    if findings.blind_spot:
        out.print(plain(findings.blind_spot, "yellow"), soft_wrap=True)
    for stop in findings.stops[:_SERIES_SHOWN]:
        out.print(plain(f"{stop}.", "yellow"), soft_wrap=True)
    if len(findings.stops) > _SERIES_SHOWN:
        out.print(f"Nor have {len(findings.stops) - _SERIES_SHOWN:,} more series.")
    pressing = [finding for finding in findings.items if finding.worst.is_open]
    settled = [f for f in findings.items if not f.worst.is_open and f.worst.state != "cleared"]
    settled.sort(key=lambda finding: finding.worst.commit.date, reverse=True)
    several_machines = len(findings.history.last_seen) > 1
    lines = [
        line
        for finding in pressing + settled[:_SETTLED_SHOWN]
        for line in _describe(finding, several_machines)
    ]
    if lines:
        out.print(Text("\n").join(lines), soft_wrap=True)
    if len(settled) > _SETTLED_SHOWN:
        older = counted(len(settled) - _SETTLED_SHOWN, "older, settled finding")
        out.print(f"\n{older} left out; `paceline check --json` lists all.")


def _describe(finding: "Finding", with_machine: bool) -> Iterable[Text]:
    worst = finding.worst
    title = f"\n{worst.status} {worst.kind} {finding.id}"
    yield plain(title, _STYLES.get(worst.status, "bold")) + plain(f"  {finding.blame}")
    for change in finding.changes[:_SERIES_SHOWN]:
        notes = list(filter(None, [change.bounds, change.remainder]))
        if with_machine:
            notes.append(change.series.machine_name)
        if change.status != worst.status:
            notes.append(change.status)
        if change.accepted_because not in ("", worst.accepted_because):
            notes.append(f"reason: {change.accepted_because}")
        line = f"  {change.name}: {change.summary}"
        yield plain(f"{line} ({'; '.join(notes)})" if notes else line)
    if len(finding.changes) > _SERIES_SHOWN:
        yield plain(f"  and {len(finding.changes) - _SERIES_SHOWN} more series")
    for name, text, operator in causes.lines(worst.pair, _OPERATORS_SHOWN) if worst.pair else []:
        yield plain(f"  {'operator ' * bool(operator)}{name}: {text}")
    for name, (before, after) in finding.environment.items():
        yield plain(f"  also changed: {name} {before} → {after}")
    for command in finding.proofs:
        yield plain(f"  to prove it: {command}")
    if worst.accepted_because:
        yield plain(f"  reason: {worst.accepted_because}")


def _show_rows(out: Console, results: list[Result], *, must_fit: bool) -> None:
    headers = "series", "verdict", "change", "interval", "before", "after"
    cells = [[r.title, r.label, r.headline, r.bounds, *r.values] for r in results]
    width = sum(max(map(len, column)) + 2 for column in zip(headers, *cells, strict=True)) - 2
    # A name that is too long to stand beside its numbers goes on a line of its own.
    first = int(must_fit and width > _COLUMNS)
    rows = table(*headers[first:], right=("before", "after"))
    for result, row in zip(results, cells, strict=True):
        styles = ["", _STYLES.get(result.status, ""), *[""] * len(headers)]
        rows.add_row(*list(map(plain, row, styles))[first:])
    if not first:
        out.print(rows)
        return
    lines = out.render_lines(rows, out.options.update_width(_UNWRAPPED), pad=False, new_lines=True)
    for name, line in zip(["", *(r.title for r in results)], lines, strict=True):
        if name:
            out.print(plain(name), soft_wrap=True)
        out.print(Segments([Segment("  "), *line]))


def show_comparison(comparison: Comparison, out: Console | None = None) -> None:
    out, is_long = out or console(), len(comparison.results) > _ROWS
    folded = {
        id(r) for r in comparison.results if is_long and r.label == "unchanged" and not r.pair.pins
    }
    shown = [result for result in comparison.results if id(result) not in folded]
    if shown or not folded:
        _show_rows(out, shown, must_fit=is_long)
    if folded:
        out.print(f"{len(folded):,} unchanged; --json lists them")
    for result in shown:
        lines = [f"{name}: {text}" for name, text, _ in causes.lines(result.pair)] + result.notes
        if lines:
            profiler = (
                f"  ({result.pair.profile.profiler})"
                if causes.lines(result.pair) and result.pair.profile
                else ""
            )
            out.print(plain(f"\n{result.title}", "bold") + plain(profiler, "dim"))
            out.print(plain(textwrap.indent("\n".join(lines), "  ")), soft_wrap=True)
    for number, (series, status, text) in enumerate(comparison.limit_lines):
        opening = plain("\n" * (not number) + f"{status}:", _STYLES.get(status, ""))
        out.print(opening, plain(f"{series}: {text}"), soft_wrap=True)
    for ranking in comparison.rankings:
        out.print(
            plain(f"\n{ranking.series}, best first:", "bold"), plain(str(ranking)), soft_wrap=True
        )
    out.print(plain(f"\n{comparison.status}", "bold"), plain(comparison.subject, "dim"), sep="\n")
    if comparison.edits:
        line = f"{comparison.about_edits} the edit to {listed(comparison.edits)}."
        out.print(plain(line), soft_wrap=True)
    if comparison.untracked:
        out.print(plain(caveats.untracked(comparison.untracked)), soft_wrap=True)
    if comparison.other_packages:
        out.print(plain(f"The sides also differ in {', '.join(comparison.other_packages)}."))
    if comparison.caveat:
        out.print(plain(comparison.caveat, "dim"), width=min(out.width, _COLUMNS))
