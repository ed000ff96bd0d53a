"""Derived and exported models, made once."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..files import try_lock


def cached_model(cache: Path, recipe: object, make: Callable[[Path], None]) -> Path:
    """The model that `make` writes to the path it is given, with any data files beside it."""
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    folder, partial = cache / "models" / name, cache / "models" / f"{name}-partial"
    lock = try_lock(cache / "locks" / partial.name, wait=True)
    assert lock
    with lock:
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial / "model.onnx")
            partial.replace(folder)
    os.utime(folder)
    return folder / "model.onnx"


def identity(file: Path) -> tuple[str, int, int]:
    """Changes when the file does."""
    return str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns
