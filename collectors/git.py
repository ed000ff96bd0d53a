"""Asks git about a repository."""

import os
import subprocess
from datetime import datetime
from pathlib import Path

from .errors import InputError, OperationError


class GitError(OperationError):
    """A git command failed."""


class Git:
    def __init__(self, folder: Path, **env: str) -> None:
        self.folder = folder
        # A hook sets these for its own repository, and cron has no terminal to prompt on.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
        }
        self._env = {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env}

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        done = subprocess.run(
            ["git", *args], cwd=self.folder, env=self._env, input=stdin, capture_output=True
        )
        if done.returncode:
            raise GitError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def __call__(self, *args: str, stdin: str = "") -> str:
        return os.fsdecode(self.raw(*args, stdin=os.fsencode(stdin))).rstrip("\n")

    def maybe(self, *args: str) -> str | None:
        """The output, or None if git fails."""
        try:
            return self(*args)
        except GitError:
            return None

    def names(self, *args: str) -> list[str]:
        """The entries of a command that was given `-z`."""
        return [name for name in self(*args).split("\0") if name]

    def path(self, name: str) -> Path:
        """Where the repository keeps `name`, such as `objects`."""
        return (self.folder / self("rev-parse", "--git-path", name)).resolve()

    def find(self, revision: str) -> str | None:
        return self.maybe(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    def is_shallow(self) -> bool:
        return self.maybe("rev-parse", "--is-shallow-repository") == "true"

    def deepen(self) -> None:
        """Fetch the history that a shallow clone lacks, if its remote can be reached."""
        if self.is_shallow():
            self.maybe("fetch", "-q", "--unshallow", "--no-recurse-submodules")

    def deepen_for(self, revision: str) -> None:
        if self.find(revision) or self.find(f"origin/{revision}") or not self.is_shallow():
            return
        self.deepen()
        # A shallow clone also tracks only one branch.
        branch = revision.removeprefix("origin/")
        if (
            not self.find(revision)
            and self.maybe("check-ref-format", f"refs/heads/{branch}") is not None
        ):
            self.maybe("fetch", "-q", "origin", f"refs/heads/{branch}:refs/remotes/origin/{branch}")

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        if self.maybe("rev-parse", "--git-dir") is None:
            raise InputError("this is not a git repository; Paceline measures commits")
        if self.is_shallow():
            raise InputError(f"this shallow clone lacks {revision!r}; run `git fetch --unshallow`")
        raise InputError(f"git knows no commit {revision!r}")

    def date(self, commit: str) -> datetime:
        return datetime.fromisoformat(self("rev-list", "-1", "--format=%cI", commit).split()[-1])

    def first_parents(self, span: str) -> list[str]:
        """The commits of `A..B` along the first parent, oldest first. `..B` is all up to B."""
        if "..." in span:
            raise InputError(f"write the range with two dots, as A..B, not {span!r}")
        start, _, end = span.rpartition("..")
        exclude = [f"^{self.resolve(start)}"] if start else []
        tip = self.resolve(end or "HEAD")
        return self("rev-list", "--first-parent", "--reverse", tip, *exclude).split()
