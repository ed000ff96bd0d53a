"""What the harness tells a worker when it starts."""

from typing import Any, TypedDict


class Settings(TypedDict):
    repository: str
    root: str
    tree: str
    folder: str
    built: bool
    sources: list[str]
    params: dict[str, dict[str, Any]]
    quick: bool
    threads: int
    cache: str
    onnxruntime_web: str
