"""The cache of checkouts, builds and models, and its size bound."""

import os
import secrets
import shutil
import time
from pathlib import Path

import platformdirs

from ..system.files import lock_of, try_lock

# Room for a few large builds and models, on a laptop's disk.
MAX_BYTES = 30 * 2**30
# Seconds between two looks at its size.
_TRIM_EVERY = 300
# Each entry of these folders can be deleted on its own.
SHELVES = (
    *("slots", "builds", "submodules", "models", "runtimes", "shipped"),
    *("readings", "steps"),
)


def location() -> Path:
    """Within the chosen folder, which others may use too: Paceline deletes only in here."""
    chosen = os.environ.get("PACELINE_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("paceline")).resolve() / "paceline-entries"


def touch(entry: Path) -> None:
    """Mark an entry as just used."""
    os.utime(entry)


def size(entry: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(entry) for name in names)
    return sum(file.lstat().st_size for file in files)


def keep_bounded(folder: Path) -> None:
    """Adding up a cache of build trees takes seconds, so not every command does."""
    marker = folder / "trimmed"
    if folder.is_dir() and not (
        marker.exists() and time.time() - marker.stat().st_mtime < _TRIM_EVERY
    ):
        marker.touch()
        trim(folder, MAX_BYTES)


def trim(folder: Path, limit: int) -> int:
    """Delete the least recently used entries until `limit` bytes are left. Returns bytes freed."""
    shutil.rmtree(folder / "trash", ignore_errors=True)
    entries = [entry for shelf in SHELVES for entry in (folder / shelf).glob("*/")]
    try:
        sizes = {entry: size(entry) for entry in sorted(entries, key=lambda e: e.stat().st_mtime)}
    except FileNotFoundError:  # another run is changing the cache, and trims it when it ends
        return 0
    excess, freed = sum(sizes.values()) - limit, 0
    for entry, used in sizes.items():
        if (freed < excess or not limit) and (lock := try_lock(lock_of(entry))):
            with lock:
                # Moved first, so that a kill leaves no half entry in place.
                (folder / "trash").mkdir(exist_ok=True)
                shutil.rmtree(entry.replace(folder / "trash" / secrets.token_hex(6)), True)
            freed += used
    return freed
