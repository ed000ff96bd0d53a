"""A comparison of two commits: the one object behind its terminal, JSON and Markdown forms."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import msgspec

from paceline_collectors.errors import ExitCode
from paceline_collectors.results.format import Held, Run, commit_phrase
from paceline_collectors.results.public import UNTOUCHED

from ..history.commits import short
from ..quantities import counted, percent, relative
from . import caveats, limits_held
from .acceptance import LIMIT_OF, size_of
from .ranking import Ranking, rankings
from .result import Result

_ORDER = (
    "regression",
    "failed",
    "inconclusive",
    "accepted",
    "edited",
    "improvement",
    "unchanged",
    "not judged",
    "new",
    "skipped",
)
# As a share of the output's size. fp16 in place of fp32 stays below it.
_GREATLY = 0.05
# The same for two model files, by the whole output's length. A cosine of 0.95 gives this.
_MODELS_GREATLY = 0.3
_UNPAIRED = ("new", "skipped")
_ASIDE = "A command that gives figures of its own chooses how long it runs, so that is not judged."
_OPENINGS = {ExitCode.FINE: "No regression: ", ExitCode.NO_VERDICT: "No verdict: "}


class Comparison:
    def __init__(self, run: Run, untracked: Sequence[str] = ()) -> None:
        """`untracked` names new files that both sides got. They are private, so no run has them."""
        assert run.paired
        self.untracked, self._has_other_workloads = list(untracked), run.paired.has_other_workloads
        self.run, self.base = run, run.paired.base
        self.edits, self.is_edit = run.paired.edits, run.paired.is_edit
        self.limits = sorted(run.paired.limits, key=lambda held: held.verdict == "kept")
        # Every series, the cases' own first; and the rows of a table, worst first.
        self.series = [
            Result(run.series_of(pair.head), pair, pair, self.is_edit) for pair in run.paired.pairs
        ]
        self.series += [
            Result(run.series_of(m.head), m, p) for p in run.paired.pairs for m in p.metrics
        ]
        self.results = sorted(
            (result for result in self.series if result.is_shown),
            key=lambda r: (
                _ORDER.index(r.status),
                not r.is_wrong,
                -abs(math.log(r.pair.ratio or 1)),
            ),
        )

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    @property
    def broken(self) -> list[Held]:
        return [held for held in self.limits if held.verdict == "broken" and not held.accepted]

    @property
    def sizes_of_breaches(self) -> dict[str, float | str]:
        """As an acceptance has them."""
        return {LIMIT_OF + h.series: size_of(relative(h.limit, h.value)) for h in self.broken}

    @property
    def _unsure_limits(self) -> int:
        return sum(held.verdict == "unsure" for held in self.limits)

    @property
    def limit_lines(self) -> list[tuple[str, str, str]]:
        """The series, status and text of each that is not kept."""
        found = (held for held in self.limits if held.verdict != "kept")
        return [(h.series, limits_held.status(h), limits_held.describe(h)) for h in found]

    @property
    def exit_code(self) -> ExitCode:
        if self.counts["failed"] or not self.results:
            return ExitCode.FAILED
        if self.counts["skipped"] == len(self.results):
            is_meant = all(
                r.pair.base.inapplicable or r.pair.head.inapplicable for r in self.results
            )
            return ExitCode.NO_VERDICT if is_meant else ExitCode.FAILED
        if self.counts["regression"] or self.broken:
            return ExitCode.REGRESSION
        if self._unsure_limits:
            return ExitCode.NO_VERDICT
        is_open = self.counts["inconclusive"] or any(r.pair.pins for r in self.results)
        return ExitCode.NO_VERDICT if is_open else ExitCode.FINE

    @property
    def is_news(self) -> bool:
        """Whether there is more to say than that nothing changed."""
        return (
            any(
                r.status != "unchanged" or r.pair.output_difference
                for r in self.results
                if r.status not in (*_UNPAIRED, "not judged")
            )
            or self.exit_code is not ExitCode.FINE
            or (bool(self.edits) and not self.is_edit)
        )

    @property
    def mean_ratio(self) -> float | None:
        """The geometric mean of head's cost over base's, for the cases that both ran."""
        return math.exp(fmean(map(math.log, self._ratios))) if self._ratios else None

    @cached_property
    def _ratios(self) -> list[float]:
        return [
            r.pair.ratio
            for r in self.results
            if r.pair.ratio and r.pair is r.case_pair and not (r.pair.head.is_aside or r.pair.side)
        ]

    @property
    def other_outputs(self) -> int:
        """The cases whose outputs differ by more than another precision would explain."""
        return sum(
            (r.pair.output_difference or 0) >= (_MODELS_GREATLY if r.pair.outputs else _GREATLY)
            for r in self.results
        )

    @property
    def caveat(self) -> str:
        heads = [result.pair.head for result in self.results if result.pair.ratio]
        spared = [result.pair.head for result in self.results if result.pair.note == UNTOUCHED]
        busy = caveats.busy_machine(heads)
        busy += busy and " Their times may include that; the changes allow for it."
        parts = (
            "It was interrupted." if self.run.paired and self.run.paired.was_interrupted else "",
            _ASIDE if self.counts["not judged"] else "",
            caveats.untouched(spared),
            caveats.calls_seen(heads),
            caveats.missed_stalls(
                r.pair.head for r in self.results if r.pair.ratio and r.status != "regression"
            ),
            busy,
        )
        return " ".join(filter(None, parts))

    @property
    def about_edits(self) -> str:
        """Goes before the names of what was edited."""
        if self.is_edit:
            return "Only the workload differs, and each side ran its own. This is the effect of"
        whose = "working tree's" if self._has_other_workloads else "new"
        return f"Both sides ran the {whose} workload, so this leaves out the effect of"

    @property
    def other_packages(self) -> list[str]:
        return caveats.other_packages(self.run)

    @property
    def status(self) -> str:
        """Each case counts once, by its worst row."""
        worst = {id(result.case_pair): result.status for result in reversed(self.results)}
        cases = Counter(worst.values())
        parts = [
            counted(count, status)
            if status in ("regression", "improvement")
            else f"{count:,} {status}"
            for status in _ORDER
            if (count := cases[status]) and status != "not judged"
        ]
        parts = [f"{counted(len(self.broken), 'limit')} broken"] * bool(self.broken) + parts
        if self._unsure_limits:
            parts.append(f"{counted(self._unsure_limits, 'limit')} in doubt")
        if kept := sum(held.verdict == "kept" for held in self.limits):
            parts.append(f"{counted(kept, 'limit')} kept")
        line = _OPENINGS.get(self.exit_code, "") + (", ".join(parts) or "Nothing was compared")
        if self.other_outputs:
            line += f"; the output differs greatly in {counted(self.other_outputs, 'case')}"
        return line

    @property
    def subject(self) -> str:
        head = commit_phrase(short(self.run.commit), dirty=self.run.dirty)
        line = f"{head} against {short(self.base)}, on {self.run.machine.title()}"
        if self.run.paired and (at := self.run.paired.settings_at) not in ("", "none"):
            line += f"; the working tree at {short(at)}"
        shared = len(self._ratios)
        if shared > 1 and self.mean_ratio:
            line += f"; mean cost {percent(self.mean_ratio - 1)} over {shared} shared cases"
        return line

    @cached_property
    def rankings(self) -> list[Ranking]:
        return rankings(self.run)

    def as_json(self) -> dict[str, Any]:
        skipped = [result for result in self.results if result.status in _UNPAIRED]
        cases = [r for r in self.results if r.pair is r.case_pair and r.status not in _UNPAIRED]
        metrics = [result for result in self.series if result.pair is not result.case_pair]
        return {
            "status": self.status,
            "caveat": self.caveat,
            "other_packages": self.other_packages,
            "workload_edits": self.edits,
            "own_workloads": self.is_edit,
            "untracked": self.untracked,
            "base": self.base,
            "head": self.run.commit,
            "dirty": self.run.dirty,
            "mean_ratio": self.mean_ratio,
            "limits": list(map(msgspec.structs.asdict, self.limits)),
            "rankings": [{"series": r.series, "places": r.places} for r in self.rankings],
            "results": [result.as_json() for result in cases + metrics],
            "skipped": [
                {"series": result.series, "reason": result.pair.note, "new": result.status == "new"}
                for result in skipped
            ],
        }
