"""The one way to reach git: GitPython's objects, and its command interface for the rest."""

import base64
import os
import re
import subprocess
import time
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import InputError, OperationError
from ..results.privacy import without_url_logins

try:
    import git
    from git.objects.fun import traverse_tree_recursive
except ImportError:  # GitPython looks for the program as it loads
    raise OperationError("Paceline needs git, and it is not on the PATH") from None

# A checkout fetches the content of LFS files.
_NETWORK = {"fetch", "push", "ls-remote", "read-tree"}
# Git has no exit code for these. They are the messages of curl, ssh and its own transport.
_CONNECTION = re.compile(
    r"Could not resolve host|Failed to connect|Connection (reset|refused|timed out|closed)"
    r"|Empty reply|RPC failed|early EOF|Recv failure|returned error: 5\d\d"
)
# Seconds before each further try.
_RECONNECT_PAUSES = (1, 4, 10)
# A hook sets these for its own repository. They would misdirect GitPython, builds and workloads.
_LOCATING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
# Another git holds a ref's lock for milliseconds; these waits add up to about three seconds.
_FETCH_TRIES, _FETCH_PAUSE = 8, 0.1
_SUBMODULE_MODE = 0o160000


class Entry(NamedTuple):
    """A file of a tree. A submodule's `id` is the commit that it is pinned to."""

    id: str
    is_submodule: bool


def _credentials(env: Mapping[str, str]) -> dict[str, str]:
    """A job's token, for its own server and this one command, so that it is stored nowhere."""
    token, server = env.get("GITHUB_TOKEN"), env.get("GITHUB_SERVER_URL")
    if not token or not server:
        return {}
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    host = server.partition("://")[2]
    settings = [
        # The empty value drops a header that the checkout left, which would be sent as well.
        *((f"http.{server}/.extraheader", v) for v in ("", f"AUTHORIZATION: basic {basic}")),
        # A job has no SSH key, but submodules are often named that way.
        *((f"url.{server}/.insteadOf", v) for v in (f"git@{host}:", f"ssh://git@{host}/")),
    ]
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    found = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        found |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return found


class GitError(OperationError):
    """A git command failed."""


class Git:
    def __init__(self, folder: Path, **env: str) -> None:
        self.folder = folder
        for name in _LOCATING:
            os.environ.pop(name, None)
        # Cron has no terminal to prompt on.
        self._env = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env}

    def raw(self, *args: str, stdin: bytes | IO[bytes] = b"") -> bytes:
        for pause in _RECONNECT_PAUSES if _NETWORK & {*args} else ():
            try:
                return self._run(args, stdin)
            except GitError as error:
                if not _CONNECTION.search(str(error)):
                    raise
                time.sleep(pause)
        return self._run(args, stdin)

    def _run(self, args: tuple[str, ...], stdin: bytes | IO[bytes]) -> bytes:
        if not self.folder.is_dir():  # GitPython would run it in the current folder
            raise FileNotFoundError(f"{self.folder} is gone")
        commands: Any = git.Git(self.folder)
        running = commands.execute(
            ["git", *args],
            istream=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
            env=self._env | (_credentials(os.environ) if _NETWORK & {*args} else {}),
            as_process=True,
        )
        output, errors = running.communicate(stdin if isinstance(stdin, bytes) else None)
        if running.returncode:
            message = without_url_logins(errors.decode(errors="replace").strip())
            raise GitError(f"git failed: {message}")
        return bytes(output)

    @cached_property
    def _repo(self) -> git.Repo:
        repo = git.Repo(self.folder, search_parent_directories=True, expand_vars=False)
        repo.git.update_environment(**self._env)
        return repo

    def _commit(self, revision: str) -> git.Commit:
        is_hash = re.fullmatch(r"[0-9a-f]{40}", revision)
        commit = bytes.fromhex(revision if is_hash else self.resolve(revision))
        if len(commit) != len(git.Commit.NULL_BIN_SHA):
            raise InputError(
                "this repository names its commits by SHA-256, which GitPython cannot read"
            )
        return git.Commit(self._repo, commit)

    def parents(self, revision: str) -> list[str]:
        """As the commit names them, even where a shallow clone lacks them."""
        return [parent.hexsha for parent in self._commit(revision).parents]

    def date(self, commit: str) -> datetime:
        """Through the command interface, so that imports work in a SHA-256 repository too."""
        return datetime.fromisoformat(self("rev-list", "-1", "--format=%cI", commit).split()[-1])

    def tree(self, revision: str) -> str:
        return self._commit(revision).tree.hexsha

    def entry(self, revision: str, path: str) -> Entry | None:
        try:
            found = self._commit(revision).tree / path
        except KeyError:
            return None
        return Entry(found.hexsha, found.mode == _SUBMODULE_MODE)

    def files(self, revision: str, folder: str = "") -> dict[str, Entry]:
        """All below `folder`, by their path from the top of the repository."""
        tree = self._commit(revision).tree
        try:
            start = tree / folder if folder else tree
        except KeyError:
            return {}
        if start.type != "tree":
            return {}
        found = traverse_tree_recursive(self._repo.odb, start.binsha, folder and f"{folder}/")
        return {path: Entry(sha.hex(), mode == _SUBMODULE_MODE) for sha, mode, path in found}

    def size(self, blob: str) -> int:
        return self._repo.git.get_object_header(blob)[2]

    def read(self, blob: str) -> bytes:
        return self._repo.git.get_object_data(blob)[3]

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
        """Git itself reads refs: GitPython's own reader knows neither reftable nor all syntax."""
        return self.maybe(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def is_shallow(self) -> bool:
        return self.maybe("rev-parse", "--is-shallow-repository") == "true"

    def listed(self, remote: str, ref: str, *options: str) -> list[str]:
        """What the remote says about one of its refs, as words; none if it has no such ref."""
        lines = self("ls-remote", *options, "--end-of-options", remote, ref).splitlines()
        return [word for line in lines if line.endswith(f"\t{ref}") for word in line.split()]

    def fetch(self, remote: str, branch: str) -> str:
        """Returns the ref that tracks the branch."""
        ref = f"refs/remotes/{remote}/{branch}"
        quiet = ("-q", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        for attempt in range(1, _FETCH_TRIES + 1):
            before = self.find(ref)
            try:
                self("fetch", *quiet, "--end-of-options", remote, f"+refs/heads/{branch}:{ref}")
                break
            except GitError:
                # Another command in this clone may be moving the same ref.
                is_contested = self.path(f"{ref}.lock").exists() or self.find(ref) != before
                if not is_contested or attempt == _FETCH_TRIES:
                    raise
                time.sleep(_FETCH_PAUSE * attempt)
        return ref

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

    def first_parents(self, span: str) -> list[str]:
        """The commits of `A..B` along the first parent, oldest first. `..B` is all up to B."""
        if "..." in span:
            raise InputError(f"write the range with two dots, as A..B, not {span!r}")
        start, _, end = span.rpartition("..")
        exclude = [f"^{self.resolve(start)}"] if start else []
        tip = self.resolve(end or "HEAD")
        return self("rev-list", "--first-parent", "--reverse", tip, *exclude).split()
