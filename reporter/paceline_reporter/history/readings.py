"""Turns runs into flat arrays, one run at a time, so that memory holds numbers and not objects."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from paceline_collectors.results.format import (
    Better,
    Case,
    Invalid,
    Machine,
    OwnMetric,
    Run,
    Setup,
    series_name,
)

from ..arrays import Array, quartiles

# Cases held as objects before they become arrays: enough to amortise NumPy's calls.
_BATCH = 20_000
# Seconds. A rate over less would overflow.
_NO_TIME = 1e-15
_NO_TIMINGS = [None] * len(OwnMetric)
_identity = attrgetter("name", "params", "version", "setup", "unit", "better", "work", "metric")


@dataclass(eq=False)
class Series:
    name: str
    machine: Machine
    unit: str
    better: Better
    # A case of the series, without its samples: for its workload, parameters and version.
    case: Case
    setup: Setup
    source: str
    # What outputs call the machine; `history` sets it.
    machine_name: str = ""
    # The case's own series, if this is one of its metrics.
    parent: "Series | None" = None

    @cached_property
    def id(self) -> str:
        """Lasts from report to report, and is safe as a file name."""
        identity = msgspec.json.encode((self.machine, self.name, self.unit, self.better))
        return hashlib.sha256(identity).hexdigest()[:12]


@dataclass
class Readings:
    """One row per process of each measured case."""

    series: list[Series] = field(default_factory=list)
    # Without their cases and setups.
    runs: list[Run] = field(default_factory=list)
    paired: list[Run] = field(default_factory=list)
    # The distinct setups of all runs. The column `setup`, and a remark's case, count in this list.
    setups: list[Setup] = field(default_factory=list)
    # Run, series and case, for cases that did not run or that carry a check or notes.
    remarks: list[tuple[int, int, Case]] = field(default_factory=list)
    columns: dict[str, Array] = field(default_factory=dict)


def read(runs: Iterable[Run]) -> Readings:
    reader = _Reader()
    for run in runs:
        reader.add(run)
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._out = Readings()
        self._index: dict[tuple[Any, ...], int] = {}
        self._last: tuple[object, list[int]] = (None, [])
        self._setup_numbers: dict[bytes, int] = {}
        self._setups: list[int] = []
        self._metrics: dict[tuple[int, OwnMetric], int] = {}
        self._cases: list[Case] = []
        self._series: list[int] = []
        self._runs: list[int] = []
        self._batches: list[dict[str, Array]] = []

    def add(self, run: Run) -> None:
        if run.paired:
            self._out.paired.append(run)
            return
        number = len(self._out.runs)
        cases = run.cases + [
            case.of_metric(name, score.values)
            for case in run.cases
            if case.scores and not case.is_wrong
            for name, score in case.scores.items()
        ]
        # Most runs hold the same series as the one before.
        places = [(s.device, s.runtime, s.threads, s.quick) for s in run.setups]
        shape = run.machine, places, list(map(_identity, cases))
        if shape != self._last[0]:
            self._last = shape, [self._series_of(run, case) for case in cases]
        series = self._last[1]
        setups = list(map(self._number_of, run.setups or [Setup()]))
        self._out.runs.append(msgspec.structs.replace(run, cases=[], setups=[]))
        self._out.remarks += [
            (number, index, msgspec.structs.replace(_remark(case), setup=setups[case.setup]))
            for index, case in zip(series, cases, strict=True)
            if not (_has_samples(case) if case.work else any(case.samples))
            or case.status != "ok"
            or case.check
            or case.notes
            or case.counters
        ]
        self._cases += cases
        self._setups += (
            [setups[case.setup] for case in cases] if setups[1:] else setups * len(cases)
        )
        self._series += series
        self._runs += [number] * len(cases)
        if len(self._cases) >= _BATCH:
            self._flush()

    def _number_of(self, setup: Setup) -> int:
        number = self._setup_numbers.setdefault(msgspec.json.encode(setup), len(self._out.setups))
        if number == len(self._out.setups):
            self._out.setups.append(setup)
        return number

    def _series_of(self, run: Run, case: Case) -> int:
        return self._number_of_series(case, run.setup_of(case), run.machine, run.source)

    def _number_of_series(self, case: Case, setup: Setup, machine: Machine, source: str) -> int:
        name = series_name(case, setup)
        key = (machine, name, case.unit, case.direction())
        if key not in self._index:
            self._index[key] = len(self._out.series)
            bare = msgspec.structs.replace(case, samples=[])
            self._out.series.append(
                Series(name, machine, case.unit, case.direction(), bare, setup, source)
            )
        return self._index[key]

    def _flush(self) -> None:
        cases = self._cases
        by_case = [case.samples for case in cases]
        groups = list(chain.from_iterable(by_case))
        sizes = np.fromiter(map(len, groups), int, len(groups))
        owner = np.repeat(np.arange(len(cases)), np.fromiter(map(len, by_case), int, len(cases)))
        samples = np.fromiter(chain.from_iterable(groups), float, int(sizes.sum()))
        work = np.repeat(np.array([case.work or 0 for case in cases])[owner], sizes)
        np.divide(work, samples, out=samples, where=(work > 0) & (samples > 0))
        kept = np.array([case.status == "ok" for case in cases], bool)[owner] & (sizes > 0)
        if not kept.all():
            samples, sizes, owner = samples[np.repeat(kept, sizes)], sizes[kept], owner[kept]
        low, value, high = quartiles(samples, sizes)
        self._batches.append(
            {
                "run": np.array(self._runs, np.int32)[owner],
                "series": np.array(self._series, np.int32)[owner],
                "setup": np.array(self._setups, np.int32)[owner],
                "value": value,
                "low": low,
                "high": high,
                "size": sizes,
                "samples": samples,
            }
        )
        self._add_own_metrics()
        self._cases, self._series, self._runs, self._setups = [], [], [], []

    def _add_own_metrics(self) -> None:
        """As one more reading each, of a series of its own."""
        chosen = [
            number
            for number, case in enumerate(self._cases)
            if (case.timings or case.memory) and case.status == "ok" and not case.is_wrong
        ]
        if not chosen:
            return
        cases = [self._cases[number] for number in chosen]
        table = np.array(
            [
                [*(case.timings + _NO_TIMINGS)[1 : len(OwnMetric)], case.memory or None]
                for case in cases
            ],
            float,
        )
        owners = {"run": self._runs, "series": self._series, "setup": self._setups}
        columns = {name: np.array(values, np.int32)[chosen] for name, values in owners.items()}
        work = np.array([case.work or np.nan for case in cases])
        for metric, values in zip(OwnMetric, table.T, strict=True):
            known = values > 0
            if metric is OwnMetric.MEAN:
                values = np.where(np.isnan(work), values, work / values)
            parents, places = np.unique(columns["series"][known], return_inverse=True)
            series = np.array(
                [self._metric_of(parent, metric) for parent in parents.tolist()], np.int32
            )
            self._batches.append(
                {name: column[known] for name, column in columns.items()}
                | dict.fromkeys(("value", "low", "high", "samples"), values[known])
                | {"series": series[places], "size": np.ones(len(places), int)}
            )

    def _metric_of(self, parent: int, metric: OwnMetric) -> int:
        if (parent, metric) not in self._metrics:
            own = self._out.series[parent]
            case = own.case.of_metric(metric.value)
            self._metrics[parent, metric] = self._number_of_series(
                case, own.setup, own.machine, own.source
            )
        return self._metrics[parent, metric]

    def finish(self) -> Readings:
        self._flush()
        columns = self._out.columns
        for name in list(self._batches[0]):
            columns[name] = np.concatenate([batch.pop(name) for batch in self._batches])
        cases = {(s.machine, s.name): s for s in self._out.series if not s.case.metric}
        for series in [series for series in self._out.series if series.case.metric]:
            name = series.name.removesuffix(f" / {series.case.metric}")
            series.parent = cases.get((series.machine, name))
        columns["start"] = np.cumsum(columns["size"]) - columns["size"]
        return self._out


def _has_samples(case: Case) -> bool:
    """Empties a rate's samples if one of them is no time."""
    if case.work and any(min(group, default=1) < _NO_TIME for group in case.samples):
        case.samples = []
    return any(case.samples)


def _remark(case: Case) -> Case:
    if case.status == "ok" and not any(case.samples):
        return msgspec.structs.replace(case, status="failed", reason=Invalid.NO_SAMPLES)
    return msgspec.structs.replace(case, samples=[])
