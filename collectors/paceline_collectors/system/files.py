"""Writing files whole, and locking them."""

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO

_held: dict[Path, IO[bytes]] = {}


def write_whole(path: Path, data: bytes, *, via: Path | None = None) -> None:
    """Replace `path` with `data` or leave it as it was, even in a power cut.

    `via` is the folder for the unfinished file, by default the same.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (via or path.parent) / f".{secrets.token_hex(6)}.partial"
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def lock(path: Path, flags: int = fcntl.LOCK_EX) -> IO[bytes]:
    """Wait for a lock, which lasts until the returned file is closed or this process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+b")
    try:
        fcntl.flock(file, flags)
    except OSError:
        file.close()
        raise
    return file


def try_lock(path: Path) -> IO[bytes] | None:
    try:
        return lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def hold(entry: Path) -> None:
    """Keeps an entry of the cache from being deleted, until `release` or this process's end."""
    if entry not in _held:
        _held[entry] = lock(lock_of(entry), fcntl.LOCK_SH)


def release(entry: Path) -> None:
    _held.pop(entry).close()


def cached_folder(shelf: Path, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder of the cache that `make` fills, once per `recipe`. It is held."""
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    folder, partial = shelf / name, shelf / f"{name}-partial"
    hold(folder)
    with lock(lock_of(partial)):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.replace(folder)
    os.utime(folder)
    return folder


def lock_of(entry: Path) -> Path:
    """The lock file of an entry of the cache."""
    return entry.parent.parent / "locks" / entry.name
