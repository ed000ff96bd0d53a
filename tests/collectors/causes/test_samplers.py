"""Real samplers on real programs. Each change is gross, so the machine's speed does not matter."""

import shutil
import subprocess

import msgspec
import pytest

from paceline_collectors.causes.perf import PERF
from paceline_collectors.causes.sampler import RefusedError, Sampler
from paceline_collectors.causes.shares import Change
from paceline_collectors.project import Command
from profiles import explained
from users import UNPRIVILEGED

GROSS = Change(0.002, 5, 3)
BENCH = "import lib\nfrom paceline import Step, workload\n@workload\ndef step(): return {}\n"
PACKING = """
import hashlib, time, zlib
def flush(): time.sleep({} / 1e7)
def pack():
    zlib.crc32(bytes(100_000))
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", {})
"""
KERNELS = """
void __attribute__((noinline)) matmul(void) {{
    for (volatile long i = 0; i < 2000000; i++);
}}
void __attribute__((noinline)) softmax(void) {{
    for (volatile long i = 0; i < {}; i++);
}}
int main(void) {{ matmul(); softmax(); }}
"""
needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")


def packing(repo):
    repo.write({"bench.py": BENCH.format("Step(lib.pack, reset=lib.flush)")})
    for size in (1000, 20_000):
        repo.commit({"lib.py": PACKING.format(size, size)})


def test_a_native_call_is_named_with_its_line_and_a_slower_reset_is_not(repo):
    packing(repo)
    profile = explained(repo, GROSS)
    (found,), stored = profile.operators, msgspec.json.encode(profile).decode()
    assert found.name.lower().replace("pkcs5_", "") == "pack (lib.py:6) in pbkdf2_hmac"
    assert (profile.profiler, found.file, found.line, found.mark) == (
        "py-spy",
        "lib.py",
        6,
        "changed",
    )
    assert ("flush" in stored, '"/' in stored) == (False, False)


def test_where_no_sampler_may_look_the_c_call_is_named_and_so_is_the_remedy(repo, monkeypatch):
    def refuse(sampler, *_):
        raise RefusedError(sampler.to_allow)

    packing(repo)
    monkeypatch.setattr(Sampler, "attached", refuse)
    profile = explained(repo, GROSS)
    assert [op.name for op in profile.operators] == ["pack (lib.py:4) in _hashlib.pbkdf2_hmac"]
    assert (profile.profiler, "ptrace" in profile.note) == ("cProfile", True)


SERVER = """
import subprocess, sys, threading, time
def preprocess(): time.sleep({})
def heartbeat():
    while True: time.sleep(100)
def serve():
    for _ in sys.stdin: preprocess(), print(flush=True)
def start():
    threading.Thread(target=heartbeat, daemon=True).start()
    server = subprocess.Popen([sys.executable, "-c", "import lib; lib.serve()"], 0, None, -1, -1)
    return lambda: (server.stdin.write(b"\\n"), server.stdout.readline(), time.sleep(0.002))
"""


def test_a_wait_is_followed_into_the_server(repo):
    repo.write({"bench.py": BENCH.format("lib.start()")})
    for seconds in (0.001, 0.013):
        repo.commit({"lib.py": SERVER.format(seconds)})
    (found,) = explained(repo, Change(0.003, 5, 3)).operators
    assert found.name.startswith("preprocess (lib.py:3)")
    assert found.name.endswith("in another process")


@needs_perf
@pytest.mark.parametrize(
    ("step", "build"),
    [
        pytest.param("", "cc -O1 -o app k.c", id="a command with no debug information"),
        pytest.param("lib.ctypes.CDLL('./k.so').main", "cc -g -shared -o k.so k.c", id="a library"),
        pytest.param("lambda: lib.subprocess.run('./app')", "cc -g -o app k.c", id="a child"),
    ],
)
@pytest.mark.slow
def test_a_c_function_is_named_with_its_place(repo, step, build):
    repo.write({"bench.py": BENCH.format(step or None), "lib.py": "import ctypes, subprocess"})
    for size in (100_000, 10_000_000):
        repo.commit({"k.c": KERNELS.format(size)})
    settings = {} if step else {"commands": {"gen": Command("./app")}}
    profile = explained(repo, GROSS, build=build, **settings)
    found = profile.operators[0]
    assert (profile.profiler, found.name[:13], found.mark) == ("perf", "softmax (k.c:", "changed")
    assert found.line == (6 if step else 5)


def test_perf_asks_for_no_more_than_an_ordinary_user_may_have(tmp_path):
    plain = ["perf", "record", f"--output={tmp_path}/plain", "--event=cpu-clock:u", "--"]
    ours = [PERF.program, *PERF.arguments(tmp_path / "ours", [])]
    codes = [subprocess.run([*UNPRIVILEGED, *each, "true"]).returncode for each in (plain, ours)]
    assert codes[1] == codes[0]
