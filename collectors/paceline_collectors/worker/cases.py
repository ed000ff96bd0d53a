"""Expands the workloads' parameters into cases."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .. import backends
from ..api import Workload
from ..errors import InputError
from ..results.privacy import without_secrets
from ..suites.adopted import Adopted, InapplicableError
from .protocol import EVERY_WORKLOAD, Address, Declared, Label, Settings

# At a second each, more would take hours a commit: surely a mistake.
_MAX_CASES = 10_000
# The most that the result format holds.
_MOST_WORK = 1e30


def call_with(function: Callable[..., Any], available: Mapping[str, Any]) -> Any:
    """Call `function` with those of the `available` values that it has a parameter for."""
    parameters = inspect.signature(function).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return function(**{k: v for k, v in available.items() if takes_all or k in parameters})


def arguments_of(workload: Workload) -> set[str]:
    """Those that can be given by name."""
    found = inspect.signature(workload.set_up).parameters.values()
    return {p.name for p in found if p.kind not in (p.POSITIONAL_ONLY, p.VAR_KEYWORD)}


def label(value: Any, name: str = "") -> Label:
    """A parameter's value as it is stored: alike in every process, with no secret or home path."""
    if (
        value is None
        or isinstance(value, int)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if isinstance(value, tuple | list):
        return "x".join(str(label(part)) for part in value)
    text = re.sub(r" at 0x[0-9a-f]+", "", str(getattr(value, "__name__", value)))
    return without_secrets(Path(text).name if text.startswith(("/", "~/")) else text, name)


def combinations(workload: Workload, device: str, settings: Settings) -> list[dict[str, Any]]:
    quick = workload.quick if settings.quick else None
    known = arguments_of(workload) - {"device", "backend"} | set(workload.params)
    given = settings.params.get(workload.name, {}) | settings.params.get(EVERY_WORKLOAD, {})
    chosen = {key: values for key, values in given.items() if key in known}
    rows: list[dict[str, Any]] = [{}]
    for key, values in {**workload.params, **(quick or {}), **chosen}.items():
        declared = workload.params.get(key, ()) if key in chosen else ()
        grown = (
            {**row, key: _named(value, _values(declared, device, row))}
            for row in rows
            for value in _values(values, device, row)
        )
        rows = list(islice(grown, _MAX_CASES + 1))
        if len(rows) > _MAX_CASES:
            raise InputError(f"{workload.name} has more than {_MAX_CASES:,} cases")
    return rows


def _named(value: Any, declared: Sequence[Any]) -> Any:
    """A command line or a config can give an object only by its label."""
    labelled = (each for each in declared if str(label(each)) == value)
    return next(labelled, value) if isinstance(value, str) else value


def _values(values: Any, device: str, row: dict[str, Any]) -> Sequence[Any]:
    if callable(values):
        values = call_with(values, {"device": device, **row})
    return values if isinstance(values, list | tuple | range) else [values]


def _devices(workload: Workload, asked: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each device to plan for, with the reason if the workload cannot use it."""
    if not {"device", "backend"} & (arguments_of(workload) - set(workload.params)):
        # Whether it uses a GPU by itself shows when it runs.
        gpus = [d for d in asked if backends.can_adopt(d) and backends.serves(workload.runtime, d)]
        if not asked or "cpu" in asked or len(gpus) > 1:
            yield "", ""
        elif gpus:
            yield gpus[0], ""
        for device in [device for device in asked if device not in ("cpu", *gpus)]:
            yield device, f"{workload.name} takes no `device` argument"
        return
    declared = workload.devices
    named = [device for device in declared or () if device != "gpu"]
    for device in asked or dict.fromkeys([*backends.default_devices(workload.runtime), *named]):
        allowed = declared is None or backends.kind_of(device) in map(backends.kind_of, declared)
        allowed = allowed or (backends.is_gpu(device) and "gpu" in (declared or ()))
        if allowed and backends.serves(workload.runtime, device):
            yield device, ""


def describe(
    source: str, workloads: list[Workload], asked: tuple[str, ...], settings: Settings
) -> Iterator[Declared]:
    _check_overrides(workloads, settings)
    for workload in workloads:
        adopted = workload if isinstance(workload, Adopted) else None
        unit = "s" if workload.work is None else workload.unit.removesuffix("/s") + "/s"
        for device, problem in _devices(workload, asked):
            for params in combinations(workload, device, settings):
                yield Declared(
                    Address(source, str(workload.name), workload.runtime, device, _labels(params)),
                    version=workload.version,
                    work=_work(workload, params),
                    unit=adopted.unit if adopted else unit,
                    threads=0 if adopted else backends.threads_on(device, settings.threads),
                    quick=settings.quick and workload.quick is not None,
                    problem=problem,
                    is_value=bool(adopted and adopted.is_value),
                )


def _labels(params: dict[str, Any]) -> dict[str, Label]:
    return {key: label(value, key) for key, value in params.items()}


def _work(workload: Workload, params: dict[str, Any]) -> float | None:
    if workload.work is None:
        return None
    work = call_with(workload.work, params) if callable(workload.work) else workload.work
    if not hasattr(work, "__float__") or not 0 < float(work) < _MOST_WORK:
        raise InputError(f"`work` of {workload.name} must be a positive number, not {work!r}")
    return float(work)


def _check_overrides(workloads: list[Workload], settings: Settings) -> None:
    for name, chosen in settings.params.items():
        named = [workload for workload in workloads if workload.name == name]
        known = {key for w in named for key in (*arguments_of(w), *w.params)}
        known -= {"device", "backend"}
        if named and (unknown := chosen.keys() - known):
            raise InputError(
                f"{name} has no parameter {min(unknown)!r}; it has: {', '.join(sorted(known))}"
            )


def find(
    address: Address, workloads: list[Workload], settings: Settings
) -> tuple[Workload, dict[str, Any]]:
    """The workload and the real parameter values."""
    named = [w for w in workloads if (w.name, w.runtime) == (address.name, address.runtime)]
    asked = (address.device or "cpu",)
    # Each device may have a function of its own.
    for workload in sorted(named, key=lambda w: (address.device, "") not in _devices(w, asked)):
        for row in combinations(workload, address.device, settings):
            if _labels(row) == address.params:
                return workload, row
    raise InapplicableError("this commit does not have the case")
