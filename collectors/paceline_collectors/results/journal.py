"""Keeps the cases of an unfinished run on disk, so that a kill loses none of them."""

import secrets
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from ..system.files import lock, try_lock
from . import store
from .format import Case, Run, Setup


class Journal:
    """One line for the run's header, then one per measured case. Leaving it saves the run."""

    def __init__(self, results: Path, header: Run) -> None:
        self._results = results
        self._path = store.scratch(results) / f"{secrets.token_hex(8)}.jsonl"
        self._file = lock(self._path)
        self._append(header)

    def add(self, case: Case, setup: Setup) -> None:
        """Record a case; a later entry for the same series replaces it."""
        self._append((case, setup))

    def _append(self, entry: object) -> None:
        self._file.write(msgspec.json.encode(entry) + b"\n")
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._file:
            _settle(self._results, self._path)


def _settle(results: Path, path: Path) -> None:
    # What follows the last newline is a write that was cut short.
    lines = path.read_bytes().split(b"\n")[:-1]
    if len(lines) > 1:
        run = store.decode(lines[0]).run
        run.add(msgspec.json.decode(line, type=tuple[Case, Setup]) for line in lines[1:])
        store.save(results, run)
    path.unlink()


def recover(results: Path) -> None:
    """Save what killed runs had finished. The journals of live runs are locked, and left alone."""
    for path in results.glob(f"{store.SCRATCH}/*.jsonl"):
        # An empty journal may belong to a run that is about to lock it.
        if path.stat().st_size and (held := try_lock(path)):
            with held:
                try:
                    _settle(results, path)
                except (store.UnreadableError, msgspec.DecodeError):
                    # Left where readers name it, so that damage neither hides nor blocks.
                    path.replace(results / f"{store.DAMAGED}{path.stem}.json")
