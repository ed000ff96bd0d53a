"""Builds a git history in which one commit slows a kernel, measures it, and renders the site.

Usage: python examples/kernel_regression/run.py [FOLDER]
"""

import shutil
import subprocess
import sys
from pathlib import Path

CULPRIT = "Copy expand's output in tiles"
FAST = "    out[:] = cache[:, None]\n"
SLOW = """\
    for head in range(heads):
        for row in range(0, length, 8):
            out[head, :, row : row + 8] = cache[head, row : row + 8]
"""
SUBJECTS = [
    "Describe the decoder",
    "Note the context length",
    "Explain grouped-query attention",
    "Note the weights' seed",
    "List the kernels",
    "Explain the norm's epsilon",
    CULPRIT,
    "Note the supported types",
    "Describe the cache layout",
    "Explain the softmax shift",
    "Say how to benchmark",
]


def build_history(folder):
    def git(*args):
        who = ["-c", "user.name=Paceline example", "-c", "user.email=example@paceline.invalid"]
        subprocess.run(["git", *who, "-c", "commit.gpgsign=false", *args], cwd=folder, check=True)

    def commit(subject):
        git("add", "--all")
        git("commit", "--quiet", "--message", subject)

    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).with_name("project"), folder, ignore=ignore, dirs_exist_ok=True)
    git("init", "--quiet", "--initial-branch=main")
    commit("Add the decoder")
    for subject in SUBJECTS:
        if subject == CULPRIT:
            kernels = folder / "kernels.py"
            kernels.write_text(kernels.read_text().replace(FAST, SLOW))
        else:
            with (folder / "NOTES.md").open("a") as notes:
                print(subject, file=notes)
        commit(subject)


def main():
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "kernel-regression-demo")
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty; delete it or name another folder")
    build_history(folder)
    paceline = [sys.executable, "-m", "paceline"]
    subprocess.run([*paceline, "run", "--commits", "..HEAD"], cwd=folder, check=True)
    subprocess.run([*paceline, "check"], cwd=folder)  # exits 1: it finds the regression
    subprocess.run([*paceline, "report"], cwd=folder.resolve(), check=True)


if __name__ == "__main__":
    main()
