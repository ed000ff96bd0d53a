"""The files of `.paceline/accepted`: one each, so that pull requests never conflict."""

import hashlib
import json
from pathlib import Path

import msgspec

from paceline.collectors.errors import InputError
from paceline.collectors.files import write_whole
from paceline.collectors.git import Git
from paceline.config import Workspace, read_toml
from paceline.reporter.acceptance import Acceptance

FOLDER = ".paceline/accepted"


def read(workspace: Workspace) -> dict[Path, Acceptance]:
    found = {}
    for path in sorted((workspace.root / FOLDER).glob("*.toml")):
        try:
            found[path] = msgspec.convert(read_toml(path), Acceptance)
        except msgspec.ValidationError as error:
            raise InputError(f"{FOLDER}/{path.name}: {error}") from None
    return found


def with_arrivals(workspace: Workspace, tip: str = "HEAD") -> list[tuple[Acceptance, str]]:
    """Each acceptance, with the commit that brought its file to the branch ("" if none has)."""
    found, arrivals = read(workspace), dict[str, str]()
    if found and workspace.repository:
        options = (
            "--first-parent",
            "--diff-filter=A",
            "--no-renames",
            "--name-only",
            "--format=%x00%H",
        )
        log = Git(workspace.root).maybe("log", *options, tip, "--", FOLDER) or ""
        for entry in log.split("\0")[:0:-1]:
            commit, *names = entry.split("\n")
            arrivals |= {Path(name).name: commit for name in names}
    return [(acceptance, arrivals.get(path.name, "")) for path, acceptance in found.items()]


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
    listing = ("ls-tree", "-r", "--name-only", base, "--", FOLDER)
    old = (Git(workspace.root).maybe(*listing) or "").splitlines() if found else []
    return [entry for path, entry in found.items() if f"{FOLDER}/{path.name}" not in old]
