"""llama-bench's `-o json` and `-o jsonl`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from ..results.format import Machine, Param
from ..results.privacy import without_secrets
from .common import Found, Hints, moment

# A setting enters a series' name where it is not at its usual value, so that a series goes on
# when llama-bench gains a setting.
_USUAL: dict[str, Param] = {
    "n_batch": 2048,
    "n_ubatch": 512,
    "n_threads": None,
    "n_gpu_layers": 99,
    "n_cpu_moe": 0,
    "backends": None,
    "type_k": "f16",
    "type_v": "f16",
    "f16_kv": True,
    "flash_attn": False,
    "split_mode": "layer",
    "main_gpu": 0,
    "tensor_split": "0.00",
    "tensor_buft_overrides": "none",
    "devices": "auto",
    "no_kv_offload": False,
    "no_op_offload": 0,
    "no_host": False,
    "mul_mat_q": True,
    "use_mmap": True,
    "embeddings": False,
    "cpu_mask": "0x0",
    "cpu_strict": False,
    "poll": 50,
    **dict.fromkeys(("cuda", "vulkan", "metal", "opencl", "sycl", "kompute"), False),
}
_NOT_A_SETTING = re.compile(
    r"(build|avg|stddev|samples|test|model)_|n_(prompt|gen|depth)$|.pu_info"
)


class _Row(msgspec.Struct):
    model_type: str = ""
    model_filename: str = ""
    build_commit: str = ""
    cpu_info: str = ""
    gpu_info: str = ""
    test_time: str = ""
    n_prompt: int = 0
    n_gen: int = 0
    n_depth: int = 0
    avg_ts: float | None = None
    samples_ts: list[float | None] = []

    @property
    def test(self) -> str:
        counts = {"pp": self.n_prompt, "tg": self.n_gen}
        name = "+".join(f"{phase}{count}" for phase, count in counts.items() if count)
        return f"{name} @ d{self.n_depth}" if self.n_depth else name


def _rows(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def recognises(data: Any) -> bool:
    return any(isinstance(row, dict) and "n_gen" in row for row in _rows(data))


def read(data: Any, hints: Hints) -> Iterator[Found]:
    raw = _rows(data)
    rows = msgspec.convert(raw, list[_Row])
    others = {key for entry in raw for key in entry if not _NOT_A_SETTING.match(key)} - set(_USUAL)
    varied = sorted(key for key in others if len({str(e[key]) for e in raw if key in e}) > 1)
    files = defaultdict(set)
    for row in rows:
        files[row.model_type].add(PureWindowsPath(row.model_filename).name)
    runs: dict[tuple[str, Machine], Found] = {}
    for row, entry in zip(rows, raw, strict=True):
        params: dict[str, Param] = {"model": row.model_type}
        if len(files[row.model_type]) > 1:
            params["file"] = PureWindowsPath(row.model_filename).name
        for key in [k for k, usual in _USUAL.items() if entry.get(k, usual) != usual] + varied:
            value = entry.get(key)
            params[key] = value if isinstance(value, int) else without_secrets(str(value))
        machine, date = (
            Machine(row.cpu_info.strip(), gpu=row.gpu_info.strip()),
            moment(row.test_time),
        )
        commit = None if row.build_commit in ("", "unknown") else row.build_commit
        found = Found([], commit, date, date, None if machine == Machine() else machine)
        case = hints.case(row.test, row.samples_ts or [row.avg_ts], "tokens/s", params=params)
        runs.setdefault((row.build_commit, machine), found).cases.append(case)
    yield from runs.values()
