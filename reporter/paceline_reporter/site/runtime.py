"""What is slow to make and the same for every project, and so is cached."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import jinja2


def _cached(folder: Path, name: str, inputs: str, make: Callable[[], str]) -> bytes:
    path = folder / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}.js"
    if path.exists():
        return path.read_bytes()
    data = make().encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(data)
        partial.replace(path)
    except OSError:
        pass  # a cache that cannot be written only costs time
    return data


def vega(cache: Path) -> bytes:
    def bundle() -> str:
        import vl_convert

        return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")

    return _cached(cache, "vega", version("vl-convert-python"), bundle)


def chart_specs(cache: Path) -> bytes:
    def specs() -> str:
        from . import charts

        return f"window.chartSpecs = {json.dumps(charts.specifications())};\n"

    source = Path(__file__).with_name("charts.py").read_text()
    return _cached(
        cache, "charts", version("altair") + version("vl-convert-python") + source, specs
    )


def template_cache(cache: Path) -> jinja2.BytecodeCache | None:
    folder = cache / "templates"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return jinja2.FileSystemBytecodeCache(str(folder)) if os.access(folder, os.W_OK) else None
