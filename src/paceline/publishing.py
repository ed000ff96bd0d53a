"""Pushes results and site to the Pages branch, with git's plumbing: no checkout is involved."""

import hashlib
import json
import os
import random
import secrets
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from paceline import loading
from paceline.workspace import Workspace
from paceline_collectors.builds.git import Git, GitError
from paceline_collectors.errors import InputError, OperationError
from paceline_collectors.results import store
from paceline_collectors.results.branch import SUBFOLDER, Branch
from paceline_collectors.results.format import SITE_MANIFEST
from paceline_reporter.findings.judging import Findings
from paceline_reporter.site import output

# One push wins each race, so this many jobs can publish at once.
_ATTEMPTS = 40
# Seconds. The losers wait at random, so that they do not meet again.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4.0
_MAX_FILE = 90 * 2**20  # GitHub refuses 100 MiB
# At the top of a branch, any of these means that it holds someone else's site.
_TAKEN = {
    "index.html",
    "index.md",
    "_config.yml",
    "assets",
    "data",
    "series",
    "results",
    "findings",
    "workloads",
}
_TAKEN |= {
    "feed.xml",
    "badge.svg",
    "findings.html",
    "findings.json",
    "workloads.html",
    "commits.html",
}


@dataclass
class Published:
    findings: Findings
    prefix: str
    pushed: bool


def mainline(git: Git, remote: str) -> str:
    """Fetches the default branch, and gives its newest commit, here or there."""
    git.deepen(remote)
    head = git.listed(remote, "HEAD", "--symref")
    name = head[1].removeprefix("refs/heads/") if head[:1] == ["ref:"] else ""
    current = git.maybe("symbolic-ref", "-q", "--short", "HEAD")
    name = name or current or ""
    if not name or not git.listed(remote, f"refs/heads/{name}"):
        return git.find("HEAD") or ""
    ref = git.fetch(remote, name)
    # Where the site was the first branch pushed, it is the default, and says nothing of the code.
    if git.entry(ref, SITE_MANIFEST) and git.find("HEAD") != git.find(ref):
        return git.resolve("HEAD")
    is_ahead = current == name and git.is_ancestor(ref, "HEAD")
    return git.resolve("HEAD" if is_ahead else ref)


def publish(workspace: Workspace, branch: Branch, tip: str) -> Published:
    """`tip` is the commit whose history the site shows."""
    branch = branch.fetched()
    for attempt in range(_ATTEMPTS):
        findings = loading.load_findings(workspace, branch, tip)
        prefix = _prefix(branch)
        commit = _commit(branch, _changes(workspace, branch, prefix, findings), tip)
        if commit is None:
            return Published(findings, prefix, pushed=False)
        try:
            branch.git(
                "push", "-q", "--no-verify", branch.remote, f"{commit}:refs/heads/{branch.name}"
            )
        except GitError as error:
            time.sleep(random.uniform(0, min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)))
            before, branch = branch.tip, branch.fetched()
            if branch.tip == before:  # a push that holds the lock has yet to land
                time.sleep(_LONGEST_PAUSE / 2)
                branch = branch.fetched()
            if branch.tip == before:  # no race, so a refusal
                raise OperationError(
                    f"{branch.remote} refused the push to {branch.name}: {error}"
                ) from None
        else:
            branch.git.maybe("update-ref", branch.ref, commit)
            return Published(findings, prefix, pushed=True)
    raise OperationError(f"other pushes to {branch.name} came first, {_ATTEMPTS} times")


def _prefix(branch: Branch) -> str:
    if branch.prefix is not None:
        return branch.prefix
    return SUBFOLDER if _TAKEN & {path.partition("/")[0] for path in branch.files} else ""


def _changes(
    workspace: Workspace, branch: Branch, prefix: str, findings: Findings
) -> Iterator[tuple[str, bytes | None]]:
    """Paths with their new content, or None to delete them."""
    for path in store.paths(workspace.results):
        name = path.relative_to(workspace.results).as_posix()
        if name not in findings.history.unreadable and name not in branch.results:
            yield f"{prefix}results/{name}", path.read_bytes()
    before, names = output.owned(branch.read(SITE_MANIFEST) or b"[]"), list[str]()

    def site() -> Iterator[tuple[str, bytes]]:
        yield from loading.site_files(workspace, findings, before)
        yield SITE_MANIFEST, json.dumps(sorted(names), indent=0).encode()

    for name, data in site():
        existing = branch.files.get(prefix + name)
        is_foreign = existing and name not in before and name != SITE_MANIFEST
        if is_foreign and name == ".nojekyll":
            continue
        if is_foreign:
            raise InputError(
                f"{prefix}{name} on {branch.name} is not Paceline's; use another --branch"
            )
        if len(data) > _MAX_FILE:
            raise OperationError(f"{name} would be over {_MAX_FILE >> 20} MiB")
        names.append(name)
        if (
            not existing
            or existing.id != hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        ):
            yield prefix + name, data
    yield from ((prefix + name, None) for name in before - set(names))


def _commit(branch: Branch, changes: Iterator[tuple[str, bytes | None]], tip: str) -> str | None:
    """A child of the branch's tip, or None if it would change nothing."""
    git, ref = branch.git, f"refs/paceline/{secrets.token_hex(8)}"
    message = f"Publish results up to {tip[:8]}".encode()
    with tempfile.TemporaryFile() as stream:
        stream.write(b"commit %b\ncommitter Paceline <> %d +0000\n" % (ref.encode(), time.time()))
        stream.write(b"data %d\n%b\n" % (len(message), message))
        stream.write(f"from {branch.tip}\n".encode() if branch.tip else b"")
        for path, data in changes:
            quoted = b'"%b"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            if data is None:
                stream.write(b"D %b\n" % quoted)
            else:
                stream.write(b"M 100644 inline %b\ndata %d\n%b\n" % (quoted, len(data), data))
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
