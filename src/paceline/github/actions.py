"""What GitHub Actions tells a job, through its environment."""

import json
import os
from pathlib import Path
from typing import Any

from paceline.github.api import GitHub
from paceline_collectors.errors import InputError


def event(*keys: str) -> Any:
    """A part of the event that started the job, or None."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return None
    try:
        value = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"the file in GITHUB_EVENT_PATH cannot be read: {error}") from None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def client() -> GitHub | None:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
    repository = os.environ.get("GITHUB_REPOSITORY")
    return GitHub(api, repository, token) if token and repository else None


def site_url(configured: str) -> str:
    """Ends in a slash; empty if it is not known."""
    owner, _, name = os.environ.get("GITHUB_REPOSITORY", "").partition("/")
    if (
        configured
        or event("repository", "private") is True
        or not name
        or os.environ.get("GITHUB_SERVER_URL", "https://github.com") != "https://github.com"
    ):
        return configured
    host = f"{owner.lower()}.github.io"
    return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"


def write_summary(text: str) -> bool:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    return bool(path)
