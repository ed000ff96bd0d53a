"""Commits to a branch of the remote with git's plumbing: no checkout is involved."""

import os
import random
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator

from paceline_collectors.builds.git import GitError
from paceline_collectors.errors import OperationError
from paceline_collectors.results.branch import Branch, Published

# Paths with their new content, or None to delete them.
Changes = Iterator[tuple[str, bytes | None]]
# One push wins each race, so this many jobs can publish at once.
_ATTEMPTS = 40
# Seconds. The losers wait at random, so that they do not meet again.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4.0
# How git, and GitHub, say that another push came first. Anything else is a refusal.
_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock ref|failed to (update ref|lock)|incorrect old value"
    r"|reference already exists|stale info"
)


def push(
    published: Published,
    which: Callable[[Published], Branch],
    changes: Callable[[Published], Changes],
    message: str,
) -> bool:
    """`changes` is asked again after each lost race. Returns whether there were any."""
    for attempt in range(_ATTEMPTS):
        branch = which(published)
        if (commit := _commit(branch, changes(published), message.encode())) is None:
            return False
        try:
            target = f"{commit}:refs/heads/{branch.name}"
            branch.git("push", "-q", "--no-verify", branch.remote, target)
        except GitError as error:
            if not _RACE.search(str(error)) or "declined" in str(error):
                raise OperationError(
                    f"{branch.remote} refused the push to {branch.name}: {error}"
                ) from None
            time.sleep(random.uniform(0, min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)))
            published = published.fetched()
        else:
            branch.git.maybe("update-ref", branch.ref, commit)
            return True
    raise OperationError(f"other pushes to {branch.name} came first, {_ATTEMPTS} times")


def _commit(branch: Branch, changes: Changes, message: bytes) -> str | None:
    """A child of the branch's tip, or None if it would change nothing."""
    git, ref = branch.git, f"refs/paceline/{secrets.token_hex(8)}"
    with tempfile.TemporaryFile() as stream:
        stream.write(b"commit %b\ncommitter Paceline <> %d +0000\n" % (ref.encode(), time.time()))
        stream.write(b"data %d\n%b\n" % (len(message), message))
        stream.write(f"from {branch.tip}\n".encode() if branch.tip else b"")
        empty = stream.tell()
        for path, data in changes:
            quoted = b'"%b"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            if data is None:
                stream.write(b"D %b\n" % quoted)
            else:
                stream.write(b"M 100644 inline %b\ndata %d\n%b\n" % (quoted, len(data), data))
        if stream.tell() == empty:
            return None
        stream.write(b"done\n")
        stream.seek(0)
        # Its own deltas are against the previous file, and would keep the push from finding better.
        git.raw(
            "-c",
            "pack.compression=1",
            "fast-import",
            "--quiet",
            "--done",
            "--depth=0",
            stdin=stream,
        )
    commit = git.resolve(ref)
    git("update-ref", "-d", ref)
    return None if branch.tip and git.tree(commit) == git.tree(branch.tip) else commit
