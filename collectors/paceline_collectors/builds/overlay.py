"""Lays the workloads' files and the untracked data over a checkout, and lifts them again."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .checkout import remove
from .untracked import Use, is_compiled
from .working_tree import WorkingTree


@contextmanager
def laid(working: WorkingTree, tree: Path, covered: Path) -> Iterator[None]:
    """The commit's own versions of the workloads' files wait in `covered`."""
    with ExitStack() as undo:
        undo.callback(remove, covered)
        for source in working.workloads.replacing:
            inner = source.relative_to(working.repository)
            if not _is_inside(tree / inner, tree):
                continue
            if os.path.lexists(tree / inner):
                (covered / inner).parent.mkdir(parents=True, exist_ok=True)
                (tree / inner).replace(covered / inner)
                undo.callback((covered / inner).replace, tree / inner)
            _fill(source, tree / inner, Use.COPY, undo)
        filling = {path: Use.COPY for path in working.workloads.filling if not is_compiled(path)}
        for source, use in [*filling.items(), *working.untracked.items()]:
            target = tree / source.relative_to(working.repository)
            if use is not Use.WITHHOLD and _is_inside(target, tree):
                _fill(source, target, use, undo)
        yield


def _is_inside(target: Path, tree: Path) -> bool:
    """Whether writing there stays in the checkout, whatever links and files lie on the way."""
    nearest = next(parent for parent in target.parents if os.path.lexists(parent))
    return nearest.is_dir() and nearest.resolve().is_relative_to(tree)


def _fill(source: Path, target: Path, use: Use, undo: ExitStack) -> None:
    """Nothing that the commit or its build has is replaced."""
    if os.path.lexists(target):
        if source.is_dir() and target.is_dir() and not target.is_symlink():
            for inner in source.iterdir():
                _fill(inner, target / inner.name, use, undo)
        return
    for parent in reversed([parent for parent in target.parents if not parent.exists()]):
        parent.mkdir()
        undo.callback(remove, parent)
    undo.callback(remove, target)
    if use is Use.LINK or not os.access(source, os.R_OK):
        target.symlink_to(source)
    elif source.is_dir():
        target.mkdir()
    else:
        shutil.copy2(source, target)
