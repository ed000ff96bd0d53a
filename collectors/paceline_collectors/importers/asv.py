"""One file of an asv results folder, in format 1 or 2."""

import itertools
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..results.format import CODE_VERSION, Case, Machine, Param
from ..suites import asv_names
from . import units
from .common import FormatError, Found, Hints, bearing_out, disguised, filled, moment

_UNIT_BY_PREFIX = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_Number = float | None
# More than any suite has benchmarks.
_KEPT = 10_000


class Benchmark(msgspec.Struct):
    """An entry of benchmarks.json."""

    unit: str = ""
    params: list[list[Any]] = []
    param_names: list[str] = []
    version: str | None = None


class _Result(msgspec.Struct):
    result: list[Any] | _Number = None
    params: list[list[Any]] | None = None
    samples: list[Any] | None = None
    version: str | None = None
    started_at: float | None = None


class _File(msgspec.Struct):
    commit_hash: str
    results: dict[str, Any]
    version: int = 1
    date: float | None = None
    params: dict[str, Any] = {}
    python: str = ""
    env_name: str = ""
    env_vars: dict[str, Any] = {}
    result_columns: list[str] = []
    benchmark_version: dict[str, str | None] = {}
    started_at: dict[str, float] = {}


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "commit_hash" in data and "results" in data


def parse_benchmarks(data: Any) -> dict[str, Benchmark]:
    entries = msgspec.convert(data, dict[str, Benchmark | int])
    return {name: entry for name, entry in entries.items() if isinstance(entry, Benchmark)}


def read(data: Any, hints: Hints, path: Path, benchmarks: dict[str, Benchmark]) -> Iterator[Found]:
    file = msgspec.convert(data, _File)
    if file.version > 2:
        raise FormatError(f"asv format {file.version} is newer than those known here, 1 and 2")
    cases: list[Case] = []
    started = []
    for name, raw in file.results.items():
        try:
            result = _result(file, name, raw)
            cases += _cases(name, result, benchmarks.get(name) or Benchmark(), hints)
        except msgspec.ValidationError as error:
            raise FormatError(f"in {name}: {error}") from None
        started += [result.started_at] if result.started_at else []
    host = disguised(str(file.params.get("machine", "")))
    measured = moment(min(started, default=None))
    machine = _machine(file, path, host)
    yield Found(cases, file.commit_hash, moment(file.date), measured, machine, host=host)


def _result(file: _File, name: str, raw: Any) -> _Result:
    if file.version == 2:
        row = raw if isinstance(raw, list) else msgspec.convert(raw, list[Any] | None) or []
        return msgspec.convert(dict(zip(file.result_columns, row, strict=False)), _Result)
    result = msgspec.convert(raw if isinstance(raw, dict) else {"result": raw}, _Result)
    result.version, result.started_at = file.benchmark_version.get(name), file.started_at.get(name)
    return result


def _cases(name: str, result: _Result, benchmark: Benchmark, hints: Hints) -> Iterator[Case]:
    grid = benchmark.params if result.params is None else result.params
    count = math.prod(map(len, grid))
    values = result.result if isinstance(result.result, list) else [result.result]
    if values == [None]:  # the whole benchmark failed
        values = [None] * min(count, 10_000)
    elif len(values) != count:
        if result.params is not None or len(values) != 1:
            raise FormatError(f"{name} has {len(values)} results for {count} sets of parameters")
        grid = []  # it has gained parameters since
    # Names come from today's benchmarks.json, which may have other parameters than this file.
    keys = asv_names.keys(benchmark.param_names, len(grid))
    is_edited = benchmark.version and result.version != benchmark.version
    kinds = _kinds(hints, name, benchmark.unit, (result.version or "") if is_edited else "")
    combinations = _combinations(msgspec.json.encode((keys, grid)), len(values)) if grid else [{}]
    for index, (value, params) in enumerate(zip(values, combinations, strict=False)):
        if not isinstance(value, int | float):
            yield replace(kinds.failed, params=params)
        elif value != value:  # NaN
            yield replace(kinds.skipped, params=params)
        else:
            raw = result.samples[index : index + 1] if result.samples and value else None
            samples = bearing_out(raw[0], value) if raw else [float(value)]
            yield filled(kinds.plain, params, kinds.unit.convert(samples))


class _Kinds(NamedTuple):
    """A history has millions of results but few benchmarks, so cases are copied from these."""

    unit: units.Unit
    plain: Case
    failed: Case
    skipped: Case


@lru_cache(_KEPT)
def _kinds(hints: Hints, name: str, unit: str, old_code: str) -> _Kinds:
    unit = unit or _unit_by_name(name)
    # asv calls every increase a regression.
    plain, parsed = hints.empty_case(name, unit, units.parse(unit).better or "lower")
    plain.notes = {CODE_VERSION: old_code[:8]} if old_code else {}
    failed = replace(plain, status="failed", reason="failed under asv, or gave no number")
    return _Kinds(
        parsed, plain, failed, replace(plain, status="skipped", reason="skipped under asv")
    )


@lru_cache(_KEPT)
def _combinations(described: bytes, most: int) -> list[dict[str, Param]]:
    keys, grid = msgspec.json.decode(described)
    rows = itertools.product(*([asv_names.parameter(text) for text in values] for values in grid))
    return [dict(zip(keys, row, strict=True)) for row in itertools.islice(rows, most)]


def _unit_by_name(name: str) -> str:
    found = re.match(r"(timeraw|time|peakmem|mem)_?", name.rpartition(".")[2].lower())
    return _UNIT_BY_PREFIX[found[1]] if found else ""


def _machine(file: _File, path: Path, host: str) -> Machine:
    software = file.env_name or path.stem.partition("-")[2]
    # These names spell out an interpreter's path, or variables' values.
    if software.startswith("existing") or file.env_vars:
        software = f"py{file.python}-{disguised(software)}"
    cores = str(file.params.get("num_cpu", ""))
    return Machine(
        cpu=str(file.params.get("cpu") or "").strip() or f"asv machine {host}".strip(),
        cores=int(cores) if re.fullmatch(r"[0-9]{1,6}", cores) else 0,
        gpu=str(file.params.get("gpu") or ""),
        software=software,
    )
