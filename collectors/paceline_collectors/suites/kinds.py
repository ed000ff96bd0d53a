"""What kind of source a path is."""

import re
from enum import Enum, auto
from pathlib import Path

MODEL_SUFFIX = ".onnx"
_TEST = re.compile(rb"^\s*(async )?def test", re.MULTILINE)
_BENCHMARK = re.compile(rb"[(,]\s*(codspeed_)?benchmark\s*[,):]|mark\.(codspeed_)?benchmark\b")
_ASV = re.compile(rb"^\s*def (time|timeraw|track|peakmem|mem)_", re.MULTILINE)
_WORKLOAD = re.compile(rb"^\s*@(paceline\.)?workload\b", re.MULTILINE)


class Kind(Enum):
    WORKLOADS = auto()
    ASV = auto()
    PYTEST = auto()
    MODEL = auto()


def is_model(name: str | Path) -> bool:
    return str(name).lower().endswith(MODEL_SUFFIX)


def kind_of(path: Path) -> Kind:
    if is_model(path):
        return Kind.MODEL
    if path.is_dir():
        return Kind.ASV
    text = path.read_bytes()
    return Kind.PYTEST if _TEST.search(text) and not _WORKLOAD.search(text) else Kind.WORKLOADS


def has_pytest_benchmarks(file: Path) -> bool:
    return kind_of(file) is Kind.PYTEST and bool(_BENCHMARK.search(file.read_bytes()))


def sources_in(folder: Path) -> list[Path]:
    """The folder itself if it is an asv suite; else its files with workloads or benchmarks."""
    files = sorted(
        file
        for file in folder.rglob("*.py")
        if not any(p[0] == "." or p == "site-packages" for p in file.relative_to(folder).parts)
    )
    if (folder / "__init__.py").exists() and any(_ASV.search(f.read_bytes()) for f in files):
        return [folder]
    return [f for f in files if has_pytest_benchmarks(f) or _WORKLOAD.search(f.read_bytes())]
