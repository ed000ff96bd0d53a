"""Checks commits out and builds them, in cached folders called slots.

A slot keeps its path from commit to commit, because build systems record absolute paths and
compare file times. It holds one commit at a time and is locked while in use. Each finished build
is also copied aside, and copied back to the same path when its commit is wanted again.
"""

import hashlib
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec

from ..errors import OperationError
from ..project import Project, Revision
from ..results.privacy import child_environment, scrub
from ..system.files import lock_of, try_lock, write_whole
from ..system.process import run_shell
from . import cache, checkout, virtualenv
from .git import Git

BUILD_TIMEOUT = 6 * 3600
_MAX_KEPT_BUILD = 2**30


class BuildError(OperationError):
    """A commit could not be checked out or built."""


@dataclass(frozen=True)
class Build:
    """A commit, ready to run."""

    project: Project
    tree: Path
    environment: Path | None

    @property
    def folder(self) -> Path:
        """The checkout's counterpart of the project's folder."""
        inner = self.tree / self.project.root.relative_to(self.project.repository)
        return inner if inner.is_dir() else self.tree

    @property
    def python(self) -> str:
        return str(self.environment / "bin/python") if self.environment else sys.executable

    def variables(self) -> dict[str, str]:
        env = child_environment() | {"PWD": str(self.folder)}
        if self.environment:
            env["VIRTUAL_ENV"] = str(self.environment)
        folders = [Path(self.python).parent, Path(sys.executable).parent]
        env["PATH"] = os.pathsep.join([*map(str, folders), env.get("PATH", os.defpath)])
        return env

    def scrub(self, text: str) -> str:
        return scrub(text, self.tree, self.project.repository, self.project.cache, Path(sys.prefix))


class _State(msgspec.Struct):
    """What a slot holds. The file is absent while the slot changes."""

    ready: str = ""
    edits: list[str] = []


@contextmanager
def prepared(project: Project, revision: Revision) -> Iterator[Build]:
    recipe = repr((project.repository, project.root, project.build, sys.prefix, sys.version))
    family = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    slot, lock = _claim(project.cache, family, revision)
    with lock:
        build = Build(project, slot / "tree", slot / "env" if project.build else None)
        kept = project.cache / "builds" / f"{slot.name}-{revision.commit}"
        state = _read_state(slot)
        if revision.dirty or state is None or state.ready != revision.commit:
            (slot / "state").unlink(missing_ok=True)
            if not revision.dirty and _restore(kept, slot):
                write_whole(slot / "state", msgspec.json.encode(_State(revision.commit)))
            else:
                _fill(slot, state, build, revision)
                if project.build and not revision.dirty:
                    _keep(slot, kept)
        cache.touch(slot)
        yield build


def _read_state(slot: Path) -> _State | None:
    try:
        return msgspec.json.decode((slot / "state").read_bytes(), type=_State)
    except (OSError, msgspec.DecodeError):
        return None


def _claim(folder: Path, family: str, revision: Revision) -> tuple[Path, IO[Any]]:
    """Lock a free slot: the one that has the commit built, if there is one."""
    slots = folder / "slots"
    holding = [
        slot
        for slot in sorted(slots.glob(f"{family}-*/"))
        if (_read_state(slot) or _State()).ready == revision.commit and not revision.dirty
    ]
    numbered = (slots / f"{family}-{number}" for number in itertools.count())
    locks = ((slot, try_lock(lock_of(slot))) for slot in itertools.chain(holding, numbered))
    return next((slot, lock) for slot, lock in locks if lock)


def _fill(slot: Path, state: _State | None, build: Build, revision: Revision) -> None:
    project = build.project
    if state is None:  # a killed build may have left half-written products
        checkout.remove(slot)
    for name in state.edits if state else []:
        Path(name).unlink(missing_ok=True)
    source = Git(project.repository)
    try:
        mirrors = project.cache / "submodules"
        checkout.check_out(
            source, revision.commit, build.tree, mirrors, for_build=bool(project.build)
        )
        edits = checkout.copy_edits(source, build.tree, project.outputs) if revision.dirty else []
    except OperationError as error:
        raise BuildError(build.scrub(f"checkout failed: {error}")) from None
    failure = ""
    if build.environment:
        virtualenv.create(build.environment)
        # setuptools would install modules that this commit no longer has.
        for staged in build.folder.glob("build/lib*/**/*.py"):
            staged.unlink()
        failure = run_shell(project.build, build.folder, build.variables(), BUILD_TIMEOUT)
    ready = "" if failure or revision.dirty else revision.commit
    write_whole(slot / "state", msgspec.json.encode(_State(ready, [str(e) for e in edits])))
    if failure:
        raise BuildError(build.scrub(f"build failed: {failure}"))


def _keep(slot: Path, kept: Path) -> None:
    if cache.size(slot) > _MAX_KEPT_BUILD:
        return
    partial = kept.with_name(f"{slot.name}-partial")
    checkout.remove(partial)
    try:
        shutil.copytree(slot, partial, symlinks=True)
        partial.replace(kept)
    except OSError:  # only a cache: a full disk or an odd file must not stop the measurement
        shutil.rmtree(partial, ignore_errors=True)


def _restore(kept: Path, slot: Path) -> bool:
    if not kept.is_dir() or not (lock := try_lock(lock_of(kept))):
        return False
    with lock:
        checkout.remove(slot)
        shutil.copytree(
            kept, slot, symlinks=True, ignore=lambda d, _: ["state"] if d == str(kept) else []
        )
        cache.touch(kept)
    return True
