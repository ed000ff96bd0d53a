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

from paceline_collectors.metrics import OWN
from paceline_collectors.metrics.memory import MEMORY
from paceline_collectors.results.format import (
    TIMINGS,
    Better,
    Case,
    Invalid,
    Machine,
    Run,
    Setup,
    series_name,
)
from paceline_collectors.results.splitting import Numbers, SplitRun

from ..arrays import Array, narrow, quartiles

# Cases held as objects before they become arrays: enough to amortise NumPy's calls, and few
# enough to stay in the CPU's cache.
_BATCH = 4_000
# Seconds. A rate over less would overflow.
_NO_TIME = 1e-15
_NO_TIMINGS = [None] * (1 + len(TIMINGS))
_NO_MORE: dict[str, float] = {}
_encode = msgspec.json.Encoder().encode
NO_REMARK = -1
# Where every reading is a single number, as in most imports, one array serves for these too.
SAME_AS_VALUE = ("low", "high", "samples")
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

    @property
    def selection(self) -> list[str]:
        """The command-line arguments that pick its case."""
        device = ["--device", self.setup.device] if self.setup.device else []
        return [(self.parent or self).name, *device, *["--quick"] * self.setup.quick]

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
    # Of `runs`, and of `paired`.
    run_ids: list[str] = field(default_factory=list)
    paired_ids: list[str] = field(default_factory=list)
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


def read(runs: Iterable[SplitRun], earlier: Readings) -> Readings:
    """Adds the runs to `earlier`. They must all come from one splitter."""
    reader = _Reader(earlier)
    for run, numbers, run_id in runs:
        (earlier.paired_ids if run.paired else earlier.run_ids).append(run_id)
        reader.add(run, numbers)
    return reader.finish()


def joined(earlier: Readings, tables: Iterable[Readings]) -> Readings:
    """Adds them to `earlier`, as if their runs had been read after its own."""
    reader = _Reader(earlier)
    for table in tables:
        reader.add_table(table)
    return reader.finish()


# What a case stands for, whatever its numbers. `setup` counts within its run.
_KIND = np.dtype(
    [
        *((name, np.int32) for name in ("series", "remark", "setup")),
        *((name, bool) for name in ("has_run", "is_right")),
        ("work", float),
    ]
)


class _Reader:
    def __init__(self, out: Readings) -> None:
        self._out = out
        self._index = {series.key: number for number, series in enumerate(out.series)}
        self._setup_numbers = {_encode(setup): number for number, setup in enumerate(out.setups)}
        self._remark_numbers = {_encode(case): number for number, case in enumerate(out.remarks)}
        # By machine and places, then by a case's identity: its place in `_kinds` and `_cases`.
        self._known: dict[object, dict[int, int]] = defaultdict(dict)
        self._kinds = np.empty(_BATCH, _KIND)
        self._cases: list[Case] = []
        self._has_scores = False
        self._metrics: dict[tuple[int, str], int] = {}
        # Of the batch: per case, its kind and numbers; per run, its number, size and setups.
        self._places: list[int] = []
        self._numbers: list[Numbers] = []
        self._runs: list[tuple[int, int, list[int]]] = []
        self._batches: dict[str, list[Array]] = defaultdict(list)
        self._keep(out.columns)
        out.columns.clear()

    def add(self, run: Run, numbers: list[Numbers]) -> None:
        if run.paired:
            self._out.paired.append(run)
            return
        self._places += self._places_of(run, run.cases, numbers)
        self._numbers += numbers
        scores = [
            case.of_metric(name, score.values)
            for case in filter(attrgetter("scores"), run.cases if self._has_scores else ())
            if not case.is_wrong
            for name, score in case.scores.items()
        ]
        self._places += [self._new_kind(run, score, Numbers()) for score in scores]
        self._numbers += [Numbers(score.samples) for score in scores]
        setups = [
            _number(setup, self._setup_numbers, self._out.setups)
            for setup in run.setups or [Setup()]
        ]
        self._runs.append((len(self._out.runs), len(numbers) + len(scores), setups))
        self._out.runs.append(msgspec.structs.replace(run, cases=[], setups=[]))
        if len(self._numbers) >= _BATCH:
            self._flush()

    def add_table(self, table: Readings) -> None:
        out = self._out
        numbers = {
            "run": range(len(out.runs), len(out.runs) + len(table.runs)),
            "series": [self._place(series) for series in table.series],
            "setup": [_number(each, self._setup_numbers, out.setups) for each in table.setups],
            "remark": [_number(each, self._remark_numbers, out.remarks) for each in table.remarks],
        }
        maps = {name: np.array(some, np.int32) for name, some in numbers.items()}
        columns = {n: maps[n][c] if n in maps else c for n, c in table.columns.items()}
        remarked = zip(maps.values(), columns["remarked"].T, strict=True)
        self._keep(columns | {"remarked": np.column_stack([new[old] for new, old in remarked])})
        for name in ("runs", "paired", "run_ids", "paired_ids"):
            getattr(out, name).extend(getattr(table, name))

    def _places_of(self, run: Run, cases: list[Case], numbers: list[Numbers]) -> list[int]:
        known = self._known[
            run.machine, *((s.device, s.runtime, s.threads, s.quick) for s in run.setups)
        ]
        try:
            return list(map(known.__getitem__, map(id, cases)))
        except KeyError:
            for case, own in zip(cases, numbers, strict=True):
                if id(case) not in known:
                    known[id(case)] = self._new_kind(run, case, own)
            return [known[id(case)] for case in cases]

    def _new_kind(self, run: Run, case: Case, numbers: Numbers) -> int:
        if (place := len(self._cases)) == len(self._kinds):
            self._kinds = np.resize(self._kinds, 2 * place)
        self._cases.append(case)
        self._has_scores |= bool(case.scores)
        timed = msgspec.structs.replace(case, timings=numbers.timings or [])
        series = self._number_of_series(timed, run.setup_of(case), run.machine, run.source)
        states = case.status == "ok", not case.is_wrong
        remark = self._number_of_remark(case)
        self._kinds[place] = series, remark, case.setup, *states, case.work or np.nan
        return place

    def _number_of_series(self, case: Case, setup: Setup, machine: Machine, source: str) -> int:
        return self._place(Series.of(case, setup, machine, source))

    def _place(self, series: Series) -> int:
        if (number := self._index.setdefault(series.key, len(self._index))) == len(
            self._out.series
        ):
            self._out.series.append(series)
        return number

    def _number_of_remark(self, case: Case) -> int:
        if case.status == "ok" and not (
            case.check or case.notes or case.counters or case.disturbed or case.spoiled_by
        ):
            return NO_REMARK
        remark = Case("", status=case.status, reason=case.reason, inapplicable=case.inapplicable)
        remark.check, remark.notes, remark.counters = case.check, case.notes, case.counters
        remark.disturbed, remark.spoiled_by = case.disturbed, case.spoiled_by
        return _number(remark, self._remark_numbers, self._out.remarks)

    def _keep(self, columns: dict[str, Array]) -> None:
        for name, column in columns.items():
            self._batches[name].append(narrow(column) if column.dtype.kind == "i" else column)

    def _flush(self) -> None:
        count, kinds = len(self._numbers), self._kinds[self._places]
        runs, spans = np.array([entry[:2] for entry in self._runs], np.int32).reshape(-1, 2).T
        setups = [entry[2] for entry in self._runs]
        first_setups = np.cumsum([0, *map(len, setups)])[:-1]
        owners = {
            "run": np.repeat(runs, spans),
            "series": kinds["series"],
            "setup": np.array([*chain(*setups)], np.int32)[
                np.repeat(first_setups, spans) + kinds["setup"]
            ],
        }
        by_case = list(map(attrgetter("samples"), self._numbers))
        groups = list(chain.from_iterable(by_case))
        sizes = np.fromiter(map(len, groups), np.int32, len(groups))
        owner = np.repeat(np.arange(count), np.fromiter(map(len, by_case), int, count))
        samples = np.fromiter(chain.from_iterable(groups), float, int(sizes.sum()))
        sample_owner = np.repeat(owner, sizes)
        work, remark = kinds["work"][sample_owner], kinds["remark"]

        is_usable = kinds["has_run"] & (np.bincount(sample_owner, minlength=count) > 0)
        is_usable[sample_owner[(work > 0) & (samples < _NO_TIME)]] = False
        for number in np.flatnonzero(kinds["has_run"] & ~is_usable):
            failure = msgspec.structs.replace(
                self._cases[self._places[number]], status="failed", reason=Invalid.NO_SAMPLES.value
            )
            remark[number] = self._number_of_remark(failure)
        np.divide(work, samples, out=samples, where=(work > 0) & (samples >= _NO_TIME))
        kept = is_usable[owner] & (sizes > 0)
        samples, sizes, owner = samples[is_usable[sample_owner]], sizes[kept], owner[kept]
        low, value, high = quartiles(samples, sizes)
        self._keep({name: column[owner] for name, column in owners.items()})
        self._keep({"value": value, "low": low, "high": high, "size": sizes, "samples": samples})
        self._keep({"remarked": np.column_stack([*owners.values(), remark])[remark != NO_REMARK]})
        if any(any(map(attrgetter(name), self._numbers)) for name in ("timings", "memory")):
            self._add_own_metrics(owners, kinds)
        self._places, self._numbers, self._runs = [], [], []

    def _add_own_metrics(self, owners: dict[str, Array], kinds: Array) -> None:
        """As one more reading each, of a series of its own."""
        table = np.array(
            [
                [*((each.timings or []) + _NO_TIMINGS)[1 : len(_NO_TIMINGS)], each.memory or None]
                for each in self._numbers
            ],
            float,
        )
        table[table <= 0] = np.nan
        names = [*TIMINGS, MEMORY.name]
        if any(found := [each.more or _NO_MORE for each in self._numbers]):
            others = [name for name in OWN if name not in names]
            more = np.array([[each.get(name) for each in found] for name in others], float)
            table, names = np.column_stack([table, more.T]), names + others
        table[~(kinds["has_run"] & kinds["is_right"])] = np.nan
        work = kinds["work"]
        for metric, values in zip(names, table.T, strict=True):
            known = ~np.isnan(values)
            if OWN[metric].can_be_rate:
                values = np.where(np.isnan(work), values, work / values)
            parents, places = np.unique(owners["series"][known], return_inverse=True)
            series = np.array(
                [self._metric_of(parent, metric) for parent in parents.tolist()], np.int32
            )
            self._keep(
                {name: column[known] for name, column in owners.items()}
                | dict.fromkeys(("value", "low", "high", "samples"), values[known])
                | {"series": series[places], "size": np.ones(len(places), np.int32)}
            )

    def _metric_of(self, parent: int, metric: str) -> int:
        if (parent, metric) not in self._metrics:
            own = self._out.series[parent]
            case = own.case.of_metric(metric)
            self._metrics[parent, metric] = self._number_of_series(
                case, own.setup, own.machine, own.source
            )
        return self._metrics[parent, metric]

    def finish(self) -> Readings:
        self._flush()
        columns, counts = self._out.columns, map(self._batches.get, ("value", "samples"))
        if len({sum(map(len, batches or [])) for batches in counts}) == 1:
            for name in SAME_AS_VALUE:
                del self._batches[name]
        for name in list(self._batches):
            columns[name] = np.concatenate(self._batches.pop(name))
        for name in SAME_AS_VALUE:
            columns.setdefault(name, columns["value"])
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
