"""Times `import` and `report` beside `asv publish`, on a real asv history.

Usage: python benchmarks/real_history.py FOLDER ASV

FOLDER is an asv project with its results in FOLDER/results and its repository in FOLDER/repo.
With "-" for ASV, only Paceline runs. It replaces FOLDER/repo/results and FOLDER/repo/site.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from speed import PACELINE, timed

from paceline_collectors.system import cache


def main(folder, asv):
    repo = Path(folder, "repo")
    for name in ("results", "site"):
        shutil.rmtree(repo / name, ignore_errors=True)
    with tempfile.TemporaryDirectory() as aside:
        os.environ["PACELINE_CACHE"] = aside
        times = {"asv publish": timed(folder, asv, "publish")} if asv != "-" else {}
        times["import"] = timed(repo, PACELINE, "import", "../results")
        last = max(repo.glob("results/*/*.json"), key=lambda path: path.stat().st_size)
        timed(repo, PACELINE, "report")  # makes the Vega runtime, which is once per user
        for path in (repo / "site", cache.location() / "readings", cache.location() / "steps"):
            shutil.rmtree(path)
        held = shutil.move(last, aside)
        times["report"] = timed(repo, PACELINE, "report")
        shutil.move(held, last)
        times["report, after one more run"] = timed(repo, PACELINE, "report")
    for name, (seconds, memory) in times.items():
        print(f"{name}: {seconds:.2f} s, {memory:.0f} MiB in the largest process")
    size = sum(path.stat().st_size for path in (repo / "site").rglob("*") if path.is_file())
    print(f"the site: {size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
