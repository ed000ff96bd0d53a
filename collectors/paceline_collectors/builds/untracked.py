"""Sorts what git does not track into data, which every snapshot gets, and compiled code."""

import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from .checkout import SOURCE_SUFFIXES
from .git import Git

_COMPILED = re.compile(
    r".*\.(so(\.\d+)*|dylib|dll|pyd|node|o|a|rlib|wasm|cubin|fatbin|ptx|spv|metallib|class|jar)"
)
# How ELF and Mach-O programs start.
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_BUILD_TREES = ("CMakeCache.txt", "build.ninja", ".rustc_info.json")
_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
# Packaging tools write these, and a package does not import without them.
_VERSION_FILES = ("_version.py", "version.py")
# ONNX refuses a model whose weights are a link to another folder.
_ONNX_WEIGHTS = re.compile(r".*\.onnx[._]data(_\d+)?")
# What is small is copied, so that a step which writes to it leaves the user's own as it is.
_SMALL_BYTES, _SMALL_FILES = 2**22, 200
# A folder with this many files and no compiled code among them is a data set.
_SEARCHED_FILES = 20_000


class Use(Enum):
    COPY = auto()
    LINK = auto()
    WITHHOLD = auto()


def sort(repository: Path, left_out: list[Path]) -> dict[Path, Use]:
    """Files and whole folders, by absolute path."""
    git, found = Git(repository), dict[Path, Use]()
    for name in git.names("ls-files", "-z", "--others", "--directory"):
        entries = _sorted(path := repository / name, left_out)
        # New source files are uncommitted edits, or were generated from some other commit.
        if not path.is_dir() or (path / "__init__.py").exists():
            entries = {
                p: use
                for p, use in entries.items()
                if p.suffix not in SOURCE_SUFFIXES or p.name in _VERSION_FILES
            }
        found |= entries
    if (repository / ".gitmodules").exists():
        listed = git.maybe("config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$") or ""
        for inner in (
            repository / entry.partition("\n")[2] for entry in listed.split("\0") if entry
        ):
            found |= sort(inner, left_out) if (inner / ".git").exists() else {}
    return found


def _sorted(path: Path, left_out: list[Path]) -> dict[Path, Use]:
    if path in left_out or path.name == "__pycache__" or path.suffix == ".pyc" or not path.exists():
        return {}
    if not path.is_dir():
        return {path: _use_of_file(path)} if path.is_file() else {}
    if path.name == "node_modules" or any((path / name).exists() for name in _ENVIRONMENTS):
        return {path: Use.LINK}  # dependencies, which no commit holds
    if any((path / name).exists() for name in _BUILD_TREES):
        return {path: Use.WITHHOLD}
    if path.is_symlink() and any(map(is_compiled, islice(_files(path), _SEARCHED_FILES))):
        return {path: Use.WITHHOLD}
    files = [] if path.is_symlink() else list(islice(_files(path), _SEARCHED_FILES))
    is_small = (
        0 < len(files) <= _SMALL_FILES and sum(f.stat().st_size for f in files) <= _SMALL_BYTES
    )
    holds_own = any(other.is_relative_to(path) for other in left_out)
    if not (is_small or holds_own or any(map(is_compiled, files))):
        return {path: Use.LINK if files or path.is_symlink() else Use.COPY}
    return {p: use for inner in path.iterdir() for p, use in _sorted(inner, left_out).items()}


def _files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (path for name in names if (path := Path(parent, name)).is_file())


def _use_of_file(path: Path) -> Use:
    if is_compiled(path):
        return Use.WITHHOLD
    if path.name in _VERSION_FILES or _ONNX_WEIGHTS.fullmatch(path.name):
        return Use.COPY
    # A linked module can be read, but is never imported as the commit's.
    return Use.LINK if path.suffix == ".py" or path.stat().st_size > _SMALL_BYTES else Use.COPY


def is_compiled(path: Path) -> bool:
    if _COMPILED.fullmatch(path.name):
        return True
    if not os.access(path, os.X_OK | os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) in _PROGRAMS
