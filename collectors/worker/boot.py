"""A worker's entry script: loads the collectors under a name that no project uses."""

import importlib
import importlib.util
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    _name = "_paceline_collectors"
    _spec = importlib.util.spec_from_file_location(_name, Path(__file__).parents[1] / "__init__.py")
    assert _spec and _spec.loader
    sys.modules[_name] = importlib.util.module_from_spec(_spec)
    importlib.import_module(f"{_name}.worker.server").serve(json.loads(sys.argv.pop()))
