"""The files of `.paceline/accepted`: one each, so that pull requests never conflict."""

import hashlib
import json
from pathlib import Path

import msgspec

from paceline.collectors.errors import InputError
from paceline.collectors.files import write_whole
from paceline.collectors.git import Git
from paceline.config import parse_toml, read_small
from paceline.reporter.acceptance import Acceptance
from paceline.workspace import Workspace

FOLDER = ".paceline/accepted"


def _parse(name: str, data: bytes) -> Acceptance:
    try:
        return msgspec.convert(parse_toml(f"{FOLDER}/{name}", data), Acceptance)
    except msgspec.ValidationError as error:
        raise InputError(f"{FOLDER}/{name}: {error}") from None


def _names_at(workspace: Workspace, commit: str) -> set[str]:
    listed = Git(workspace.root).maybe("ls-tree", "-z", "--name-only", commit, "--", f"{FOLDER}/")
    return {Path(name).name for name in (listed or "").split("\0") if name.endswith(".toml")}


def read(workspace: Workspace) -> dict[str, Acceptance]:
    paths = sorted((workspace.root / FOLDER).glob("*.toml"))
    return {path.name: _parse(path.name, read_small(path)) for path in paths}


def with_arrivals(workspace: Workspace, tip: str) -> list[tuple[Acceptance, str]]:
    """Each acceptance, with the commit that brought its file to the branch ("" if none has)."""
    found, arrivals, git = read(workspace), dict[str, str](), Git(workspace.root)
    if tip != "HEAD":  # the working tree may be behind what was fetched
        for name in sorted(_names_at(workspace, tip) - found.keys()):
            found[name] = _parse(name, git.raw("show", f"{tip}:./{FOLDER}/{name}"))
    if found and workspace.repository:
        options = ("--first-parent", "--diff-filter=A", "--no-renames", "--name-only")
        log = git.maybe("log", *options, "--format=%x00%H", tip, "--", FOLDER) or ""
        for entry in log.split("\0")[:0:-1]:
            commit, *names = entry.split("\n")
            arrivals |= {Path(name).name: commit for name in names}
    return [(acceptance, arrivals.get(name, "")) for name, acceptance in found.items()]


def write(workspace: Workspace, acceptance: Acceptance) -> Path:
    def text(value: object) -> str:  # JSON's strings and numbers are also TOML's, but for DEL
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    fields = {"reason": acceptance.reason, "commit": acceptance.commit, "before": acceptance.before}
    lines = [f"{key} = {text(value)}" for key, value in fields.items() if value]
    if acceptance.date:
        lines.append(f"date = {acceptance.date.isoformat()}")
    if acceptance.series:
        lines += ["", "[series]  # the accepted change, in percent"]
        lines += [f"{text(name)} = {text(size)}" for name, size in acceptance.series.items()]
    data = "\n".join([*lines, ""]).encode(errors="replace")
    path = workspace.root / FOLDER / f"{hashlib.sha256(data).hexdigest()[:8]}.toml"
    write_whole(path, data)
    return path


def brought_since(workspace: Workspace, base: str) -> list[Acceptance]:
    """Those that the base commit does not have: an older one must not excuse a new regression."""
    found = read(workspace)
    old = _names_at(workspace, base) if found else set()
    return [acceptance for name, acceptance in found.items() if name not in old]
