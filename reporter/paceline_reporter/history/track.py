"""One machine's series, as matrices of commits by series."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paceline_collectors.results.format import Case, OwnMetric, Setup
from paceline_collectors.thresholds import ROUNDING

from ..arrays import Array
from . import edits
from .commits import Commit
from .edits import Edits, Superseded
from .readings import Readings, Series


@dataclass(eq=False)
class Track:
    """The series of one machine that share an order of commits. Gaps are NaN.

    The first `on_line` commits are the history; the rest are shown apart and are never baselines.
    """

    machine: str
    by_git: bool
    commits: list[Commit]
    on_line: int
    series: list[Series]
    value: Array
    # The quartiles of a point's samples.
    low: Array
    high: Array
    # By column, then row: cases that did not run, or that carry a check or notes.
    remarks: dict[int, dict[int, Case]]
    # By column.
    superseded: dict[int, list[Superseded]]
    _source: Readings
    # A point's readings are _order[_first : _first + _count], oldest run first.
    _order: Array
    _first: Array
    _count: Array

    def point(self, row: int | None, column: int) -> float | None:
        measured = row is not None and self._count[row, column]
        return float(self.value[row, column]) if measured else None

    def samples(self, row: int, column: int) -> Array:
        table, first = self._source.columns, self._first[row, column]
        members = self._order[first : first + self._count[row, column]]
        spans = zip(table["start"][members], table["size"][members], strict=True)
        return np.concatenate([np.empty(0), *(table["samples"][a : a + n] for a, n in spans)])

    def _of_newest_reading(self, name: str) -> Array:
        newest = np.append(self._source.columns[name][self._order], -1)
        return np.where(self._count > 0, newest[self._first + self._count - 1], -1)

    @cached_property
    def _setup_numbers(self) -> Array:
        return self._of_newest_reading("setup")

    def setup(self, row: int, column: int) -> Setup:
        """Of a point, or of a case that did not run."""
        number = self._setup_numbers[row, column]
        return self._source.setups[number if number >= 0 else self.remarks[column][row].setup]

    def notes(self, row: int, column: int) -> dict[str, str]:
        remark = self.remarks.get(column, {}).get(row)
        return remark.notes if remark else {}

    def circumstances(self, row: int, column: int) -> dict[str, str]:
        return self.setup(row, column).circumstances() | self.notes(row, column)

    @cached_property
    def exact(self) -> set[int]:
        """The columns of scores and commands whose processes have always agreed."""
        found = set()
        for column, series in enumerate(self.series):
            is_score = series.case.metric and series.case.metric not in tuple(OwnMetric)
            is_command = not series.setup.threads and not series.case.metric
            if series.source == "paceline" and (is_score or is_command):
                rows = self.rows(column)
                low, high = self.low[rows, column], self.high[rows, column]
                if (self._count[rows, column] > 1).all() and (
                    high - low <= ROUNDING * np.abs(high)
                ).all():
                    found.add(column)
        return found

    @cached_property
    def edits(self) -> dict[int, Edits]:
        """By column, for the series whose workload was edited."""
        codes = np.unique([s.code for s in self._source.setups], return_inverse=True)[1]
        found = {}
        for column in range(len(self.series)) if codes.any() else ():
            rows = self.rows(column)
            numbers = self._setup_numbers[rows, column]
            if len(rows) and np.ptp(codes[numbers]):
                setups = [self._source.setups[number] for number in numbers]
                older = self.superseded.get(column, [])
                found[column] = edits.study(rows, self.value[rows, column], setups, older)
        return found

    @cached_property
    def factors(self) -> Array:
        """Per point of the history: what makes it comparable with its series' newest."""
        if not self.edits:
            return np.broadcast_to(1.0, (self.on_line, len(self.series)))
        factors = np.ones((self.on_line, len(self.series)))
        for column, found in self.edits.items():
            rows = self.rows(column)
            factors[rows, column] = [found.factors[self.setup(row, column).code] for row in rows]
        return factors

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {commit.id: row for row, commit in enumerate(self.commits[: self.on_line])}

    def row_of(self, commit: str) -> int | None:
        return self._rows_by_id.get(commit)

    def row_at(self, commit: Commit) -> int | None:
        """The first row of the history that includes a commit of the branch."""
        if commit.position is None:
            return None
        row = bisect_left(
            self.commits,
            commit.position,
            hi=self.on_line,
            key=lambda c: -1 if c.position is None else c.position,
        )
        return row if row < self.on_line else None

    def setup_steps(self, column: int) -> list[tuple[int, int]]:
        """Pairs of neighbouring points between which the setup changed."""
        rows = self.rows(column)
        moved = np.flatnonzero(np.diff(self._setup_numbers[rows, column]))
        return [(int(rows[i]), int(rows[i + 1])) for i in moved]

    def rows(self, column: int) -> Array:
        """The rows of the history at which the series has a value."""
        return np.flatnonzero(self._count[: self.on_line, column])

    @property
    def has_hosts(self) -> bool:
        """Whether the results tell several anonymous machines apart."""
        return len({run.host for run in self._source.runs}) > 1

    def hosts(self) -> Array:
        """A number per point for the anonymous machine that ran it."""
        numbers = np.unique([run.host for run in self._source.runs], return_inverse=True)[1]
        return np.asarray(numbers[self._of_newest_reading("run")])
