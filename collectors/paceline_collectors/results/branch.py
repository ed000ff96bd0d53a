"""The results on the Pages branch, read straight from git."""

import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..builds.git import Entry, Git
from . import journal, store
from .format import SITE_MANIFEST, Run
from .splitting import SplitRun, Splitter

DEFAULT_REMOTE, DEFAULT_BRANCH = "origin", "gh-pages"
# Where the site goes on a branch that holds another one.
SUBFOLDER = "paceline/"
# Seconds. A lock that has lasted this long is from a git that was killed.
_STALE_LOCK = 2.0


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
        if self.git.listed(self.remote, f"refs/heads/{self.name}"):
            with suppress(FileNotFoundError):
                lock = self.git.path(f"{self.ref}.lock")
                if time.time() - lock.stat().st_mtime > _STALE_LOCK:
                    lock.unlink()
            self.git.fetch(self.remote, self.name)
        else:
            self.git.maybe("update-ref", "-d", self.ref)
        return Branch(self.git, self.remote, self.name)

    @cached_property
    def tip(self) -> str | None:
        return self.git.find(self.ref)

    @cached_property
    def files(self) -> dict[str, Entry]:
        return self.git.files(self.tip) if self.tip else {}

    @cached_property
    def prefix(self) -> str | None:
        """The folder that Paceline has published to, if it has."""
        return next((p for p in ("", SUBFOLDER) if p + SITE_MANIFEST in self.files), None)

    @cached_property
    def results(self) -> dict[str, Entry]:
        start = f"{self.prefix}results/"
        return {
            path.removeprefix(start): blob
            for path, blob in self.files.items()
            if self.prefix is not None
            and path.startswith(start)
            and path.endswith(".json")
            and not blob.is_submodule
        }

    def read(self, name: str) -> bytes | None:
        """A file of Paceline's folder."""
        blob = self.files.get(f"{self.prefix}{name}")
        return self.git.read(blob.id) if blob else None


def all_runs(results: Path, branch: Branch | None, unreadable: dict[str, str]) -> Iterator[Run]:
    return (found.run for _, found in stamped_runs(results, branch, unreadable, ()) if found)


def stamped_runs(
    results: Path,
    branch: Branch | None,
    unreadable: dict[str, str],
    known: Container[str],
    splitter: Splitter | None = None,
) -> Iterator[tuple[str, SplitRun | None]]:
    """Those in the results folder, then those that only the branch has. Each comes with a stamp
    that changes with its file; one whose stamp is `known` is not read."""
    with suppress(OSError):  # a read-only or full disk can still be reported on
        journal.recover(results)
    yield from store.stamped(results, unreadable, known, splitter)
    if branch is None:
        return
    for name, blob in branch.results.items():
        # Names come from content, so the same name is the same run.
        if name not in unreadable and (results / name).exists():
            continue
        try:
            if (stamp := f"{name} {blob.id}") in known:
                yield stamp, None
            elif branch.git.size(blob.id) > store.MAX_BYTES:
                raise store.UnreadableError(store.TOO_LARGE)
            else:
                yield stamp, store.verified(name, branch.git.read(blob.id), splitter)
        except store.UnreadableError as error:
            unreadable[f"{name} on {branch.name}"] = str(error)
