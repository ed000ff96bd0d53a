"""Notices whether a case uses anything that the other side has in another version.

Each function that differs is compiled with a mark at its start. That sees every thread, and costs
nothing elsewhere. Any doubt counts as use.
"""

import ast
import builtins
import filecmp
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from .protocol import Twins, Use
from .startup.redirect import file_of, within

_MARK = "__paceline_used__"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def _functions(node: ast.AST) -> Iterator[_Function]:
    """The outermost ones, methods included."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, _Function) else _functions(child)


def _outline(tree: ast.Module) -> str:
    """All that importing the module runs or makes, docstrings included: they may be prompts."""
    bodies = {function: function.body for function in _functions(tree)}
    for function in bodies:
        function.body = function.body[: ast.get_docstring(function) is not None]
    text = ast.dump(tree)
    for function, body in bodies.items():
        function.body = body
    return text


def _text(function: _Function, lines: list[bytes]) -> list[bytes]:
    return lines[function.lineno - 1 : function.end_lineno]


def marked(source: bytes, other: bytes) -> ast.Module | None:
    """With a mark in each function that differs. None if they differ outside of functions."""
    try:
        tree, twin = ast.parse(source), ast.parse(other)
    except (SyntaxError, ValueError):
        return None
    if _outline(tree) != _outline(twin):
        return None
    lines, others = source.splitlines(), other.splitlines()
    for function, old in zip(list(_functions(tree)), _functions(twin), strict=True):
        # Dumping is slow, and most functions of a large module have the same text.
        is_edited = _text(function, lines) != _text(old, others)
        if is_edited and ast.dump(function) != ast.dump(old):
            (mark,) = ast.parse(f"{_MARK}()").body
            for node in ast.walk(mark):
                ast.copy_location(node, function.body[0])
            function.body.insert(ast.get_docstring(function) is not None, mark)
    return tree


class Usage:
    """From now on, for as long as the process lasts."""

    def __init__(self, twins: Twins) -> None:
        self._twins, self._use, self._of_a_call = twins, Use.NOTHING, Use.FUNCTION
        self._compiled, self._opened, self._listed = set[str](), set[str](), set[str]()
        original = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self._code(loader.path) or original(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        setattr(builtins, _MARK, self._mark)
        sys.addaudithook(self._audit)

    def _mark(self) -> None:
        self._use = max(self._use, self._of_a_call)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        self._of_a_call = Use.DOUBT
        try:
            yield
        finally:
            self._of_a_call = Use.FUNCTION

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._opened.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100
        elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            # Imports list every folder that they search.
            caller = sys._getframe(1).f_code.co_filename
            if not caller.startswith("<frozen importlib"):
                self._listed.add(os.path.abspath(os.fsdecode(arguments[0] or ".")))  # noqa: PTH100

    def _lists_otherwise(self, folder: str) -> bool:
        def names(place: str) -> set[str] | None:
            # A search for packages' metadata tries every entry of `sys.path`, there or not.
            with suppress(OSError):
                return {name for name in os.listdir(place) if name != "__pycache__"}  # noqa: PTH208
            return None

        return bool(twin := self._twin(folder)) and names(folder) != names(twin)

    def _twin(self, path: str) -> str:
        if not any(within(path, same) for same in self._twins.alike):
            for mine, theirs in self._twins.folders.items():
                if within(path, mine):
                    return theirs + path[len(mine) :]
        return ""

    def _differs(self, path: str) -> bool:
        if not (twin := self._twin(path)) or "__pycache__" in path or not Path(path).is_file():
            return False
        with suppress(OSError):  # sources of one size may be checked out within one tick
            return not filecmp.cmp(path, twin, shallow=not path.endswith(".py"))
        return True

    def _code(self, path: str) -> CodeType | None:
        opened, self._opened = self._opened, set()
        try:
            if not self._differs(path) or not Path(twin := self._twin(path)).is_file():
                return None
            if (tree := marked(Path(path).read_bytes(), Path(twin).read_bytes())) is None:
                return None
            self._compiled.add(path)
            return compile(tree, path, "exec", dont_inherit=True)
        finally:
            self._opened = opened

    def so_far(self) -> Use:
        if self._use is Use.NOTHING:
            # A marked file that is read as text counts too: Triton and TorchScript compile from it.
            files = ({*_modules(), *_mapped()} - self._compiled) | self._opened
            opened, self._opened = self._opened, set()
            is_other = any(map(self._differs, files)) or any(
                map(self._lists_otherwise, {*self._listed})
            )
            self._use = Use.DOUBT if is_other else Use.NOTHING
            self._opened = opened
        return max(self._use, Use.NEARBY if self._compiled else Use.NOTHING)


def _modules() -> Iterator[str]:
    return filter(None, map(file_of, list(sys.modules.values())))


def _mapped() -> list[str]:
    """Libraries that other libraries have loaded."""
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
        return ["/" + line.partition(" /")[2] for line in lines if " /" in line]
    return []
