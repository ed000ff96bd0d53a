"""The serving, throughput and latency benchmarks of vLLM and SGLang, as JSON or JSON Lines."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..results.format import Case, Param
from . import cells
from .common import FormatError, Found, Hints, parameter, varied

# By key, with the unit.
_RESULTS = {
    r"request_(throughput|goodput)|requests_per_second": "req/s",
    r"\w+_throughput(_retokenized)?|tokens_per_second": "tokens/s",
    r"(mean|median|p[\d.]+)_\w+_ms": "ms",
    r"(avg|total|prefill|median_decode)_latency|last_ttft|latency": "s",
}
_SETTINGS = (
    *("backend", "model_id", "model", "label", "tag", "run_name", "dataset_name"),
    *("request_rate", "max_concurrency", "burstiness", "num_prompts", "num_requests", "batch_size"),
    *("input_len", "output_len", "random_input_len", "random_output_len", "random_range_ratio"),
    *("sharegpt_output_len", "best_of", "use_beam_search"),
)
# Left out of names, so that a series goes on when a tool starts to write them.
_USUAL: dict[str, Any] = {
    "burstiness": 1,
    "best_of": 1,
    "use_beam_search": 0,
    "run_name": "default",
}
_COMMIT = re.compile(r"(\w+_)?commit(_id|_hash|_sha)?|(git_)?sha")
_NO_SETTING = re.compile(
    r".*(date|time|host|user|url|_ms$|_per_s|duration|latenc|throughput|tokens|completed|failed).*"
    r"|(successful|max_concurrent)_requests|concurrency|acc(ept)?_length|rtfx|spec_decode_.*|std_.*"
)
_SIGNS = {"output_throughput", "request_throughput", "median_ttft_ms", "mean_ttft_ms"}
_SIGNS |= {"avg_latency", "prefill_latency", "overall_throughput", "tokens_per_second"}


def _rows(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def recognises(data: Any) -> bool:
    return any(isinstance(row, dict) and _SIGNS & row.keys() for row in _rows(data))


def read(data: Any, hints: Hints) -> Iterator[Found]:
    if not all(isinstance(row, dict) for row in _rows(data)):
        raise FormatError("each line must be a JSON object")
    rows = [_with_server(row) for row in _rows(data)]
    scalars = {k for row in rows for k, v in row.items() if isinstance(v, str | int | float)}
    others = {k for k in scalars if not _NO_SETTING.fullmatch(k) and not _COMMIT.fullmatch(k)}
    keys = list(dict.fromkeys([*_SETTINGS, *varied(rows, others)]))
    settings = [_settings(row, keys) for row in rows]
    # A sweep takes its time, but is one run. A file that repeats a case holds several.
    is_history = max(Counter(map(repr, settings)).values()) > 1
    runs: dict[tuple[str | None, datetime | None], Found] = {}
    for row, params in zip(rows, settings, strict=True):
        commit = next((str(v) for k, v in row.items() if _COMMIT.fullmatch(k) and v), None)
        date = _date(row.get("date"))
        run = Found([], commit, date, date, is_anonymous=not params)
        run = runs.setdefault((commit, date if is_history else None), run)
        run.cases += _cases(row, params, hints)
    yield from runs.values()


def _with_server(row: dict[str, Any]) -> dict[str, Any]:
    """SGLang describes its server apart."""
    server = row["server_info"] if isinstance(row.get("server_info"), dict) else {}
    sizes = {key: server[key] for key in ("tp_size", "dp_size", "quantization") if key in server}
    model = str(server.get("model_path") or "")
    return sizes | ({"model": model} if model else {}) | row


def _settings(row: dict[str, Any], keys: list[str]) -> dict[str, Param]:
    found = {k: row[k] for k in keys if row.get(k) not in (None, "", _USUAL.get(k))}
    if "random" not in str(row.get("dataset_name") or "random"):  # written, but without effect
        found = {key: value for key, value in found.items() if not key.startswith("random_")}
    return {key: parameter(value) for key, value in (found | _lengths(row, found)).items()}


def _lengths(row: dict[str, Any], known: dict[str, Any]) -> dict[str, int]:
    """vLLM records no lengths but by their totals. Outputs count only if their length was fixed."""
    count, asked, given = (
        row.get(k) for k in ("completed", "total_input_tokens", "total_output_tokens")
    )
    if any("input_len" in key for key in known) or not isinstance(count, int) or count < 1:
        return {}
    found = {}
    if isinstance(asked, int) and asked >= count:
        mean = asked / count  # tokenisers move it a little
        nearby = 2 ** round(math.log2(mean)), int(float(f"{mean:.2g}"))
        found["input_len"] = min(nearby, key=lambda length: abs(length - mean))
    if isinstance(given, int) and given and not (given % (8 * count) and given % (10 * count)):
        found["output_len"] = given // count
    return found


def _date(text: Any) -> datetime | None:
    if not text:
        return None
    text = re.sub(r"^(\d{8})-(\d{6})$", r"\1T\2", str(text))
    try:
        return cells.dates([text])[text]
    except cells.CellError as error:
        raise FormatError(str(error)) from None


def _cases(row: dict[str, Any], params: dict[str, Param], hints: Hints) -> Iterator[Case]:
    # With no request answered, the file is full of zeros that would read as the best times ever.
    failure = "no request succeeded" if row.get("completed") == 0 else ""
    for key, value in row.items():
        unit = next((unit for keys, unit in _RESULTS.items() if re.fullmatch(keys, key)), "")
        if unit and isinstance(value, int | float):
            yield hints.case(key.removesuffix("_ms"), [value], unit, params=params, failure=failure)
    percentiles = row.get("percentiles")
    for rank, value in percentiles.items() if isinstance(percentiles, dict) else ():
        if rank in ("50", "90", "99") and isinstance(value, int | float):
            yield hints.case(f"p{rank}_latency", [value], "s", params=params)
