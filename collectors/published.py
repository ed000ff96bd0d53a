"""The results on the Pages branch, read straight from git."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from . import journal, store
from .git import Git
from .record import SITE_MANIFEST, Run

DEFAULT_REMOTE, DEFAULT_BRANCH = "origin", "gh-pages"
# Where the site goes on a branch that holds another one.
SUBFOLDER = "paceline/"
_BATCH, _STALE_LOCK = 100, 2.0


class Blob(NamedTuple):
    id: str
    size: int


@dataclass(frozen=True)
class Branch:
    """The Pages branch as it was last fetched."""

    git: Git
    remote: str = DEFAULT_REMOTE
    name: str = DEFAULT_BRANCH

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.name}"

    def fetched(self) -> "Branch":
        """The branch as the remote has it now."""
        wanted = f"refs/heads/{self.name}"
        if self.git.listed(self.remote, wanted):
            # A lock that has lasted this long is from a git that was killed.
            with suppress(FileNotFoundError):
                lock = self.git.path(f"{self.ref}.lock")
                if time.time() - lock.stat().st_mtime > _STALE_LOCK:
                    lock.unlink()
            self.git.fetch(self.remote, f"+{wanted}:{self.ref}")
        else:
            self.git.maybe("update-ref", "-d", self.ref)
        return Branch(self.git, self.remote, self.name)

    @cached_property
    def tip(self) -> str | None:
        return self.git.find(self.ref)

    @cached_property
    def files(self) -> dict[str, Blob]:
        listing = (
            self.git.names("ls-tree", "-r", "-l", "-z", "--full-tree", self.tip) if self.tip else []
        )
        entries = ((path, info.split()) for info, path in (e.split("\t", 1) for e in listing))
        return {
            path: Blob(info[2], int(info[3]) if info[1] == "blob" else 0) for path, info in entries
        }

    @cached_property
    def prefix(self) -> str | None:
        """The folder that Paceline has published to, if it has."""
        return next((p for p in ("", SUBFOLDER) if p + SITE_MANIFEST in self.files), None)

    @cached_property
    def results(self) -> dict[str, Blob]:
        start = f"{self.prefix}results/"
        return {
            path.removeprefix(start): blob
            for path, blob in self.files.items()
            if self.prefix is not None and path.startswith(start) and path.endswith(".json")
        }

    def read(self, name: str) -> bytes | None:
        """A file of Paceline's folder."""
        blob = self.files.get(f"{self.prefix}{name}")
        return self.git.raw("cat-file", "blob", blob.id) if blob else None

    def contents(self, blobs: list[Blob]) -> Iterator[bytes]:
        for first in range(0, len(blobs), _BATCH):
            batch = blobs[first : first + _BATCH]
            data = self.git.raw(
                "cat-file", "--batch", stdin="".join(f"{b.id}\n" for b in batch).encode()
            )
            end = -1
            for blob in batch:
                start = data.index(b"\n", end + 1) + 1
                end = start + blob.size
                yield data[start:end]


def all_runs(results: Path, branch: Branch | None, unreadable: dict[str, str]) -> Iterator[Run]:
    """Those in the results folder, then those that only the branch has."""
    with suppress(OSError):  # a read-only or full disk can still be reported on
        journal.recover(results)
    yield from store.load(results, unreadable)
    if branch is None:
        return
    # Names come from content, so the same name is the same run.
    missing = {
        n: b for n, b in branch.results.items() if n in unreadable or not (results / n).exists()
    }
    for name in [name for name, blob in missing.items() if blob.size > store.MAX_BYTES]:
        unreadable[f"{name} on {branch.name}"] = store.TOO_LARGE
        del missing[name]
    for name, data in zip(missing, branch.contents(list(missing.values())), strict=True):
        try:
            yield store.verified(name, data)
        except store.UnreadableError as error:
            unreadable[f"{name} on {branch.name}"] = str(error)
