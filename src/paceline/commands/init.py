"""`paceline init`"""

import json
import re
import shlex
from pathlib import Path

import tomli_w

from paceline import config
from paceline.github import source
from paceline.messages import say
from paceline.workspace import Workspace, find_workspace
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.project import BUILT_INS
from paceline_collectors.suites.kinds import Kind, kind_of

_TEMPLATES = Path(__file__).parents[1] / "workflows"
_CONFIG = """\
# Files with @workload functions, suites, models, and built-ins: embedding, cnn, audio, llm.
workloads = {workloads}

# Run per commit, in that commit's own environment.
{build}
"""
_EXTRAS = {Kind.MODEL: "onnx", Kind.PYTEST: "pytest"}
_TORCH = """\
          if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then # no GPU, so no CUDA wheels
            pip config set global.extra-index-url https://download.pytorch.org/whl/cpu
          fi
"""
_NEXT = """
Then:
  1. Commit and push these files, and start "Paceline nightly" from the Actions tab.
  2. If the repository has no Pages site yet: Settings > Pages > Deploy from a branch > gh-pages.
     Otherwise change nothing: yours stays, and each night's run has Paceline's as an artifact."""


def main(install: str | None) -> ExitCode:
    workspace = find_workspace()
    if (repository := workspace.repository) is None:
        raise InputError("this is not a git repository; run `git init` first")
    files, workloads = {}, workspace.sources() or ["audio"]
    build = workspace.config.build or _install_command(workspace, workloads)
    if not config.read_config(workspace.root):
        line = f"build = {json.dumps(build)}" if build else '# build = "pip install ."'
        text = _CONFIG.format(workloads=json.dumps(workloads), build=line)
        if workspace.config.variables:
            text += "\n" + tomli_w.dumps({"variables": workspace.config.variables})
        files[workspace.root / "paceline.toml"] = text.encode()
    for_jobs = "" if files or workspace.config.build else build
    if not (install := install or source.origin()):
        files[repository / source.WHEEL], install = source.wheel(), source.WHEEL
    extras = [name for name in BUILT_INS if name in workspace.config.workloads]
    found = {kind_of(workspace.root / name) for name in workloads if name not in BUILT_INS}
    extras += [extra for kind, extra in _EXTRAS.items() if kind in found]
    for template in sorted(_TEMPLATES.glob("paceline-*.yml")):
        text = _workflow(template, workspace, install, extras, for_jobs)
        files[repository / ".github/workflows" / template.name] = text.encode()
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError:
            say(f"Kept {path.relative_to(repository)}, which was there already")
        else:
            say(f"Wrote {path.relative_to(repository)}")
    say(_NEXT)
    return ExitCode.FINE


def _install_command(workspace: Workspace, workloads: list[str]) -> str:
    """For the project and its dependencies, as each commit declares them."""
    root, wanted = workspace.root, []
    if (root / "requirements.txt").exists():
        wanted += ["-r", "requirements.txt"]
    declared = (root / "pyproject.toml").read_bytes() if (root / "pyproject.toml").exists() else b""
    if (root / "setup.py").exists() or re.search(rb"(?m)^\[(project|build-system)\]", declared):
        wanted.append(".")
    is_measured = workspace.config.commands or set(workloads) - set(BUILT_INS)
    return " ".join(["pip install", *wanted]) if wanted and is_measured else ""


def _workflow(
    template: Path, workspace: Workspace, install: str, extras: list[str], build: str
) -> str:
    assert workspace.repository
    measures, inner = (
        "comment" not in template.name,
        workspace.root.relative_to(workspace.repository),
    )
    brackets = f"[{','.join(extras)}]" if extras and measures else ""
    if install == source.WHEEL:
        install = "../" * len(inner.parts) + install
    requirement = f"paceline{brackets} @ {install}" if "://" in install else install + brackets
    text = template.read_text().replace(
        "@INSTALL@\n", (_TEMPLATES / "install-steps.yml").read_text()
    )
    for name, value in {
        "TORCH": _TORCH if measures else "",
        "REQUIREMENT": shlex.quote(requirement),
        "BUILD": f"          PACELINE_BUILD: {build}\n" if build else "",
    }.items():
        text = text.replace(f"@{name}@", value)
    if inner.parts:
        defaults = f"defaults:\n  run:\n    working-directory: {json.dumps(inner.as_posix())}"
        text = text.replace("\njobs:\n", f"\n{defaults}\n\njobs:\n")
    return text
