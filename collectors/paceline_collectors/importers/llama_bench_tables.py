"""llama-bench's Markdown, which is its default, and its CSV."""

import re
from collections.abc import Iterator
from typing import Any

from . import cells, llama_bench
from .common import FormatError, Found, Hints
from .csv_grid import Grid

_HEADER = re.compile(r"\| *model *\|.*\| *test *\| *t/s *\|", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_BUILD = re.compile(r"\bbuild: (\w+) \(\d+\)")
_GPU = re.compile(r"\bDevice \d+: ([^,\n]+),|ggml_vulkan: \d+ = ([^|\n]+?) *\|")
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: *@ *d(\d+))?")
# Its JSON's names for the columns. Two models of one type are told apart by their size.
_FIELDS = {
    "model": "model_type",
    "size": "model_filename",
    "params": "model_n_params",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "fa": "flash_attn",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "lzm": "lazy_mode",
    "embd": "embeddings",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "nopo": "no_op_offload",
    "noh": "no_host",
    "fitt": "fit_target",
    "fitc": "fit_min_ctx",
}
_TEXT = ("build_commit", "model_type", "model_filename", "cpu_info", "gpu_info", "test_time")


def is_markdown(text: str) -> bool:
    return bool(_HEADER.search(text))


def _typed(key: str, cell: str) -> Any:
    is_switch = cell.lower() in ("true", "false")
    if key in _TEXT or not (is_switch or re.fullmatch(r"-?\d{1,18}", cell)):
        return cell
    if key == "tensor_split":  # a spreadsheet drops its decimals
        return f"{cell}.00"
    return cell.lower() == "true" if is_switch else int(cell)


def read_markdown(text: str, hints: Hints) -> Iterator[Found]:
    """Any number of tables, with a log's lines around and between their rows."""
    rows, waiting, keys, gpus = [], list[dict[str, Any]](), list[str](), dict[str, None]()
    shown: set[str] = set()
    for number, line in enumerate(_COLOUR.sub("", text).splitlines(), 1):
        found = [cell.strip() for cell in line.split("|")[1:-1]]
        if _HEADER.search(line):
            keys = [_FIELDS.get(cell.lower(), cell.lower()) for cell in found]
            shown |= {*keys}
        elif build := _BUILD.search(line):
            rows += [row | {"build_commit": build[1]} for row in waiting]
            waiting, keys, gpus = [], [], {}
        elif gpu := _GPU.search(line):
            gpus[gpu[1] or gpu[2]] = None
        elif keys and len(found) == len(keys) and not re.fullmatch(r"[-: ]*", "".join(found)):
            row = {key: _typed(key, cell) for key, cell in zip(keys, found, strict=True)}
            waiting.append(_measured(row, number) | {"gpu_info": ", ".join(gpus)})
    yield from llama_bench.read(rows + waiting, hints, shown)


def _measured(row: dict[str, Any], line: int) -> dict[str, Any]:
    test, rate = _TEST.fullmatch(str(row.pop("test"))), str(row.pop("t/s"))
    if not test or not (value := re.match(r"\d+(\.\d+)?(?![\d,.])|nan|inf", rate)):
        raise FormatError(f"line {line}: not a row of llama-bench's, such as `pp512 | 90.5 ± 1.2`")
    counts = (int(count or 0) for count in test.groups())
    return (
        row
        | dict(zip(("n_prompt", "n_gen", "n_depth"), counts, strict=True))
        | {"avg_ts": float(value[0])}
    )


def is_csv(grid: Grid) -> bool:
    return {"n_prompt", "n_gen", "avg_ts"} <= {header.lower() for header in grid.headers}


def read_csv(grid: Grid, hints: Hints) -> Iterator[Found]:
    columns: dict[str, list[Any]] = {}
    for index, (header, column) in enumerate(zip(grid.headers, grid.columns, strict=True)):
        key = header.lower()
        try:
            if key == "avg_ts":
                mark = cells.decimal_mark(column)
                columns[key] = [cells.number(cell, mark, grid.separator)[0] for cell in column]
            elif key == "test_time":
                dates = cells.dates(column)
                columns[key] = [cell and dates[cell].isoformat() for cell in column]
            elif key == "tensor_split":
                columns[key] = [_typed(key, cell.replace(",", ".")) for cell in column]
            elif key and not key.startswith("samples"):
                columns[key] = [_typed(key, cell) for cell in column]
        except cells.CellError as error:
            raise grid.blame(index, error) from None
    rows = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    yield from llama_bench.read([{k: v for k, v in row if v != ""} for row in rows], hints)
