"""The files of `.paceline/accepted`: one each, so that pull requests never conflict."""

import hashlib
from pathlib import Path

import msgspec
import tomli_w

from paceline.config import parse_toml, read_small
from paceline.workspace import Workspace
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import InputError
from paceline_collectors.system.files import write_whole
from paceline_reporter.findings.acceptance import Acceptance

FOLDER = ".paceline/accepted"


def _parse(name: str, data: bytes) -> Acceptance:
    try:
        return msgspec.convert(parse_toml(f"{FOLDER}/{name}", data), Acceptance)
    except msgspec.ValidationError as error:
        raise InputError(f"{FOLDER}/{name}: {error}") from None


def _blobs_at(workspace: Workspace, commit: str) -> dict[str, str]:
    """By file name."""
    git = Git(workspace.root)
    if workspace.repository is None or not git.find(commit):
        return {}
    folder = (workspace.root / FOLDER).relative_to(workspace.repository)
    files = {Path(path): entry for path, entry in git.files(commit, folder.as_posix()).items()}
    return {
        p.name: entry.id for p, entry in files.items() if p.parent == folder and p.suffix == ".toml"
    }


def read(workspace: Workspace) -> dict[str, Acceptance]:
    paths = sorted((workspace.root / FOLDER).glob("*.toml"))
    return {path.name: _parse(path.name, read_small(path)) for path in paths}


def with_arrivals(workspace: Workspace, tip: str) -> list[tuple[Acceptance, str]]:
    """Each acceptance, with the commit that brought its file to the branch ("" if none has)."""
    found, arrivals, git = read(workspace), dict[str, str](), Git(workspace.root)
    if tip != "HEAD":  # the working tree may be behind what was fetched
        blobs = _blobs_at(workspace, tip)
        for name in sorted(blobs.keys() - found.keys()):
            found[name] = _parse(name, git.read(blobs[name]))
    if found and workspace.repository:
        options = ("--first-parent", "--diff-filter=A", "--no-renames", "--name-only")
        log = git.maybe("log", *options, "--format=%x00%H", tip, "--", FOLDER) or ""
        for entry in log.split("\0")[:0:-1]:
            commit, *names = entry.split("\n")
            arrivals |= {Path(name).name: commit for name in names}
    return [(acceptance, arrivals.get(name, "")) for name, acceptance in found.items()]


def write(workspace: Workspace, acceptance: Acceptance) -> Path:
    fields = {key: value for key, value in msgspec.structs.asdict(acceptance).items() if value}
    text = tomli_w.dumps(fields).replace(
        "\n[series]\n", "\n[series]  # the accepted change, in percent\n"
    )
    data = text.encode(errors="replace")
    path = workspace.root / FOLDER / f"{hashlib.sha256(data).hexdigest()[:8]}.toml"
    write_whole(path, data)
    return path


def brought_since(workspace: Workspace, base: str) -> list[Acceptance]:
    """Those that the base commit does not have: an older one must not excuse a new regression."""
    found = read(workspace)
    old = _blobs_at(workspace, base) if found else {}
    return [acceptance for name, acceptance in found.items() if name not in old]
