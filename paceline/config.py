"""Reads `paceline.toml`, or `[tool.paceline]` in `pyproject.toml`."""

import difflib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from paceline.collectors import backends
from paceline.collectors.errors import InputError
from paceline.collectors.git import Git
from paceline.collectors.project import BUILT_INS, DEFAULT_TIMEOUT, Command, Project
from paceline.collectors.published import DEFAULT_BRANCH, DEFAULT_REMOTE, Branch

DEFAULT_FILE = "bench.py"
_MAX_BYTES = 2**20
_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Value = str | int | float | bool


class Config(msgspec.Struct, forbid_unknown_fields=True):
    workloads: list[str] = []
    build: str = ""
    devices: list[str] = []
    threads: Annotated[int, msgspec.Meta(ge=0, le=4096)] = 0
    timeout: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = DEFAULT_TIMEOUT
    params: dict[str, dict[str, _Value | list[_Value | list[_Value]]]] = {}
    commands: dict[str, Command] = {}
    onnxruntime_web: str = ""
    thresholds: dict[str, float | str] = {}
    title: str = ""
    templates: str = ""
    url: str = ""
    remote: _Name = DEFAULT_REMOTE
    branch: _Name = DEFAULT_BRANCH

    def shares(self) -> dict[str, float]:
        """The thresholds as shares of a value."""
        return {pattern: _share(pattern, size) for pattern, size in self.thresholds.items()}


def _share(pattern: str, size: float | str) -> float:
    found = re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*%\s*", str(size))
    if not found:  # a bare 0.5 could be half a percent, or half
        raise InputError(f'write the threshold for {pattern!r} as a percentage, such as "5%"')
    return float(found[1].replace(",", ".")) / 100


def read_small(path: Path) -> bytes:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path.name} is larger than {_MAX_BYTES >> 20} MiB")
    return path.read_bytes()


def parse_toml(name: str, data: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}") from None


def _section(folder: Path) -> tuple[str, Any] | None:
    for name in ("paceline.toml", "pyproject.toml"):
        if (folder / name).is_file():
            content = parse_toml(name, read_small(folder / name))
            tools = content.get("tool")
            if isinstance(tools, dict) and "paceline" in tools:
                return name, tools["paceline"]
            if name == "paceline.toml":
                return name, content
    return None


def has_config(folder: Path) -> bool:
    return _section(folder) is not None


def _listify(table: Any, *keys: str) -> None:
    """A list of one may be written without its brackets."""
    for key in keys:
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = [table[key]]


def directions(rules: tuple[str, ...]) -> tuple[str, ...]:
    """Checks values of `--better`."""
    split = [rule.rpartition("=") for rule in rules]
    for _, _, value in split:
        if value.lower() not in ("lower", "higher"):
            raise InputError(f"better must be lower or higher, not {value!r}")
    return tuple(pattern + sign + value.lower() for pattern, sign, value in split)


def _parse(name: str, section: Any) -> Config:
    if isinstance(section, dict):
        for key in sorted(section.keys() - set(Config.__struct_fields__)):
            near = difflib.get_close_matches(key.lower(), Config.__struct_fields__, 1)
            hint = f"did you mean {near[0]!r}?" if near else ""
            keys = f"the keys are {', '.join(Config.__struct_fields__)}"
            raise InputError(f"{name}: unknown key {key!r}; {hint or keys}")
        _listify(section, "workloads", "devices")
        commands = section.get("commands")
        for key, command in commands.items() if isinstance(commands, dict) else ():
            section["commands"][key] = {"run": command} if isinstance(command, str) else command
            _listify(command, "better", "unit", "columns")
    try:
        return msgspec.convert(section, Config, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from None


@dataclass(frozen=True)
class Workspace:
    """The folder that commands work in, and its config."""

    root: Path
    repository: Path | None
    config: Config

    @property
    def results(self) -> Path:
        return self.root / "results"

    def pages(self, remote: str | None = None, branch: str | None = None) -> Branch:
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
        return Branch(git, remote, branch)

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
            selection=(*named, *patterns) if patterns else (),
            params=self.config.params,
            devices=tuple(dict.fromkeys(map(_device, devices or self.config.devices))),
            build=self.config.build,
            threads=self.config.threads,
            timeout=self.config.timeout,
            onnxruntime_web=self.config.onnxruntime_web,
            quick=quick,
            label=label,
            shard=_shard(shard) if shard else None,
        )

    def sources(self) -> list[str]:
        default = [DEFAULT_FILE] if (self.root / DEFAULT_FILE).exists() else []
        return [self._source(name, self.root) for name in self.config.workloads or default]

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


def find() -> Workspace:
    """The nearest folder with a config, up to the repository's top; else that top, or here."""
    here = Path.cwd().resolve()
    top = Git(here).maybe("rev-parse", "--show-toplevel")
    repository = Path(top).resolve() if top else None
    for folder in (here, *here.parents):
        if folder.is_relative_to(repository or here) and (section := _section(folder)):
            return Workspace(folder, repository, _parse(*section))
    return Workspace(repository or here, repository, Config())
