"""The folder that a command works in, and what its config and arguments say to measure."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from paceline.config import Config, directions, read_config
from paceline_collectors import backends
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import InputError
from paceline_collectors.project import BUILT_INS, Project
from paceline_collectors.results.branch import RESULTS_BRANCH, Branch, Published
from paceline_collectors.thresholds import Thresholds

DEFAULT_FILE = "bench.py"


@dataclass(frozen=True)
class Workspace:
    """The folder that commands work in, and its config."""

    root: Path
    repository: Path | None
    config: Config

    @property
    def results(self) -> Path:
        return self.root / "results"

    def published(self, remote: str | None = None, branch: str | None = None) -> Published:
        if self.repository is None:
            raise InputError("this is not a git repository")
        git, remote, branch = (
            Git(self.repository),
            remote or self.config.remote,
            branch or self.config.branch,
        )
        if git.maybe("check-ref-format", f"refs/remotes/{remote}/{branch}") is None or "-" in (
            remote[0],
            branch[0],
        ):
            raise InputError(
                f"{remote!r} and {branch!r} must be the names of a remote and a branch"
            )
        if branch == RESULTS_BRANCH:
            raise InputError(f"{branch} is for the results; the site needs another branch")
        folder = "".join(f"{part}/" for part in self.root.relative_to(self.repository).parts)
        return Published(Branch(git, remote, RESULTS_BRANCH), Branch(git, remote, branch), folder)

    def project(
        self,
        workloads: tuple[str, ...] = (),
        devices: tuple[str, ...] = (),
        *,
        quick: bool = False,
        label: str = "",
        shard: str | None = None,
    ) -> Project:
        """`workloads` are files and built-ins, or names and patterns among the configured ones."""
        if self.repository is None:
            raise InputError("this is not a git repository; Paceline measures commits")
        named = [self._source(name, Path.cwd()) for name in workloads if _is_source(name)]
        patterns = [name for name in workloads if not _is_source(name)]
        sources = named if workloads and not patterns else [*self.sources(), *named]
        # A pattern such as `cnn[*]` needs its built-in, configured or not.
        sources += [name for name in BUILT_INS for p in patterns if p.startswith(f"{name}[")]
        commands = {
            name: msgspec.structs.replace(command, better=directions(command.better))
            for name, command in self.config.commands.items()
            if patterns or not workloads
        }
        if not sources and not commands:
            raise InputError(
                f"nothing to measure: write {DEFAULT_FILE}, list `workloads` in paceline.toml, "
                f"or name a built-in ({', '.join(BUILT_INS)})"
            )
        return Project(
            repository=self.repository,
            root=self.root,
            sources=tuple(dict.fromkeys(sources)),
            commands=commands,
            other_sources=tuple(name for name in self._existing_files() if name not in sources),
            selection=(*named, *patterns) if patterns else (),
            params=self.config.params,
            devices=tuple(dict.fromkeys(map(_device, devices or self.config.devices))),
            build=self.config.build or os.environ.get("PACELINE_BUILD", ""),
            incremental=self.config.incremental,
            variables={name: str(value) for name, value in self.config.variables.items()},
            threads=self.config.threads,
            thresholds=Thresholds(self.config.shares()),
            timeout=self.config.timeout,
            onnxruntime_web=self.config.onnxruntime_web,
            quick=quick,
            label=label,
            shard=_shard(shard) if shard else None,
        )

    def sources(self) -> list[str]:
        default = [DEFAULT_FILE] if (self.root / DEFAULT_FILE).exists() else []
        return [self._source(name, self.root) for name in self.config.workloads or default]

    def _existing_files(self) -> list[str]:
        found = []
        for name in self.config.workloads or [DEFAULT_FILE]:
            with suppress(InputError):
                found.append(self._source(name, self.root))
        return [name for name in found if name not in BUILT_INS]

    def _source(self, name: str, start: Path) -> str:
        name = name.strip().replace("\\", "/")
        if name.lower() in BUILT_INS:
            return name.lower()
        path = (start / name).resolve()
        if path.suffix != ".py" or not path.is_file():
            raise InputError(
                f"{name!r} is no Python file, and no built-in workload ({', '.join(BUILT_INS)})"
            )
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.replace(" ", ""))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, not {text!r}")
    return int(found[1]), int(found[2])


def _device(name: str) -> str:
    device = name.strip().lower()
    kinds = dict.fromkeys(kind for _, kind in backends.targets())
    if not re.fullmatch(rf"({'|'.join(kinds)})(:\d+)?", device):
        raise InputError(f"unknown device {name!r}; the devices are {', '.join(kinds)}")
    return "ocl:0" if device in ("ocl", "ocl:0") else device.removesuffix(":0")


def _is_source(name: str) -> bool:
    return name.lower() in BUILT_INS or name.endswith(".py")


def find_workspace() -> Workspace:
    """The nearest folder with a config, up to the repository's top; else that top, or here."""
    here = Path.cwd().resolve()
    top = Git(here).maybe("rev-parse", "--show-toplevel")
    repository = Path(top).resolve() if top else None
    for folder in (here, *here.parents):
        if folder.is_relative_to(repository or here) and (config := read_config(folder)):
            return Workspace(folder, repository, config)
    return Workspace(repository or here, repository, Config())
