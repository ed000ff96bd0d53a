"""Comparisons and findings as GitHub's Markdown."""

import re
import shlex
from collections.abc import Callable, Iterable

from .comparison import Comparison, Result, operator_lines
from .grouping import Finding
from .quantities import counted

COMMENT_LIMIT = 65_536
_ICONS = {0: "✅", 1: "🔴", 3: "❌", 4: "⚠️"}
_TABLE = "| Series | Verdict | Change | Interval | Before | After |\n|---|---|---|---|--:|--:|"
_PRESSING = ("regression", "failed", "inconclusive", "accepted")
_MAX_TEXT, _DETAILED, _ROOM = 300, 10, 1000

# A series' page on the site, if it has one.
Link = Callable[[Result], str]


def code(text: str) -> str:
    """Users' text. In a code span it is no markup, and mentions nobody."""
    text = re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)
    text = text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT - 1] + "…"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"


def _cell(text: str) -> str:
    return code(text).replace("|", "\\|")


def _quantity(text: str) -> str:
    """A unit can be users' text too."""
    return text if re.fullmatch(r"[-–\d.,e+]+( [A-Za-zµ]+(/s)?)?", text) else _cell(text)


def _row(result: Result, link: Link) -> str:
    name = f"[{_cell(result.series)}]({url})" if (url := link(result)) else _cell(result.series)
    verdict = "wrong output" if result.is_wrong else result.status
    verdict += ", other output" * bool(result.pair.output_difference and not result.is_wrong)
    cells = (name, verdict, result.headline, result.bounds, *map(_quantity, result.values))
    return f"| {' | '.join(cells)} |"


def _details(result: Result) -> list[str]:
    lines = [f"  - {code(name)}: {text}" for name, text in operator_lines(result.pair)[:3]]
    lines += [f"  - {code(note)}" for note in result.notes]
    return [f"- {code(result.series)}", *lines] if lines else []


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def comparison(
    found: Comparison, site: str = "", link: Link = lambda _: "", limit: int = COMMENT_LIMIT
) -> str:
    """The verdict, then what needs attention, worst first; the rest folded."""
    pressing = [r for r in found.results if r.status in _PRESSING or r.pair.output_difference]
    rest = [r for r in found.results if r.status not in _PRESSING and not r.pair.output_difference]
    top = [f"### {_ICONS[found.exit_code]} Paceline: {found.status}", "", code(found.subject), ""]
    notable = [result for result in pressing + rest if result.status != "unchanged" or result.notes]
    details = [line for result in notable[:_DETAILED] for line in _details(result)]
    end = _accept_hint([result for result in pressing if result.status == "regression"])
    end += [f"[History and charts]({site})"] * bool(site)
    details = _fitting(details, limit // 4)
    room = limit - _ROOM - len("\n".join(top + details + end).encode())
    first = _fitting((_row(result, link) for result in pressing), room)
    room -= len("\n".join(first).encode())
    folded = (
        _fitting((_row(result, link) for result in rest), room)
        if len(first) == len(pressing)
        else []
    )
    lines = top + [_TABLE, *first, ""] * bool(first) + [*details, ""] * bool(details)
    if folded:
        lines += [f"<details><summary>{counted(len(folded), 'other case')}</summary>", ""]
        lines += [_TABLE, *folded, "", "</details>", ""]
    if left_out := len(found.results) - len(first) - len(folded):
        lines += [f"{counted(left_out, 'more case')} did not fit here.", ""]
    return "\n".join(lines + end).rstrip() + "\n"


def _accept_hint(regressions: list[Result]) -> list[str]:
    timed = [result for result in regressions if not result.is_wrong]
    names = shlex.join(result.series for result in timed)
    if not timed or len(names) > _MAX_TEXT - 60:
        return ["If it is intended, run `paceline compare` and `paceline accept`.", ""] * bool(
            timed
        )
    size = max(abs(result.share or 0) for result in timed) * 100
    command = f'paceline accept --size {size:.0f} --reason "why" -- {names}'
    return [f"If it is intended, run {code(command)} and commit the file.", ""]


def finding(found: Finding, page: str = "") -> str:
    cells = (
        (_cell(c.name), c.headline, _cell(c.detail), c.bounds, _cell(c.series.machine_name))
        for c in found.changes
    )
    rows = [f"| {' | '.join(row)} |" for row in cells]
    shown = _fitting(rows, COMMENT_LIMIT // 2)
    lines = [
        f"Commits: {code(found.blame)}",
        "",
        "| Series | Change | Values | Interval | Machine |",
    ]
    lines += ["| --- | --- | --- | --- | --- |", *shown, ""]
    lines += [f"{len(rows) - len(shown):,} more series did not fit here.", ""] * (shown != rows)
    if found.worst.pair:
        lines += [f"- {code(name)}: {text}" for name, text in operator_lines(found.worst.pair)]
    for name, (before, after) in list(found.environment.items())[:_DETAILED]:
        lines.append(f"- Also changed: {code(f'{name} {before} → {after}')}")
    lines += ["", f'If it is intended: `paceline accept {found.id} --reason "why"`']
    return "\n".join(lines + ["", f"[Charts]({page})"] * bool(page)) + "\n"
