"""What the command line does before any command."""

import subprocess
import sys


def after(prelude, *arguments):
    script = f"import atexit, signal, sys\n{prelude}\nfrom paceline.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_windows_is_told_in_one_line():
    done = after("del signal.SIGHUP; sys.modules['fcntl'] = None", "check")
    assert (done.returncode, done.stderr) == (2, "Error: Paceline needs Linux, macOS or WSL.\n")


def test_help_loads_no_heavy_library():
    done = after("atexit.register(lambda: print(*sys.modules, file=sys.stderr))", "--help")
    assert "bisect" in done.stdout
    assert not {"git", "numpy", "msgspec", "rich"} & set(done.stderr.split())


def test_a_missing_git_is_named(folder):
    assert "needs git" in folder.paceline("check", code=3, PATH="").stderr
