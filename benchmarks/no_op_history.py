"""Measures the built-ins in quick form over empty commits, and lists what `check` confirms.

Usage: python benchmarks/no_op_history.py FOLDER [COMMITS [DEVICE [WORKLOAD...]]]
"""

import json
import subprocess
import sys
import time
from pathlib import Path


def main(folder, count=60, device="cpu", *workloads):
    names = workloads or ("embedding", "cnn", "audio", "llm")
    config = f"workloads = {json.dumps(names)}\nthreads = 2\n"
    config += 'params.embedding.model = "seeded"' if "embedding" in names else ""
    Path(folder).mkdir()
    Path(folder, "paceline.toml").write_text(config)
    git = ["git", "-C", folder, "-c", "user.name=x", "-c", "user.email=x@x.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    for number in range(int(count)):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", str(number)], check=True)
    paceline, start = [sys.executable, "-m", "paceline"], time.perf_counter()
    command = [*paceline, "run", "--quick", "--device", device, "--commits", "..HEAD"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    print(f"{(time.perf_counter() - start) / int(count):.1f} s a commit")
    found = subprocess.run([*paceline, "check", "--json"], cwd=folder, capture_output=True).stdout
    confirmed = [change for change in json.loads(found)["changes"] if change["confirmed"]]
    print(len(confirmed), "confirmed changes")
    for change in confirmed:
        print(f"  {change['series']}: {change['change']:+.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
