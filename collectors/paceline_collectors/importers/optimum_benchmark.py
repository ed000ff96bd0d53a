"""optimum-benchmark's `benchmark.json`, or a `benchmark_report.json` with or without its config."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..results.format import Case, Machine, Param
from .common import Found, Hints, parameter

CONFIG_FILES = ("benchmark_config.json", "experiment_config.json")
# The backend's settings that name a series, where they are set.
_SETTINGS = (
    *("model", "task", "device", "torch_dtype", "quantization_scheme", "attn_implementation"),
    *("torch_compile", "provider", "intra_op_num_threads", "cache_implementation", "peft_type"),
)
_LIBRARIES = ("transformers", "diffusers", "optimum", "accelerate", "timm")


class _Figure(msgspec.Struct):
    unit: str = ""
    value: float | None = None
    values: list[float] = []
    mean: float | None = None
    p50: float | None = None
    total: float | None = None
    max_ram: float | None = None
    max_allocated: float | None = None
    max_process_vram: float | None = None


class _Target(msgspec.Struct):
    latency: _Figure | None = None
    throughput: _Figure | None = None
    memory: _Figure | None = None
    energy: _Figure | None = None


class _Environment(msgspec.Struct):
    cpu: str | None = None
    cpu_count: int | None = None
    gpu: list[str] | str | None = None


class _Config(msgspec.Struct):
    name: str = ""
    experiment_name: str = ""
    backend: dict[str, Any] = {}
    scenario: dict[str, Any] = {}
    # The scenario's earlier name.
    benchmark: dict[str, Any] = {}
    environment: dict[str, Any] = {}


def _nested(data: dict[str, Any]) -> dict[str, Any]:
    """It can also write keys such as `report.decode.latency.mean`."""
    found: dict[str, Any] = {}
    for key, value in data.items():
        *path, last = key.split(".")
        inner = found
        for part in path:
            if not isinstance(inner.get(part), dict):
                inner[part] = {}
            inner = inner[part]
        inner[last] = value
    return found


def recognises(data: Any) -> bool:
    report = _nested(data).get("report", _nested(data)) if isinstance(data, dict) else None
    return isinstance(report, dict) and any(
        isinstance(target, dict)
        and any(isinstance(target.get(k), dict) for k in ("latency", "memory"))
        for target in report.values()
    )


def read(data: Any, hints: Hints, beside: Any = None) -> Iterator[Found]:
    data = _nested(data)
    config = msgspec.convert(data.get("config") or beside or {}, _Config)
    targets = msgspec.convert(data.get("report", data), dict[str, _Target | None])
    params, place = _params(config), msgspec.convert(config.environment, _Environment)
    cases = [c for name, t in targets.items() if t for c in _cases(name, t, params, hints)]
    gpus = [place.gpu] if isinstance(place.gpu, str) else place.gpu or []
    machine = Machine(
        (place.cpu or "").strip(), max(0, place.cpu_count or 0), " + ".join(sorted({*gpus}))
    )
    versions = {name: config.environment.get(f"{name}_version") for name in _LIBRARIES}
    versions[str(config.backend.get("name"))] = config.backend.get("version")
    yield Found(
        cases,
        machine=machine if place.cpu else None,
        environment={name: str(version) for name, version in versions.items() if version},
        is_anonymous=not params,
    )


def _params(config: _Config) -> dict[str, Param]:
    scenario = config.scenario or config.benchmark
    found = {"name": config.name or config.experiment_name, "backend": config.backend.get("name")}
    found |= {key: config.backend.get(key) for key in _SETTINGS}
    for tables, keys in (
        (config.backend, ("quantization_config",)),
        (scenario, ("input_shapes", "dataset_shapes", "generate_kwargs", "call_kwargs")),
    ):
        for table in (tables.get(key) for key in keys):
            found |= table if isinstance(table, dict) else {}
    return {k: parameter(v) for k, v in found.items() if v and isinstance(v, str | int | float)}


def _cases(name: str, target: _Target, params: dict[str, Param], hints: Hints) -> Iterator[Case]:
    if latency := target.latency:
        samples: list[float | None] = [*latency.values] or [latency.p50 or latency.mean]
        yield hints.case(f"{name} latency", samples, latency.unit or "s", params=params)
    if rate := target.throughput:
        yield hints.case(f"{name} throughput", [rate.value], rate.unit, "higher", params=params)
    if energy := target.energy:
        yield hints.case(f"{name} energy", [energy.total], energy.unit, "lower", params=params)
    for key in ("max_ram", "max_allocated", "max_process_vram") if target.memory else ():
        if target.memory and (size := getattr(target.memory, key)):
            yield hints.case(f"{name} {key}", [size], target.memory.unit or "MB", params=params)
