"""Series in commit order, as matrices of commits by series."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
from paceline.collectors.record import Case, Run

from . import readings
from .commits import Commit, GitLog, Place
from .grouped import Array, quartiles, runs_of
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
    memory: Array
    # By column, then row: cases that did not run, or that carry a check or notes.
    remarks: dict[int, dict[int, Case]]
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
    def _environments(self) -> tuple[Array, list[dict[str, str]]]:
        distinct: dict[tuple[tuple[str, str], ...], int] = {(): 0}
        runs = self._source.runs
        numbers = [
            distinct.setdefault(tuple(environment.items()), len(distinct))
            for run in runs
            for environment in [setup.environment for setup in run.setups] or [{}]
        ]
        offsets = np.cumsum([0, *(len(run.setups) or 1 for run in runs)])
        flat = offsets[self._of_newest_reading("run")] + self._of_newest_reading("setup")
        return np.where(self._count > 0, np.array(numbers)[flat], 0), [dict(d) for d in distinct]

    def environment(self, row: int, column: int) -> dict[str, str]:
        numbers, environments = self._environments
        return environments[int(numbers[row, column])]

    def circumstances(self, row: int, column: int) -> dict[str, str]:
        """The environment, and the case's own notes."""
        remark = self.remarks.get(column, {}).get(row)
        return self.environment(row, column) | (remark.notes if remark else {})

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

    def environment_steps(self, column: int) -> list[tuple[int, int]]:
        """Pairs of neighbouring points between which the environment changed."""
        rows = self.rows(column)
        moved = np.flatnonzero(np.diff(self._environments[0][rows, column]))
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


@dataclass
class History:
    tracks: list[Track]
    log: GitLog
    paired: list[Run]
    # By machine name: when it last measured.
    last_seen: dict[str, datetime]
    unreadable: dict[str, str] = field(default_factory=dict)
    # Commits that a shallow clone cannot place.
    unplaced: int = 0

    @property
    def apart(self) -> list[Commit]:
        """Measured commits that are not part of the history."""
        return list(
            {c.key: c for track in self.tracks for c in track.commits[track.on_line :]}.values()
        )


def build(runs: Iterable[Run], locate: Callable[[set[str]], GitLog]) -> History:
    """`locate` is asked once, about all measured commits."""
    table = readings.read(runs)
    bases = {run.paired.base for run in table.paired if run.paired}
    log = locate(bases | {run.commit for run in table.runs + table.paired})
    _name_machines(table.series)
    known = np.array([run.commit in log.known for run in table.runs], bool)
    remarks = np.array([remark[:2] for remark in table.remarks], np.int32).reshape(-1, 2)
    run = np.concatenate([table.columns["run"], remarks[:, 0]])
    series = np.concatenate([table.columns["series"], remarks[:, 1]])
    # A series that git knows nothing of is ordered by date.
    by_git = np.bincount(series[known[run]], minlength=len(table.series)) > 0
    groups = defaultdict(list)
    for index, entry in sorted(enumerate(table.series), key=lambda item: _sorting(item[1])):
        groups[entry.machine_name, bool(by_git[index])].append(index)
    tracks, last_seen = [], dict[str, datetime]()
    for (machine, in_git), members in sorted(groups.items()):
        numbers = np.flatnonzero(np.bincount(run[np.isin(series, members)])).tolist()
        tracks.append(_track(table, members, numbers, log if in_git else None))
        seen = max(_moment(table.runs[number]) for number in numbers)
        last_seen[machine] = max(seen, last_seen.get(machine, seen))
    unplaced = {
        c.id for t in tracks for c in t.commits if c.position is None and _is_cut_off(c, log)
    }
    return History(tracks, log, table.paired, last_seen, unplaced=len(unplaced))


def _sorting(series: Series) -> tuple[str, str, str]:
    return series.name, series.unit, series.better


def _moment(run: Run) -> datetime:
    return run.measured or run.date


def _is_cut_off(commit: Commit, log: GitLog) -> bool:
    """Whether a shallow clone may simply end before this commit."""
    looks_like_git = len(commit.id) in (40, 64) and commit.id not in log.known
    return log.shallow and looks_like_git and bool(log.line) and commit.date <= log.line[0].date


def _name_machines(series: list[Series]) -> None:
    """A name that stands for several machines is shown with what tells them apart."""
    namesakes = defaultdict(set)
    for entry in series:
        namesakes[entry.machine.label or entry.machine.hardware()].add(entry.machine)
    names = {}
    for name, machines in namesakes.items():
        hardware, software = {m.hardware() for m in machines}, {m.software for m in machines}
        for m in machines:
            parts = (m.hardware() * (len(hardware) > 1), m.software * (len(software) > 1))
            names[m] = f"{name} ({', '.join(filter(None, parts))})" if any(parts) else name
    for entry in series:
        entry.machine_name = names[entry.machine]


def _commit_of(run: Run, log: GitLog | None) -> Commit:
    commit = (log and log.known.get(run.commit)) or Commit(run.commit, run.date)
    if run.dirty:
        return replace(commit, place=Place.DIRTY)
    if log and run.commit not in log.known and not _is_cut_off(commit, log):
        return replace(commit, place=Place.ELSEWHERE)
    return commit


def _order(table: Readings, numbers: list[int], log: GitLog | None) -> tuple[list[Commit], Array]:
    """The commits of these runs in order, and each run's row."""
    keys, commits = {}, dict[tuple[str, bool], Commit]()
    # Equal dates fall back on the order of measuring; a commit keeps its earliest date.
    for number in sorted(numbers, key=lambda n: (table.runs[n].date, _moment(table.runs[n]))):
        commit = _commit_of(table.runs[number], log)
        keys[number] = key = (commit.id, table.runs[number].dirty)
        commits.setdefault(key, commit)

    def rank(commit: Commit) -> tuple[bool, int]:
        apart = commit.place != Place.LINE
        return apart, -1 if apart or commit.position is None else commit.position

    ordered = sorted(commits, key=lambda key: rank(commits[key]))
    rows = {key: row for row, key in enumerate(ordered)}
    row_of_run = np.full(len(table.runs), -1)
    row_of_run[list(keys)] = [rows[key] for key in keys.values()]
    return [commits[key] for key in ordered], row_of_run


def _track(table: Readings, members: list[int], numbers: list[int], log: GitLog | None) -> Track:
    commits, row_of_run = _order(table, numbers, log)
    column_of = np.full(len(table.series), -1)
    column_of[members] = np.arange(len(members))
    shape, data = (len(commits), len(members)), table.columns
    age = np.argsort(np.argsort([_moment(run).timestamp() for run in table.runs], kind="stable"))

    chosen = np.flatnonzero(column_of[data["series"]] >= 0)
    run = data["run"][chosen]
    cell = row_of_run[run] * shape[1] + column_of[data["series"][chosen]]
    by_cell = np.argsort(cell * len(age) + age[run], kind="stable")
    order, cell = chosen[by_cell], cell[by_cell]
    first, count = runs_of(cell)

    def matrix(values: Array, gap: float = np.nan) -> Array:
        full = np.full(shape[0] * shape[1], gap, values.dtype)
        full[cell[first]] = values
        return full.reshape(shape)

    # The process is the unit of replication: a point is the median of the processes' medians.
    below, value, above = quartiles(data["value"][order], count)
    low = np.minimum(below, quartiles(data["low"][order], count)[1])
    high = np.maximum(above, quartiles(data["high"][order], count)[1])
    memory = data["memory"][order[first + count - 1]]
    counts = matrix(count.astype(np.int32), 0)

    remarks: dict[int, dict[int, Case]] = defaultdict(dict)
    own = [remark for remark in table.remarks if column_of[remark[1]] >= 0]
    for number, series, case in sorted(own, key=lambda remark: age[remark[0]]):
        row, column = int(row_of_run[number]), int(column_of[series])
        if case.status == "ok" or not counts[row, column]:  # a success outweighs a failed try
            remarks[column][row] = case
    return Track(
        machine=table.series[members[0]].machine_name,
        by_git=log is not None,
        commits=commits,
        on_line=sum(commit.place == Place.LINE for commit in commits),
        series=[table.series[index] for index in members],
        value=matrix(value),
        low=matrix(low),
        high=matrix(high),
        memory=matrix(np.where(memory > 0, memory, np.nan)),
        remarks=dict(remarks),
        _source=table,
        _order=order,
        _first=matrix(first, 0),
        _count=counts,
    )
