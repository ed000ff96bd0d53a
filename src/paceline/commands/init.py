"""`paceline init`"""

import json
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from paceline import config
from paceline.messages import say
from paceline.workspace import DEFAULT_FILE, find_workspace
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.project import BUILT_INS
from paceline_collectors.results.privacy import without_logins

_TEMPLATES = Path(__file__).parents[1] / "workflows"
_CONFIG = """\
# Files with @workload functions, and built-ins: embedding, cnn, audio, llm.
workloads = ["{workload}"]

# Run per commit, in that commit's own environment.
# build = "pip install ."
"""
_NEXT = """
Then, on GitHub:
  1. Settings > Pages > Source: choose "GitHub Actions".
  2. Commit and push these files, and start "Paceline nightly" from the Actions tab."""
_UNKNOWN_SOURCE = """\
  3. Settings > Secrets and variables > Actions > Variables: set PACELINE_REQUIREMENT to what pip
     should install, such as `paceline[all] @ git+https://...`."""


def main(install: str | None) -> ExitCode:
    workspace = find_workspace()
    if workspace.repository is None:
        raise InputError("this is not a git repository; run `git init` first")
    files = {}
    if not config.read_config(workspace.root):
        own = (workspace.root / DEFAULT_FILE).exists()
        files[workspace.root / "paceline.toml"] = _CONFIG.format(
            workload=DEFAULT_FILE if own else "audio"
        )
    extras = [name for name in BUILT_INS if name in workspace.config.workloads]
    source = install or _own_source()
    for template in sorted(_TEMPLATES.glob("paceline-*.yml")):
        # Commenting needs no workload's runtime.
        requirement = _requirement(source, [] if "comment" in template.name else extras)
        steps = (_TEMPLATES / "install-steps.yml").read_text().replace("@REQUIREMENT@", requirement)
        text = template.read_text().replace("@INSTALL@\n", steps)
        if inner := workspace.root.relative_to(workspace.repository).parts:
            defaults = f"defaults:\n  run:\n    working-directory: {json.dumps('/'.join(inner))}"
            text = text.replace("\njobs:\n", f"\n{defaults}\n\njobs:\n")
        files[workspace.repository / ".github/workflows" / template.name] = text
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            say(f"Kept {path.relative_to(workspace.repository)}, which was there already")
        else:
            say(f"Wrote {path.relative_to(workspace.repository)}")
    say(_NEXT)
    if not source:
        say(_UNKNOWN_SOURCE)
    return ExitCode.FINE


def _own_source() -> str:
    """Where pip got this copy, if a runner can get it there too."""
    try:
        origin = json.loads(distribution("paceline").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return ""
    url, vcs = without_logins(origin.get("url", "")), origin.get("vcs_info")
    if not url.startswith("https://"):
        return ""
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url


def _requirement(source: str, extras: list[str]) -> str:
    """As a YAML value."""
    if not source:
        return "${{ vars.PACELINE_REQUIREMENT }}"
    brackets = f"[{','.join(extras)}]" if extras else ""
    return json.dumps(f"paceline{brackets} @ {source}" if "://" in source else source + brackets)
