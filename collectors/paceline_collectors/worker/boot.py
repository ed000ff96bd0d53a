"""A worker's entry script: loads the collectors under a name that no project uses."""

import importlib
import importlib.util
import mmap
import sys
from pathlib import Path

if __name__ == "__main__":
    _seed = int(sys.argv.pop())
    # Moves whatever is mapped later, where the system's own randomising is switched off.
    _padding = mmap.mmap(-1, mmap.PAGESIZE * (1 + _seed % 65_536), prot=0)
    _name = "_paceline_collectors"
    _spec = importlib.util.spec_from_file_location(_name, Path(__file__).parents[1] / "__init__.py")
    assert _spec and _spec.loader
    sys.modules[_name] = importlib.util.module_from_spec(_spec)
    importlib.import_module(f"{_name}.worker.server").serve()
