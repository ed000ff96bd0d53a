"""py-spy: Python and native frames of every Python thread, whether it runs or not."""

import json
import sys
from itertools import compress
from pathlib import Path

from ..worker import stopwatch
from .frames import OTHER_PROCESS, OTHER_THREAD, Frame, Samples, Stack, is_waiting
from .sampler import Sampler, Spans

# Samples a second. Each stops the processes, and at more they hardly run in between on a slow
# machine. Every function that waits for the clock then gets the same share.
_RATE = 250
_OURS = tuple(f"{Path(__file__).parents[1] / name}/" for name in ("worker", "suites"))
# A thread with this share of the samples has been there all along, but was found late.
_THROUGHOUT = 0.5


def _arguments(file: Path, processes: list[int]) -> list[str]:
    return [
        *("record", "--format=speedscope", f"--output={file}", f"--rate={_RATE}"),
        *("--idle", "--subprocesses", "--full-filenames"),
        *["--native"] * (sys.platform == "linux"),
        f"--pid={processes[0]}" if processes else "--",
    ]


def within_the_step(stack: Stack) -> Stack:
    ours = [n for n, frame in enumerate(stack) if frame.file.startswith(_OURS)]
    return stack[ours[-1] + 1 :] if ours else stack


def _is_timed(stack: Stack) -> bool:
    """Within the stopwatch's loop, and not in a reset."""
    names = {frame.name.rpartition(".")[2] for frame in stack if frame.file == stopwatch.__file__}
    return "time" in names and "_prepare" not in names


def _read(text: str, spans: Spans) -> Samples:
    found = json.loads(text)
    frames = [Frame(f["name"], f["file"] or "", f["line"] or 0) for f in found["shared"]["frames"]]
    # Frames with no file are py-spy's own, and hold command lines.
    threads = [
        (
            each["name"].partition("Thread")[0],
            [tuple(frames[n] for n in s if frames[n].file) for s in each["samples"]],
        )
        for each in found["profiles"]
    ]
    if not spans:
        return Samples([s for _, stacks in threads for s in stacks if not is_waiting(s)])

    # A child that the step has forked has the stopwatch's frames too, but never leaves them.
    candidates = [t for t in threads if len({*map(_is_timed, t[1])}) > 1] or threads
    process, own = max(candidates, key=lambda each: sum(map(_is_timed, each[1])), default=("", []))
    is_timed, others = list(map(_is_timed, own)), []
    for name, stacks in [each for each in threads if each[1] is not own]:
        weight = sum(is_timed) / max(1, len(own))
        if len(stacks) > _THROUGHOUT * len(own):  # all threads are sampled at once, and end at once
            stacks = [*compress(stacks[::-1], is_timed[::-1])][::-1]
            weight = sum(is_timed) / max(1, len(stacks))
        mark = OTHER_THREAD if name == process else OTHER_PROCESS
        others.append(([(mark, *within_the_step(stack)) for stack in stacks], weight))
    return Samples(list(map(within_the_step, compress(own, is_timed))), others)


PY_SPY = Sampler(
    "py-spy",
    _arguments,
    "Sampling process",
    (),
    _read,
    to_install="to see native code, other threads and other processes: "
    'pip install "paceline[profile]"',
    to_allow="to see native code, other threads and other processes, allow py-spy to use ptrace: "
    "as root, with a container's SYS_PTRACE, or with kernel.yama.ptrace_scope at 0",
)
