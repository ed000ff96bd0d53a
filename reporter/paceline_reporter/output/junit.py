"""Comparisons and findings as JUnit XML, which most CI systems show in their own pages."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

from paceline_collectors.patterns import printable

from ..findings import causes, limits_held
from ..findings.comparison import Comparison
from ..findings.result import Result

if TYPE_CHECKING:  # findings load NumPy, which `compare` does without
    from ..findings.judging import Findings

_FAILURE, _ERROR, _SKIPPED, _PASSED = "failure", "error", "skipped", ""
# What has no verdict is skipped: it must not look passed.
_OUTCOMES = {"regression": _FAILURE, "limit broken": _FAILURE, "failed": _ERROR} | dict.fromkeys(
    ("inconclusive", "skipped", "new", "not judged"), _SKIPPED
)


class _Test(NamedTuple):
    group: str
    name: str
    outcome: str
    # The first is the message.
    lines: list[str]


def _document(title: str, tests: Iterable[_Test]) -> bytes:
    root = ElementTree.Element("testsuites")
    suite, counts = ElementTree.SubElement(root, "testsuite", name=title), Counter[str]()
    for test in tests:
        counts[test.outcome] += 1
        names = {"classname": printable(test.group), "name": printable(test.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time="0")
        if test.lines:
            message = {"message": printable(test.lines[0])} if test.outcome else {}
            part = ElementTree.SubElement(case, test.outcome or "system-out", message)
            part.text = printable("\n".join(test.lines))
    totals = {"tests": counts.total(), "failures": counts[_FAILURE], "errors": counts[_ERROR]}
    root.attrib |= {name: str(count) for name, count in totals.items()}
    suite.attrib |= root.attrib | {"skipped": str(counts[_SKIPPED])}
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _of_result(result: Result) -> _Test:
    size = f": {result.headline}, {' → '.join(result.values)}" if result.pair.ratio else ""
    lines = [
        result.label + size,
        *(f"{line.name}: {line.text}" for line in causes.lines(result.pair)),
    ]
    outcome = _OUTCOMES.get(result.status, _SKIPPED if result.pair.pins else _PASSED)
    return _Test("paceline", result.title, outcome, lines + result.notes)


def _of_errors(limit_errors: list[str]) -> list[_Test]:
    return [_Test("paceline.limits", error, _ERROR, [error]) for error in limit_errors]


def of_comparison(comparison: Comparison, limit_errors: list[str]) -> bytes:
    tests = [*map(_of_result, comparison.results), *_of_errors(limit_errors)]
    for held in comparison.limits:
        status = limits_held.status(held)
        lines = [f"{status}: {limits_held.describe(held)}"]
        tests.append(_Test("paceline.limits", held.series, _OUTCOMES.get(status, _PASSED), lines))
    nothing = _Test("paceline", "comparison", _ERROR, [comparison.status])
    return _document("paceline compare", tests or [nothing])


def of_findings(findings: "Findings") -> bytes:
    """A test for each case's series, and for each metric that has something open."""
    pressing = defaultdict(list)
    for finding in findings.items:
        for change in [change for change in finding.changes if change.is_open]:
            line = f"{change.status}: {change.summary}; {finding.blame}"
            pressing[change.series].append((change.confirmed, f"{line} (finding {finding.id})"))
    doubts = [doubt for doubt in findings.doubts if doubt not in findings.limit_errors]
    tests = _of_errors(findings.limit_errors) + [
        _Test("paceline", d, _SKIPPED, [d]) for d in doubts
    ]
    for series in [series for track in findings.history.tracks for series in track.series]:
        if found := pressing.get(series):
            outcome = _FAILURE if any(is_confirmed for is_confirmed, _ in found) else _SKIPPED
            lines = [line for _, line in found]
        elif series.parent or series in findings.ended:
            continue
        elif fit := findings.too_noisy.get(series):
            outcome, lines = _SKIPPED, [f"cannot tell: it is {fit.handicap}, and {fit.reach}"]
        else:
            outcome, lines = _PASSED, []
        tests.append(_Test(series.machine_name, series.name, outcome, lines))
    nothing = _Test("paceline", "history", _SKIPPED, [findings.status])
    return _document("paceline check", tests or [nothing])
