"""A workload's newest values across its parameters and backends.

Nothing here knows a workload by name, so that users' own get the same views as the built-ins.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import fmean
from typing import Any, TypeVar

from paceline_collectors.results.format import LARGEST, Check

from ..quantities import quantity, scale_for
from .summaries import Summary

_VENDOR_DEVICES = ("cuda", "xpu", "mps")
# Parameters that make a table of their own, and those that make a column.
_SECTIONS, _VARIANTS = ("mode", "phase"), ("precision", "dtype")
_TITLES = {"train": "Training", "infer": "Inference", "prefill": "Prefill", "decode": "Decode"}
Key = TypeVar("Key", bound=Hashable)


def _grouped(entries: Iterable[Summary], key: Callable[[Summary], Key]) -> dict[Key, list[Summary]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _params(entry: Summary) -> dict[str, Any]:
    return entry.series.case.params


def advantage(entry: Summary, other: Summary) -> float:
    """How many times better `entry` is."""
    ratio = (other.latest or 1) / (entry.latest or 1)
    return ratio if entry.series.better == "lower" else 1 / ratio


@dataclass
class Column:
    machine: str
    title: str
    # By row: a measured series, or a ratio to another column.
    cells: dict[str, Summary] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)

    @property
    def average(self) -> float:
        return fmean(self.ratios.values())

    def text(self, ratio: float) -> str:
        return f"{100 * ratio:.0f}" if self.title == "% Perf" else f"{ratio:.2f}×"


@dataclass
class Table:
    title: str
    row_title: str
    rows: list[str]
    columns: list[Column]
    chart: dict[str, Any]

    @property
    def machines(self) -> dict[str, int]:
        return Counter(column.machine for column in self.columns)


@dataclass
class View:
    name: str
    entries: list[Summary]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(repr((self.name, self.entries[0].series.unit)).encode()).hexdigest()[
            :10
        ]

    @cached_property
    def _varying(self) -> list[str]:
        names = dict.fromkeys(name for entry in self.entries for name in _params(entry))
        return [
            name for name in names if len({repr(_params(e).get(name)) for e in self.entries}) > 1
        ]

    @property
    def fixed(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in _params(self.entries[0]).items()
            if name not in self._varying
        }

    def _backend(self, entry: Summary) -> str:
        """Only as much of the setup as tells this workload's series apart."""
        setup, version = entry.series.setup, entry.series.case.version
        parts = [
            setup.device,
            setup.runtime if self._differs["runtime"] else "",
            f"{setup.threads} threads" if self._differs["threads"] else "",
            f"v{version}" if version else "",
        ]
        parts += [str(_params(entry)[name]) for name in _VARIANTS if name in _params(entry)]
        return " ".join(filter(None, parts))

    @cached_property
    def _differs(self) -> dict[str, bool]:
        places = _grouped(
            self.entries, lambda e: (e.series.machine_name, e.series.setup.device)
        ).values()
        runtimes = {entry.series.setup.runtime for entry in self.entries}
        threads = any(len({e.series.setup.threads for e in place}) > 1 for place in places)
        machines = {entry.series.machine_name for entry in self.entries}
        return {"runtime": len(runtimes) > 1, "threads": threads, "machine": len(machines) > 1}

    def _variant(self, entry: Summary, besides: Iterable[str] = ()) -> str:
        rest = [f"{name}={_params(entry).get(name)}" for name in besides]
        machine = entry.series.machine_name if self._differs["machine"] else ""
        return ", ".join(filter(None, [self._backend(entry), *rest, machine])) or self.name

    def _chart(
        self, entries: list[Summary], point: Callable[[Summary], dict[str, Any]]
    ) -> dict[str, Any]:
        unit = entries[0].series.unit
        size, name = scale_for(sorted(e.latest or 0 for e in entries)[len(entries) // 2], unit)
        values = [
            point(e)
            | {
                "value": (e.latest or 0) / size,
                "tip": f"{e.series.name}: {quantity(e.latest, unit)}",
            }
            for e in entries
        ]
        return {"unit": name, "values": values}

    @cached_property
    def scaling(self) -> dict[str, Any] | None:
        """The value against the numeric parameter that has the most values with all else equal."""
        best: tuple[int, str, list[str]] = (2, "", [])
        for name in self._varying:
            if all(type(_params(entry).get(name)) in (int, float) for entry in self.entries):
                rest = [
                    other for other in self._varying if other != name and other not in _VARIANTS
                ]
                lines = _grouped(self.entries, partial(self._variant, besides=rest))
                best = max(best, (max(map(len, lines.values())), name, rest), key=lambda b: b[0])
        _, name, rest = best
        if not name:
            return None
        ordered = sorted(self.entries, key=lambda entry: _params(entry)[name])
        chart = self._chart(
            ordered, lambda e: {"x": _params(e)[name], "variant": self._variant(e, rest)}
        )
        # Among the largest size's variants: on one machine, if one has several.
        at_size = max(reversed(_grouped(ordered, lambda e: _params(e)[name]).values()), key=len)
        rivals = max(_grouped(at_size, lambda e: e.series.machine_name).values(), key=len)
        ranked = sorted(
            rivals if len(rivals) > 1 else at_size, key=lambda e: advantage(e, at_size[0])
        )
        winner = len(ranked) > 1 and (
            f"At {name} {_params(ranked[0])[name]}, {self._variant(ranked[-1], rest)} is best: "
            f"{advantage(ranked[-1], ranked[0]):.2f}× {self._variant(ranked[0], rest)}."
        )
        return chart | {"parameter": name, "winner": winner}

    @cached_property
    def tables(self) -> list[Table]:
        split = next((name for name in _SECTIONS if name in self._varying), "")
        sections = _grouped(self.entries, lambda entry: str(_params(entry).get(split, "")))
        ordered = sorted(sections, key=lambda title: [*_TITLES, title].index(title))
        return [self._table(_TITLES.get(title, title), sections[title], split) for title in ordered]

    def _table(self, title: str, entries: list[Summary], split: str) -> Table:
        names = [name for name in self._varying if name != split and name not in _VARIANTS]

        def row(entry: Summary) -> str:
            return ", ".join(str(_params(entry).get(name, "–")) for name in names) or self.name

        entries = sorted(entries, key=lambda e: [_natural(_params(e).get(name)) for name in names])
        columns = []
        for machine, own in sorted(_grouped(entries, lambda e: e.series.machine_name).items()):
            backends = _grouped(sorted(own, key=_rank), self._backend)
            columns += _with_ratios(
                [
                    Column(machine, n or "Value", {row(e): e for e in group})
                    for n, group in backends.items()
                ]
            )
        chart = self._chart(
            entries, lambda entry: {"row": row(entry), "variant": self._variant(entry)}
        )
        return Table(
            title, ", ".join(names), list(dict.fromkeys(map(row, entries))), columns, chart
        )

    @property
    def checks(self) -> list[tuple[Summary, Check]]:
        return [
            (e, e.latest_case.check) for e in self.entries if e.latest_case and e.latest_case.check
        ]

    @property
    def check_details(self) -> list[str]:
        return list(dict.fromkeys(name for _, check in self.checks for name in check.details))


def _natural(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (0, str(value))


def _rank(entry: Summary) -> int:
    """The CPU, then the vendor's own backend, then the others."""
    kind = entry.series.setup.device.partition(":")[0]
    return 0 if kind == "cpu" else 1 if kind in _VENDOR_DEVICES else 2


def _with_ratios(measured: list[Column]) -> list[Column]:
    """Other backends are rated against the vendor's, and failing that against the CPU."""
    ranks = [_rank(next(iter(column.cells.values()))) for column in measured]
    columns = []
    for column, rank in zip(measured, ranks, strict=True):
        columns.append(column)
        for level, title in [(1, "% Perf"), (0, "Speed-up")]:
            bases = [c for c, r in zip(measured, ranks, strict=True) if r == level < rank]
            # The one of the same precision, if there is one.
            base = max(
                bases, key=lambda c: c.title.split()[-1] == column.title.split()[-1], default=None
            )
            shared = [row for row in column.cells if base and row in base.cells]
            if base and shared:
                ratios = {row: advantage(column.cells[row], base.cells[row]) for row in shared}
                columns.append(Column(column.machine, title, ratios=ratios))
                break
    return columns


def _title(entry: Summary) -> str:
    name = entry.series.case.name
    return f"{name} (quick)" if entry.series.setup.quick else name


def views(summaries: Iterable[Summary]) -> list[View]:
    # Ratios need values above zero, and far enough above it not to overflow.
    usable = [entry for entry in summaries if entry.latest and entry.latest > 1 / LARGEST]
    groups = _grouped(usable, lambda e: (_title(e), e.series.unit))
    return [
        View(name, entries)
        for (name, _), entries in sorted(groups.items(), key=lambda item: item[0])
        if len({entry.series.name for entry in entries}) > 1 or entries[0].series.setup.device
    ]
