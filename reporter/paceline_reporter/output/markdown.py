"""Comparisons and findings as GitHub's Markdown."""

import re
import shlex
from collections.abc import Callable, Iterable

from paceline_collectors.errors import ExitCode
from paceline_collectors.patterns import printable
from paceline_collectors.results.format import Run

from ..findings import causes
from ..findings.acceptance import size_of
from ..findings.comparison import Comparison
from ..findings.grouping import Finding
from ..findings.result import Result
from ..quantities import counted, listed

# GitHub refuses a longer comment.
COMMENT_LIMIT = 65_536
_ICONS = {
    ExitCode.FINE: "✅",
    ExitCode.REGRESSION: "🔴",
    ExitCode.FAILED: "❌",
    ExitCode.NO_VERDICT: "⚠️",
}
_TABLE = "| Series | Verdict | Change | Interval | Before | After |\n|---|---|---|---|--:|--:|"
_PRESSING = ("regression", "failed", "inconclusive", "accepted", "edited")
# Characters of one name or note, so that no single one fills the comment.
_MAX_TEXT = 300
# Cases that get their notes shown, and operators per case: a reviewer reads no more.
_DETAILED, _OPERATORS = 10, 3
# Bytes kept free for table headers and the closing lines.
_ROOM = 1000

# A series' page on the site, if it has one.
Link = Callable[[Result], str]


def code(text: str) -> str:
    """Users' text. In a code span it is no markup, and mentions nobody."""
    text = printable(text, " ").replace("\n", " ").replace("\t", " ")
    text = text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT - 1] + "…"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"


def _cell(text: str) -> str:
    return code(text).replace("|", "\\|")


def _quantity(text: str) -> str:
    """A unit can be users' text too."""
    return text if re.fullmatch(r"[-–\d.,e+]+( [A-Za-zµ]+(/s)?)?", text) else _cell(text)


def _row(result: Result, link: Link) -> str:
    name = f"[{_cell(result.title)}]({url})" if (url := link(result)) else _cell(result.title)
    cells = (name, result.label, result.headline, result.bounds, *map(_quantity, result.values))
    return f"| {' | '.join(cells)} |"


def _cause(line: causes.Line, url: str = "") -> str:
    name = code(line.name) if line.operator else line.name.capitalize()
    return f"- [{name}]({url}): {line.text}" if url else f"- {name}: {line.text}"


def _details(result: Result, run: Run, repository: str) -> list[str]:
    lines = [
        "  " + _cause(line, causes.source_link(line.operator, run, repository))
        for line in causes.lines(result.pair, _OPERATORS)
    ]
    lines += [f"  - {code(note)}" for note in result.notes]
    return [f"- {code(result.title)}", *lines] if lines else []


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def comparison(
    found: Comparison,
    site: str = "",
    link: Link = lambda _: "",
    limit: int = COMMENT_LIMIT,
    repository: str = "",
) -> str:
    """The verdict, then what needs attention, worst first; the rest folded."""
    pressing = [r for r in found.results if r.status in _PRESSING or r.pair.output_difference]
    rest = [r for r in found.results if r.status not in _PRESSING and not r.pair.output_difference]
    is_doubtful = found.other_outputs and found.exit_code is ExitCode.FINE
    icon = _ICONS[ExitCode.NO_VERDICT if is_doubtful else found.exit_code]
    top = [f"### {icon} Paceline: {found.status}", "", code(found.subject), ""]
    limits = [
        f"- **{s.capitalize()}:** {code(f'{name}: {text}')}" for name, s, text in found.limit_lines
    ]
    top += [*_fitting(limits, limit // 8), ""] if limits else []
    notable = [result for result in pressing + rest if result.status != "unchanged" or result.notes]
    details = [
        line for result in notable[:_DETAILED] for line in _details(result, found.run, repository)
    ]
    is_of_settings = found.run.paired and found.run.paired.settings_at
    end = [] if is_of_settings else _accept_hint(found)
    for ranking in found.rankings[:_DETAILED]:
        end += [f"{code(ranking.series)}, best first: {code(str(ranking))}", ""]
    if found.edits:
        end += [f"{found.about_edits} the edit to {code(listed(found.edits))}.", ""]
    if found.caveat:
        end += [found.caveat, ""]
    if found.other_packages:
        end += [
            f"The sides also differ in {code(', '.join(found.other_packages[:_DETAILED]))}.",
            "",
        ]
    if site:
        end.append(f"[History and charts]({site})")
    details = _fitting(details, limit // 4)
    room = limit - _ROOM - len("\n".join(top + details + end).encode())
    first = _fitting((_row(result, link) for result in pressing), room)
    room -= len("\n".join(first).encode())
    folded = (
        _fitting((_row(result, link) for result in rest), room)
        if len(first) == len(pressing)
        else []
    )
    lines = [*top, _TABLE, *first, ""] if first else top
    if details:
        lines += [*details, ""]
    if folded:
        lines += [f"<details><summary>{counted(len(folded), 'other case')}</summary>", ""]
        lines += [_TABLE, *folded, "", "</details>", ""]
    if left_out := len(found.results) - len(first) - len(folded):
        lines += [f"{counted(left_out, 'more case')} did not fit here.", ""]
    return "\n".join(lines + end).rstrip() + "\n"


def _accept_hint(found: Comparison) -> list[str]:
    sizes = {
        result.series: size_of(None if result.is_wrong else result.share or 0)
        for result in found.results
        if result.status == "regression"
    } | found.sizes_of_breaches
    if not sizes:
        return []
    options, names = [f"--size={str(size).removeprefix('-')}" for size in sizes.values()], [*sizes]
    command = shlex.join(["paceline", "accept", *options, "--", *names])
    if len(command) > _MAX_TEXT:
        return ["If it is intended, run `paceline compare` and `paceline accept`.", ""]
    return [f"If it is intended, run {code(command)} and commit the file.", ""]


def finding(found: Finding, page: str = "") -> str:
    cells = (
        (
            *(_cell(c.name), c.holding.headline, _cell(c.holding.detail)),
            *(c.bounds if c.holding is c else "", _cell(c.series.machine_name)),
        )
        for c in found.changes
    )
    rows = [f"| {' | '.join(row)} |" for row in cells]
    shown = _fitting(rows, COMMENT_LIMIT // 2)
    lines = [
        f"{'Cause' if found.other_causes else 'Commits'}: {code(found.blame)}",
        "",
        "| Series | Change | Values | Interval | Machine |",
    ]
    lines += ["| --- | --- | --- | --- | --- |", *shown, ""]
    if shown != rows:
        lines += [f"{len(rows) - len(shown):,} more series did not fit here.", ""]
    if found.worst.pair:
        lines += map(_cause, causes.lines(found.worst.pair))
    for name, (before, after) in list(found.environment.items())[:_DETAILED]:
        lines.append(f"- Also changed: {code(f'{name} {before} → {after}')}")
    lines += [f"- To prove it: {code(command)}" for command in found.proofs]
    lines += ["", f"If it is intended: `paceline accept {found.id}`"]
    if page:
        lines += ["", f"[Charts]({page})"]
    return "\n".join(lines) + "\n"
