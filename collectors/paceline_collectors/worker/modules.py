"""The modules that a worker has loaded."""

import platform
import sys
from contextlib import suppress

from .startup.redirect import Redirect, file_of

# Recorded when a workload has loaded them, so that an upgrade shows as a step's cause.
_LIBRARIES = (
    *("numpy", "scipy", "numba", "torch", "torchvision", "torchaudio", "triton"),
    *("transformers", "onnxruntime", "jax", "tensorflow", "cupy", "mlx"),
)


def compile_once(redirect: Redirect) -> None:
    """Where Python is told to keep no bytecode, every process would compile the commit anew."""
    if sys.dont_write_bytecode:
        import py_compile

        for file in map(file_of, list(sys.modules.values())):
            if file.endswith(".py") and redirect.is_commits(file):
                with suppress(OSError):
                    py_compile.compile(file, quiet=2)


def versions(redirect: Redirect) -> dict[str, str]:
    modules = {name: sys.modules.get(name) for name in _LIBRARIES}
    loaded = {
        name: getattr(module, "__version__", None)
        for name, module in modules.items()
        if not redirect.is_commits(getattr(module, "__file__", None) or "")
    }
    versions = {name: str(version) for name, version in loaded.items() if version}
    return {"python": platform.python_version(), **versions}
