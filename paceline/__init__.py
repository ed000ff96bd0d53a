"""Paceline finds the commit that made an ML workload slower."""

from pathlib import Path

__version__ = "0.1.0"

# In a source checkout the subpackages lie beside this folder, not in it.
if not (Path(__file__).parent / "collectors").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from paceline.collectors.api import Step, agree, workload

__all__ = ["Step", "agree", "workload"]
