"""Finds the names under which the project's code could be imported from elsewhere."""

import json
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .git import Git

_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".mm")
# How the Python API, pybind11 and nanobind start a module.
_MODULE_ENTRY = r"(PyInit_|(PYBIND11|NB)_MODULE\( *)[A-Za-z0-9_]+"
# How setuptools, torch, maturin, meson and CMake declare one.
_DECLARED = re.compile(
    r"""(?:Extension|extension_module)\(\s*(?:name\s*=\s*)?["']([\w.]+)"""
    r"""|module-name\s*=\s*["']([\w.]+)|_add_module\(\s*(\w+)"""
)
_BUILD_FILES = ("setup.py", "pyproject.toml", "meson.build", "CMakeLists.txt")
# What editable installs put in place of the code.
_EDITABLE_HOOKS = ("__editable__", "_editable")
_MODULE_SUFFIXES = (".py", ".so", ".pyd")


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def project_names(*folders: Path) -> set[str]:
    names = set()
    for folder in folders:
        with suppress(OSError, ValueError, KeyError, TypeError):
            text = (folder / "pyproject.toml").read_text("utf-8-sig")
            names.add(normalised(tomllib.loads(text)["project"]["name"]))
    return names


def installed_from(metadata: Path) -> Path | None:
    """The folder that pip was given for this distribution, if it was given one."""
    with suppress(OSError, ValueError, KeyError):
        origin = json.loads((metadata / "direct_url.json").read_bytes())
        if "dir_info" in origin:
            return Path(unquote(urlsplit(origin["url"]).path)).resolve()
    return None


def installed_modules(repository: Path, tree: Path, names: set[str]) -> list[Path]:
    """The module files of the user's own installs of the project, from their site folder."""
    found: list[Path] = []
    for metadata in (path for entry in sys.path for path in Path(entry).glob("*.dist-info")):
        source = installed_from(metadata)
        is_ours = source and source.is_relative_to(repository)
        is_ours = source and is_ours and (tree / source.relative_to(repository)).is_dir()
        if is_ours or normalised(metadata.name.partition("-")[0]) in names:
            with suppress(OSError):
                rows = (metadata / "RECORD").read_text().splitlines()
                found += [Path(row.rsplit(",", 2)[0]) for row in rows]
    return [
        path
        for path in found
        if path.suffix in _MODULE_SUFFIXES
        and _top(path).isidentifier()
        and not path.name.startswith(_EDITABLE_HOOKS)
    ]


def _top(path: Path) -> str:
    return path.parts[0].partition(".")[0]


def locations(
    modules: list[Path], names: set[str], files: list[Path], tree: Path
) -> dict[str, str]:
    """By top-level name: the checkout's folder that holds it, or "" if none does."""
    # A namespace, such as `google`, is shared with other distributions.
    tops = {_top(p) for p in modules if len(p.parts) == 1 or p.parts[1] == "__init__.py"}
    found = dict.fromkeys(tops, "")
    for file in sorted(files, key=lambda file: -len(file.parts)):  # the shallowest wins
        is_package = file.name == "__init__.py"
        module = file.parent if is_package else file
        name = module.name.removesuffix(".py")
        is_named = is_package and any(f"{name}_".startswith(f"{n}_") for n in names)
        is_top = not (tree / module.parent / "__init__.py").exists()
        if file.suffix == ".py" and (name in tops or is_named) and is_top:
            found[name] = str(tree / module.parent)
    return found


def extensions(files: list[Path], tree: Path, compiled: list[Path]) -> list[str]:
    """The last names of the modules that need compiling. `compiled` are known products."""
    names = {path.name.partition(".")[0] for path in compiled if path.suffix in (".so", ".pyd")}
    names |= {file.stem for file in files if file.suffix == ".pyx"}
    if any(file.suffix in _NATIVE_SOURCES for file in files):
        patterns = [f"*{suffix}" for suffix in _NATIVE_SOURCES]
        entries = Git(tree).maybe("grep", "-IhoE", _MODULE_ENTRY, "--", *patterns) or ""
        names |= set(re.findall(r"(?:PyInit_|\( *)(\w+)", entries))
    for file in [tree / file for file in files if file.name in _BUILD_FILES]:
        with suppress(OSError):
            declared = _DECLARED.findall(file.read_text(errors="replace"))
            names |= {"".join(groups).rpartition(".")[2] for groups in declared}
    return sorted(names)
