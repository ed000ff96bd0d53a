"""Asks git about a repository."""

import base64
import os
import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from .errors import InputError, OperationError
from .privacy import without_url_logins

_NETWORK = ("fetch", "push", "ls-remote")
_FETCH_TRIES = 8


def _credentials(env: dict[str, str]) -> dict[str, str]:
    """A job's token, for its own server and this one command, so that it is stored nowhere."""
    token, server = env.get("GITHUB_TOKEN"), env.get("GITHUB_SERVER_URL")
    if not token or not server:
        return {}
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = {"GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops a header that the checkout left, which would be sent as well.
    for number, value in enumerate(("", f"AUTHORIZATION: basic {basic}"), first):
        settings[f"GIT_CONFIG_KEY_{number}"] = f"http.{server}/.extraheader"
        settings[f"GIT_CONFIG_VALUE_{number}"] = value
    return settings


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

    def raw(self, *args: str, stdin: bytes | IO[bytes] = b"") -> bytes:
        source: dict[str, Any] = {"input" if isinstance(stdin, bytes) else "stdin": stdin}
        env = self._env | (_credentials(self._env) if args[0] in _NETWORK else {})
        done = subprocess.run(
            ["git", *args], cwd=self.folder, env=env, capture_output=True, **source
        )
        if done.returncode:
            raise GitError(
                f"git failed: {without_url_logins(done.stderr.decode(errors='replace').strip())}"
            )
        return bytes(done.stdout)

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

    def listed(self, remote: str, ref: str, *options: str) -> list[str]:
        """What the remote says about one of its refs, as words; none if it has no such ref."""
        lines = self("ls-remote", *options, "--end-of-options", remote, ref).splitlines()
        return [word for line in lines if line.endswith(f"\t{ref}") for word in line.split()]

    def fetch(self, remote: str, *refspecs: str) -> None:
        quiet = ("-q", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        for attempt in range(1, _FETCH_TRIES + 1):
            try:
                self("fetch", *quiet, "--end-of-options", remote, *refspecs)
            except GitError as error:
                # Another command in this clone may be moving the same ref.
                if "lock" not in str(error) or attempt == _FETCH_TRIES:
                    raise
                time.sleep(0.1 * attempt)
            else:
                return

    def deepen(self, remote: str = "origin") -> None:
        """Fetch the history that a shallow clone lacks, if its remote can be reached."""
        if self.is_shallow():
            quiet = ("-q", "--no-write-fetch-head", "--no-recurse-submodules")
            self.maybe("fetch", *quiet, "--unshallow", remote)
        if self.is_shallow():  # a pull request's merge commit is on no branch
            self.maybe("fetch", *quiet, "--unshallow", remote, self.find("HEAD") or "HEAD")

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
