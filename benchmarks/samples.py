"""Imports a folder of other tools' files and checks them against its expected.json.

Usage: python benchmarks/samples.py SAMPLES [KEEP_IN]

Each entry of expected.json has `file`, `benchmarks`, `commits`, and a `probe` with a `value`.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from paceline_collectors.results import store
from paceline_collectors.results.format import Setup, series_name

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
    values, commits = defaultdict(list), set()
    # Read run by run: the probe counts each repeat of a commit, which `export` joins.
    for run in store.load(folder / "results", {}):
        commits.add(run.commit)
        for case in [case for case in run.cases if case.status == "ok"]:
            values[run.machine, series_name(case, Setup())] += map(median, case.samples)
    series, wanted = len({name for _, name in values}), entry["probe"]["value"]
    probe = any(math.isclose(median(v), wanted, rel_tol=1e-6) for v in values.values())
    good = series == entry["benchmarks"] and entry["commits"] in (None, len(commits)) and probe
    print(
        "ok  " if good else "FAIL", entry["file"], series, "series", len(commits), "commits", *flags
    )
    return bool(good)


def main(samples, keep=None):
    samples = Path(samples).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        entries = json.loads((samples / "expected.json").read_text())
        outcomes = [check(e, samples, Path(keep or scratch, Path(e["file"]).name)) for e in entries]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
