"""What a Dask task costs beyond measuring the same commit locally.

Usage: python benchmarks/cluster.py [COMMITS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

BENCH = "from paceline import workload\n@workload\ndef op():\n    return lambda: sum(range(100))\n"


def per_commit(folder, count, *options):
    """The difference between a long range and a short one, which leaves out the start."""
    seconds = []
    for label, span in (("short", "HEAD~2..HEAD"), ("long", f"HEAD~{count + 2}..HEAD")):
        command = ["run", "--commits", span, "--machine", f"{label}{len(options)}", *options]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "paceline", *command],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        seconds.append(time.perf_counter() - start)
    return (seconds[1] - seconds[0]) / count


def main(count=20):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.py").write_text(BENCH)
        git = ["git", "-C", folder, "-c", "user.name=x", "-c", "user.email=x@x.invalid"]
        subprocess.run([*git, "init", "-q"], check=True)
        for number in range(count + 3):
            subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", str(number)], check=True)
        local = per_commit(folder, count)
        with LocalCluster(
            n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            remote = per_commit(folder, count, "--cluster", cluster.scheduler_address)
    print(f"per commit: {local:.3f} s locally, {remote:.3f} s on a cluster of one worker")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
