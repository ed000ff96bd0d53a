"""Turns runs into flat arrays, one run at a time, so that memory holds numbers and not objects."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import TypeVar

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

# Cases held as objects before they become arrays: enough to amortise NumPy's calls, and few
# enough to stay in the CPU's cache.
_BATCH = 2_000
# Seconds. A rate over less would overflow.
_NO_TIME = 1e-15
_NO_TIMINGS = [None] * len(OwnMetric)
# All of a case but its numbers. Most cases are, in this, the same as one in an earlier run.
_description = attrgetter(
    *("name", "params", "version", "setup", "unit", "better", "work", "metric"),
    *("status", "reason", "inapplicable", "check", "notes", "counters"),
)
_encode = msgspec.json.Encoder().encode
NO_REMARK = -1
Item = TypeVar("Item")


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

    @classmethod
    def of(cls, case: Case, setup: Setup, machine: Machine, source: str) -> "Series":
        bare = msgspec.structs.replace(case, samples=[])
        return cls(
            series_name(case, setup), machine, case.unit, case.direction(), bare, setup, source
        )

    @property
    def key(self) -> tuple[Machine, str, str, Better]:
        return self.machine, self.name, self.unit, self.better

    @cached_property
    def id(self) -> str:
        """Lasts from report to report, and is safe as a file name."""
        identity = msgspec.json.encode(self.key)
        return hashlib.sha256(identity).hexdigest()[:12]


@dataclass
class Readings:
    series: list[Series] = field(default_factory=list)
    # Without their cases and setups.
    runs: list[Run] = field(default_factory=list)
    paired: list[Run] = field(default_factory=list)
    # The distinct setups of all runs.
    setups: list[Setup] = field(default_factory=list)
    # The distinct ways in which cases did not run, or carried a check or notes.
    remarks: list[Case] = field(default_factory=list)
    # `run`, `series` and `setup` count in the lists above, and have a row per process of each
    # measured case, as have `value`, `low`, `high` and `size`. `samples` holds all their samples.
    # `remarked` has a row per case with a remark: its run, series, setup and remark.
    columns: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def starts(self) -> Array:
        """Of each row's samples."""
        return np.asarray(np.cumsum(self.columns["size"]) - self.columns["size"])


def read(runs: Iterable[Run], earlier: Readings) -> Readings:
    """Adds the runs to `earlier`."""
    reader = _Reader(earlier)
    for run in runs:
        reader.add(run)
    return reader.finish()


class _Reader:
    def __init__(self, out: Readings) -> None:
        self._out = out
        self._index = {series.key: number for number, series in enumerate(out.series)}
        self._setup_numbers = {_encode(setup): number for number, setup in enumerate(out.setups)}
        self._remark_numbers = {_encode(case): number for number, case in enumerate(out.remarks)}
        # By machine and places, then by description: the series and the remark.
        self._known: dict[object, dict[bytes, tuple[int, int]]] = defaultdict(dict)
        self._metrics: dict[tuple[int, OwnMetric], int] = {}
        # Of the cases that are still objects.
        self._cases: list[Case] = []
        self._meanings: list[tuple[int, int]] = []
        self._runs: list[int] = []
        self._setups: list[int] = []
        self._batches: dict[str, list[Array]] = defaultdict(list)
        self._keep(out.columns)

    def add(self, run: Run) -> None:
        if run.paired:
            self._out.paired.append(run)
            return
        cases = run.cases + [
            case.of_metric(name, score.values)
            for case in filter(attrgetter("scores"), run.cases)
            if not case.is_wrong
            for name, score in case.scores.items()
        ]
        known = self._known[
            run.machine, *((s.device, s.runtime, s.threads, s.quick) for s in run.setups)
        ]
        descriptions = list(map(_encode, map(_description, cases)))
        if not all(meanings := list(map(known.get, descriptions))):
            for case, description in zip(cases, descriptions, strict=True):
                if description not in known:
                    series = self._number_of_series(
                        case, run.setup_of(case), run.machine, run.source
                    )
                    known[description] = series, self._number_of_remark(case)
            meanings = list(map(known.get, descriptions))
        setups = [
            _number(setup, self._setup_numbers, self._out.setups)
            for setup in run.setups or [Setup()]
        ]
        self._cases += cases
        self._meanings += filter(None, meanings)
        self._setups += (
            [setups[case.setup] for case in cases] if setups[1:] else setups * len(cases)
        )
        self._runs += [len(self._out.runs)] * len(cases)
        self._out.runs.append(msgspec.structs.replace(run, cases=[], setups=[]))
        if len(self._cases) >= _BATCH:
            self._flush()

    def _number_of_series(self, case: Case, setup: Setup, machine: Machine, source: str) -> int:
        series = Series.of(case, setup, machine, source)
        if (number := self._index.setdefault(series.key, len(self._index))) == len(
            self._out.series
        ):
            self._out.series.append(series)
        return number

    def _number_of_remark(self, case: Case) -> int:
        if case.status == "ok" and not (case.check or case.notes or case.counters):
            return NO_REMARK
        remark = Case("", status=case.status, reason=case.reason, inapplicable=case.inapplicable)
        remark.check, remark.notes, remark.counters = case.check, case.notes, case.counters
        return _number(remark, self._remark_numbers, self._out.remarks)

    def _keep(self, columns: dict[str, Array]) -> None:
        for name, column in columns.items():
            self._batches[name].append(column)

    def _flush(self) -> None:
        cases, count = self._cases, len(self._cases)
        series, remark = (
            np.fromiter(chain.from_iterable(self._meanings), np.int32, 2 * count).reshape(-1, 2).T
        )
        owners = {
            "run": np.array(self._runs, np.int32),
            "series": series,
            "setup": np.array(self._setups, np.int32),
        }
        by_case = list(map(attrgetter("samples"), cases))
        groups = list(chain.from_iterable(by_case))
        sizes = np.fromiter(map(len, groups), np.int32, len(groups))
        owner = np.repeat(np.arange(count), np.fromiter(map(len, by_case), int, count))
        samples = np.fromiter(chain.from_iterable(groups), float, int(sizes.sum()))
        sample_owner = np.repeat(owner, sizes)
        work = np.array([case.work or 0 for case in cases])[sample_owner]

        has_run = np.array([case.status == "ok" for case in cases], bool)
        is_usable = has_run & (np.bincount(sample_owner, minlength=count) > 0)
        is_usable[sample_owner[(work > 0) & (samples < _NO_TIME)]] = False
        for number in np.flatnonzero(has_run & ~is_usable):
            failure = msgspec.structs.replace(
                cases[number], status="failed", reason=Invalid.NO_SAMPLES.value
            )
            remark[number] = self._number_of_remark(failure)
        np.divide(work, samples, out=samples, where=(work > 0) & (samples >= _NO_TIME))
        kept = is_usable[owner] & (sizes > 0)
        samples, sizes, owner = samples[is_usable[sample_owner]], sizes[kept], owner[kept]
        low, value, high = quartiles(samples, sizes)
        self._keep({name: column[owner] for name, column in owners.items()})
        self._keep({"value": value, "low": low, "high": high, "size": sizes, "samples": samples})
        self._keep({"remarked": np.column_stack([*owners.values(), remark])[remark != NO_REMARK]})
        self._add_own_metrics(owners)
        self._cases, self._meanings, self._runs, self._setups = [], [], [], []

    def _add_own_metrics(self, owners: dict[str, Array]) -> None:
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
        columns = {name: column[chosen] for name, column in owners.items()}
        work = np.array([case.work or np.nan for case in cases])
        for metric, values in zip(OwnMetric, table.T, strict=True):
            known = values > 0
            if metric is OwnMetric.MEAN:
                values = np.where(np.isnan(work), values, work / values)
            parents, places = np.unique(columns["series"][known], return_inverse=True)
            series = np.array(
                [self._metric_of(parent, metric) for parent in parents.tolist()], np.int32
            )
            self._keep(
                {name: column[known] for name, column in columns.items()}
                | dict.fromkeys(("value", "low", "high", "samples"), values[known])
                | {"series": series[places], "size": np.ones(len(places), np.int32)}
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
        for name in list(self._batches):
            self._out.columns[name] = np.concatenate(self._batches.pop(name))
        cases = {(s.machine, s.name): s for s in self._out.series if not s.case.metric}
        for series in [series for series in self._out.series if series.case.metric]:
            name = series.name.removesuffix(f" / {series.case.metric}")
            series.parent = cases.get((series.machine, name))
        return self._out


def _number(item: Item, numbers: dict[bytes, int], items: list[Item]) -> int:
    """Its place in `items`, which gain it if it is new."""
    if (number := numbers.setdefault(_encode(item), len(items))) == len(items):
        items.append(item)
    return number
