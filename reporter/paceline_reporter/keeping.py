"""Files in the cache that spare the next command some work."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO


def fingerprint(*sources: str | Path | None) -> str:
    """Names a file for the code that wrote it: other code may mean something else by it."""
    code = b"".join(Path(str(source)).read_bytes() for source in sources)
    return hashlib.sha256(code).hexdigest()[:12]


def replace_file(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Makes it the only file of its folder. A cache that cannot be written only costs time."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in path.parent.iterdir():
            old.unlink()
        partial = path.with_suffix(f".{os.getpid()}")
        with partial.open("wb") as file:
            write(file)
        partial.replace(path)
