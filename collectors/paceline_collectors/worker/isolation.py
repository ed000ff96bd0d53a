"""Makes imports find the measured commit's code, and never the working tree's."""

import importlib.util
import os
import re
import site
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from .protocol import Settings

# What `from paceline import workload` needs, and where it lies: installed, or in a checkout.
_FRONT_DOOR = ("paceline", "paceline_collectors")
_HOME = [str(Path(__file__).parents[2]), str(Path(__file__).parents[3] / "src")]
_OWN_PACKAGE = __name__.partition(".")[0]
WORKLOAD_FOLDER = re.compile(r"bench|perf|workload", re.IGNORECASE)


def isolate(settings: Settings) -> None:
    guard = _Guard(settings)
    # Editable installs and PYTHONPATH name folders of the working tree.
    moved = [str(guard.counterpart(Path(entry).resolve()) or entry) for entry in sys.path]
    installed = [sysconfig.get_path("purelib")] if settings.built else []
    sys.path[:] = dict.fromkeys([*installed, *guard.roots, *moved, *map(str, guard.beside)])
    sys.meta_path.insert(0, guard)


class _Guard:
    """Vets what the other finders find; editable installs bring finders of their own."""

    def __init__(self, settings: Settings) -> None:
        self._repository, self._tree = Path(settings.repository), Path(settings.tree)
        folders = dict.fromkeys((Path(settings.folder), self._tree))
        self.roots = [str(root) for folder in folders for root in (folder, folder / "src")]
        files = (Path(settings.root, name).resolve() for name in settings.sources)
        self._files = [file for file in files if file.suffix == ".py"]
        self.beside = list(dict.fromkeys(file.parent for file in self._files))
        # Environments and the cache may lie inside the repository without being part of it.
        installed = [*site.getsitepackages(), site.getusersitepackages(), settings.cache]
        installed += [entry for entry in sys.path if entry.endswith("site-packages")]
        self._apart = [Path(path).resolve() for path in (*installed, sysconfig.get_path("stdlib"))]

    def counterpart(self, path: Path) -> Path | None:
        """Where a path of the working tree lies in the checkout."""
        if path.is_relative_to(self._repository) and not any(map(path.is_relative_to, self._apart)):
            return self._tree / path.relative_to(self._repository)
        return None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == _OWN_PACKAGE:
            return None
        finders = [finder for finder in sys.meta_path if finder is not self]
        specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if name in _FRONT_DOOR and not (spec and spec.origin):
            return PathFinder.find_spec(name, _HOME)
        if spec is None or not spec.has_location or not spec.origin:
            return spec
        origin = Path(os.path.realpath(spec.origin))
        counterpart = self.counterpart(origin)
        if counterpart is None or self._is_workload_code(origin):
            return spec
        if counterpart.is_file():
            return importlib.util.spec_from_file_location(name, counterpart)
        own = PathFinder.find_spec(name, path or self.roots)
        if own and own.origin and Path(own.origin).is_relative_to(self._tree):
            return own
        if name.partition(".")[0] in _FRONT_DOOR or self._is_untracked_helper(origin):
            return spec
        raise ModuleNotFoundError(f"this commit has no module {name!r}", name=name)

    def _is_workload_code(self, origin: Path) -> bool:
        return origin in self._files or any(
            folder != self._repository
            and WORKLOAD_FOLDER.match(folder.name)
            and origin.is_relative_to(folder)
            for folder in self.beside
        )

    def _is_untracked_helper(self, origin: Path) -> bool:
        if origin.parent not in self.beside or origin.suffix != ".py":
            return False
        listed = ["git", "ls-files", "--", origin.name]
        return not subprocess.run(listed, cwd=origin.parent, capture_output=True).stdout
