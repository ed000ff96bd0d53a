"""What an `asv.conf.json` says, for a project with no config of Paceline's."""

import shlex
from pathlib import Path

import msgspec

from paceline.config import Config, read_small
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import InputError

_COMPILED = ("*.pyx", "*meson.build", "*Cargo.toml", "*CMakeLists.txt")


class _File(msgspec.Struct):
    benchmark_dir: str = "benchmarks"
    repo_subdir: str | None = None
    matrix: dict[str, object] = {}


def read(repository: Path) -> Config | None:
    patterns = [f"{place}asv.conf.{end}" for place in ("", "*/") for end in ("json", "jsonc")]
    if not (path := next((p for each in patterns for p in sorted(repository.glob(each))), None)):
        return None
    import json5

    try:
        file = msgspec.convert(json5.loads(read_small(path).decode("utf-8-sig")), _File)
        # asv measures every combination; the first is enough to tell a change.
        tables = msgspec.convert(
            [file.matrix.get(key, {}) for key in ("env", "env_nobuild")],
            list[dict[str, list[str | None] | str | None]],
        )
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path.name}: {error}") from None
    firsts = {n: v[0] if isinstance(v, list) and v else v for t in tables for n, v in t.items()}
    return Config(
        workloads=[str(path.parent.relative_to(repository) / file.benchmark_dir)],
        build=_build(repository, file.repo_subdir or ""),
        variables={name: value for name, value in firsts.items() if isinstance(value, str)},
    )


def _build(repository: Path, inner: str) -> str:
    """Plain Python is measured in its checkout, which is quicker."""
    git = Git(repository)
    is_compiled = git.maybe("ls-files", "--", *_COMPILED) or git.maybe(
        "grep", "-l", "-e", "ext_modules", "-e", "ext-modules", "--", "*setup.py", "*pyproject.toml"
    )
    is_package = any((repository / inner / n).exists() for n in ("setup.py", "pyproject.toml"))
    return f"pip install {shlex.quote(f'./{inner}')}" if is_compiled and is_package else ""
