"""Puts runs in commit order, one track per machine."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from paceline_collectors.results.format import Run
from paceline_collectors.results.releases import HISTORY, Release

from ..arrays import Array, narrow, quartiles, runs_of
from .commits import Commit, GitLog, Place
from .edits import Superseded
from .readings import NO_REMARK, Readings, Series
from .track import Track
from .withdrawal import Withdrawal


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
    withdrawals: list[Withdrawal] = field(default_factory=list)
    # By the `software` of the machines that measured them.
    releases: dict[str, GitLog] = field(default_factory=dict)

    @property
    def apart(self) -> list[Commit]:
        """Measured commits that are not part of the history."""
        return list(
            {c.key: c for track in self.tracks for c in track.commits[track.on_line :]}.values()
        )


def build(table: Readings, locate: Callable[[set[str]], GitLog]) -> History:
    """`locate` is asked once, about all measured commits."""
    bases = {run.paired.base for run in table.paired if run.paired}
    log = locate(bases | {run.commit for run in table.runs + table.paired})
    _name_machines(table.series)
    known = np.array([run.commit in log.known for run in table.runs], bool)
    remarked = table.columns["remarked"]
    sightings = (table.columns["run"], table.columns["series"]), (remarked[:, 0], remarked[:, 1])
    # A series that git knows nothing of is ordered by date.
    by_git, is_seen = np.zeros((2, len(table.series)), bool)
    for run, series in sightings:
        by_git[series[known[run]]] = is_seen[series] = True
    groups = defaultdict(list)
    for index, entry in sorted(enumerate(table.series), key=lambda item: _sorting(item[1])):
        if is_seen[index]:  # else all of it was withdrawn
            groups[entry.machine_name, bool(by_git[index])].append(index)
    ages = [(run.moment, run.commit) for run in table.runs]
    age = np.argsort(sorted(range(len(ages)), key=ages.__getitem__))
    tracks, last_seen, releases = [], dict[str, datetime](), _release_logs(table)
    for (machine, in_git), members in sorted(groups.items()):
        order = log if in_git else releases.get(table.series[members[0]].machine.software)
        tracks.append(_track(table, members, age, order, by_git=in_git))
        last_seen[machine] = max(tracks[-1].last_seen, last_seen.get(machine, tracks[-1].last_seen))
    unplaced = {
        c.id for t in tracks for c in t.commits if c.position is None and _is_cut_off(c, log)
    }
    return History(tracks, log, table.paired, last_seen, unplaced=len(unplaced), releases=releases)


def _release_logs(table: Readings) -> dict[str, GitLog]:
    found: dict[str, dict[str, Run]] = defaultdict(dict)
    for run in table.runs:
        if run.machine.software.endswith(HISTORY):
            found[run.machine.software].setdefault(run.commit, run)
    logs = {}
    for software, runs in found.items():
        ranks = {n: rank for n in runs if (release := Release.parse(n)) and (rank := release.rank)}
        names = sorted(ranks, key=lambda name: (ranks[name], name))
        line = [Commit(name, runs[name].date, position=place) for place, name in enumerate(names)]
        logs[software] = GitLog(line, {commit.id: commit for commit in line})
    return logs


def _sorting(series: Series) -> tuple[str, str, str]:
    return series.name, series.unit, series.better


def _is_cut_off(commit: Commit, log: GitLog) -> bool:
    """Whether a shallow clone may simply end before this commit."""
    looks_like_git = len(commit.id) in (40, 64) and commit.id not in log.known
    return log.shallow and looks_like_git and bool(log.line) and commit.date <= log.line[0].date


def _name_machines(series: list[Series]) -> None:
    """A name that stands for several machines is shown with what tells them apart."""
    namesakes = defaultdict(set)
    for entry in series:
        namesakes[entry.machine.title()].add(entry.machine)
    names = {}
    for name, machines in namesakes.items():
        hardware, software = {m.hardware() for m in machines}, {m.software for m in machines}
        for m in machines:
            parts = [m.hardware()] if len(hardware) > 1 else []
            if m.software and len(software) > 1:
                parts.append(m.software)
            names[m] = f"{name} ({', '.join(parts)})" if parts else name
    for entry in series:
        entry.machine_name = names[entry.machine]


def _commit_of(run: Run, log: GitLog | None) -> Commit:
    commit = (log and log.known.get(run.commit)) or Commit(run.commit, run.date)
    if run.dirty:
        return replace(commit, place=Place.DIRTY)
    if log and run.commit not in log.known and not _is_cut_off(commit, log):
        return replace(commit, place=Place.ELSEWHERE)
    return commit


def _order(
    table: Readings, numbers: list[int], age: list[int], log: GitLog | None
) -> tuple[list[Commit], Array]:
    """The commits of these runs in order, and each run's row."""
    keys, commits = {}, dict[tuple[str, bool], Commit]()
    # Equal dates fall back on the order of measuring; a commit keeps its earliest date.
    for number in sorted(numbers, key=lambda n: (table.runs[n].date, age[n])):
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


def _newest_code(
    table: Readings, order: Array, cell: Array, width: int
) -> tuple[Array, Array, dict[int, list[Superseded]]]:
    """Keeps of each point the readings with its newest workload code. The rest go by column."""
    codes = np.unique([setup.code for setup in table.setups], return_inverse=True)[1]
    if not codes.any():
        return order, cell, {}
    setup, value = table.columns["setup"], table.columns["value"]
    code, (first, count) = codes[setup[order]], runs_of(cell)
    is_newest = code == np.repeat(code[first + count - 1], count)
    older, superseded = defaultdict(list), defaultdict(list)
    for index in np.flatnonzero(~is_newest):
        older[int(cell[index]), code[index]].append(order[index])
    for (place, _), members in older.items():
        row, column = divmod(place, width)
        middle = float(np.median(value[members]))
        superseded[column].append(Superseded(row, middle, table.setups[setup[members[-1]]]))
    return order[is_newest], cell[is_newest], dict(superseded)


def _track(
    table: Readings, members: list[int], age: Array, log: GitLog | None, *, by_git: bool
) -> Track:
    """`age` ranks the runs by when they were measured."""
    data, column_of = table.columns, np.full(len(table.series), -1, np.int32)
    column_of[members] = np.arange(len(members))
    chosen = np.flatnonzero(column_of[data["series"]] >= 0)
    remarked = data["remarked"][column_of[data["remarked"][:, 1]] >= 0]
    numbers = np.flatnonzero(np.bincount(np.append(data["run"][chosen], remarked[:, 0]))).tolist()
    commits, row_of_run = _order(table, numbers, age.tolist(), log)
    shape = len(commits), len(members)

    run = data["run"][chosen]
    cell = row_of_run[run] * shape[1] + column_of[data["series"][chosen]]
    by_cell = np.argsort(cell * len(age) + age[run], kind="stable")
    order, cell, superseded = _newest_code(table, chosen[by_cell], cell[by_cell], shape[1])
    first, count = runs_of(cell)

    def matrix(values: Array, gap: float = np.nan) -> Array:
        full = np.full(shape[0] * shape[1], gap, values.dtype)
        full[cell[first]] = values
        return full.reshape(shape)

    # The process is the unit of replication: a point is the median of the processes' medians.
    below, value, above = quartiles(data["value"][order], count)
    low, high = below, above
    if data["low"] is not data["value"]:
        low = np.minimum(below, quartiles(data["low"][order], count)[1])
        high = np.maximum(above, quartiles(data["high"][order], count)[1])
    # Where each point is one number, as in most imports, one matrix serves for all three.
    values, has_spread = matrix(value), bool((low < high).any())
    counts = matrix(count.astype(np.int32), 0)

    moments, last_tried = np.array([r.moment.timestamp() for r in table.runs]), np.zeros(shape[1])
    np.maximum.at(last_tried, cell % shape[1], moments[data["run"][order]])
    setups = matrix(data["setup"][order[first + count - 1]], -1)
    remarks = np.full(shape, NO_REMARK, np.int32)
    run, series, setup, remark = remarked[np.argsort(age[remarked[:, 0]], kind="stable")].T
    rows, columns = row_of_run[run], column_of[series]
    has_run, has_value = (
        np.array([case.status == "ok" for case in table.remarks], bool),
        counts[rows, columns] > 0,
    )
    counted = has_run[remark] | ~has_value  # a success outweighs a failed try
    remarks[rows[counted], columns[counted]] = remark[counted]
    setups[rows[~has_value], columns[~has_value]] = setup[~has_value]
    has_failed = np.array([case.status == "failed" for case in table.remarks], bool)[remark]
    np.maximum.at(last_tried, columns[has_failed], moments[run[has_failed]])
    return Track(
        machine=table.series[members[0]].machine_name,
        by_git=by_git,
        log=log or GitLog(),
        commits=commits,
        on_line=sum(commit.place == Place.LINE for commit in commits),
        series=[table.series[index] for index in members],
        value=values,
        low=matrix(low) if has_spread else values,
        high=matrix(high) if has_spread else values,
        last_seen=max(table.runs[number].moment for number in numbers),
        last_tried=last_tried,
        superseded=superseded,
        _source=table,
        _remarks=narrow(remarks),
        _setup_numbers=narrow(setups),
        _order=order.astype(np.int32),
        _first=matrix(first.astype(np.int32), 0),
        _count=narrow(counts),
    )
