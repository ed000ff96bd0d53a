"""Writes a site into a folder that may hold other people's files."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from paceline_collectors.errors import InputError
from paceline_collectors.results.format import SITE_MANIFEST

# Ends the overview, whatever the templates are. Format 1's sites are known by their script.
SIGNATURE = b"<!-- Written by Paceline -->\n"
_OUR_PAGE = re.compile(re.escape(SIGNATURE) + rb'|assets/site\.js" data-root')
_STAGING = ".paceline-staging"


def owned(manifest: bytes) -> set[str]:
    """The names in a manifest, less any that lead out of the folder."""
    try:
        names = [name for name in json.loads(manifest) if isinstance(name, str)]
    except (ValueError, TypeError):
        return set()
    return {name for name in names if not name.startswith("/") and ".." not in name.split("/")}


def is_foreign(folder: Path) -> bool:
    """Whether it holds another site. MkDocs empties a folder, but leaves the manifest."""
    index = _content(f"{folder}/index.html")
    return index is not None and not _OUR_PAGE.search(index)


def owned_in(folder: Path) -> set[str]:
    manifest = folder / SITE_MANIFEST
    return owned(manifest.read_bytes()) if manifest.exists() and not is_foreign(folder) else set()


def _content(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Stages every changed file before it moves any, so that a failure leaves the last site."""
    staging, manifest = folder / _STAGING, folder / SITE_MANIFEST
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    before = owned_in(folder)
    names: set[str] = set()
    new: list[tuple[str, str]] = []
    changed: list[tuple[str, str]] = []

    def record(listed: set[str]) -> None:
        (staging / SITE_MANIFEST).write_text(json.dumps(sorted(listed), indent=0))
        (staging / SITE_MANIFEST).replace(manifest)

    try:
        # Plain strings: making a `Path` takes longer than writing a small file.
        for name, data in files:
            target, staged = f"{folder}/{name}", f"{staging}/{len(names)}"
            names.add(name)
            if (old := _content(target)) == data:
                continue
            if old is not None and name not in before:
                raise InputError(f"{target} is not Paceline's; choose another --out folder")
            with open(staged, "wb") as file:
                file.write(data)
            (new if old is None else changed).append((staged, target))
        record(before | names)
        for parent in {target.rpartition("/")[0] for _, target in new}:
            os.makedirs(parent, exist_ok=True)
        # New pages first, so that no old page ever links to a missing one.
        for staged, target in new + changed:
            os.replace(staged, target)
        inside = folder.resolve()
        for name in before - names:
            if (folder / name).parent.resolve().is_relative_to(inside):
                (folder / name).unlink(missing_ok=True)
        record(names)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
