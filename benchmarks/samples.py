"""Imports a folder of other tools' files and checks them against its expected.json.

Usage: python benchmarks/samples.py SAMPLES [KEEP_IN]

Each entry of expected.json has `file`, `benchmarks`, `commits`, and a `probe` with a `value`.
"""

import csv
import io
import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

PACELINE = [sys.executable, "-m", "paceline"]


def flags_for(entry):
    """What the owner of an ambiguous file would answer."""
    probe = entry["probe"]
    if "column" in probe:
        return ["--column", probe["column"]]
    return ["--unit", "ms"] if entry["format"] == "csv" and probe["unit"] else ["--better", "lower"]


def check(entry, samples, folder):
    folder.mkdir(parents=True)
    command = [*PACELINE, "import", samples / entry["file"]]
    if entry["format"] in ("hyperfine", "gab-custom"):
        command += ["--commit", "abc1234"]
    flags = []
    if subprocess.run(command, cwd=folder, capture_output=True).returncode:
        flags = flags_for(entry)
        subprocess.run(command + flags, cwd=folder, check=True, capture_output=True)
    exported = subprocess.check_output([*PACELINE, "export"], cwd=folder, text=True)
    rows = list(csv.DictReader(io.StringIO(exported)))
    values = defaultdict(list)
    for row in rows:
        values[row["machine"], row["series"]].append(float(row["value"]))
    # The probe of a history with repeated commits counts each repeat; ours are one point.
    wanted = entry["probe"].get("last_value", entry["probe"]["value"])
    seen = [value for series in values.values() for value in (median(series), *series)]
    series, commits = len({name for _, name in values}), len({row["commit"] for row in rows})
    exact = any(
        math.isclose(median(v), entry["probe"]["value"], rel_tol=1e-6) for v in values.values()
    )
    probe = "median" if exact else "last" * any(math.isclose(v, wanted, rel_tol=1e-6) for v in seen)
    good = series == entry["benchmarks"] and entry["commits"] in (None, commits) and probe
    print(
        "ok  " if good else "FAIL",
        entry["file"],
        f"{series}/{entry['benchmarks']} series,",
        end=" ",
    )
    print(f"{commits}/{entry['commits']} commits, probe: {probe or 'missed'}", *flags)
    return bool(good)


def main(samples, keep=None):
    samples = Path(samples).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        entries = json.loads((samples / "expected.json").read_text())
        outcomes = [check(e, samples, Path(keep or scratch, Path(e["file"]).name)) for e in entries]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
