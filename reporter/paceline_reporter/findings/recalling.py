"""Keeps the detector's answers between commands, so that a machine with no new point costs none."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from paceline_collectors.system import forks
from paceline_collectors.system.cache import Memo, code_version

from ..arrays import Array
from ..detection import steps
from ..detection.found import Detection, Step

_Answers = dict[str, tuple[list[Step], list[list[float]]]]


class RecallingDetector:
    """`folder` is only a cache: whatever goes wrong with it costs time, and nothing else."""

    def __init__(self, folder: Path) -> None:
        code = sorted(Path(steps.__file__).parent.rglob("*.py"))
        self._memo = Memo(folder, code_version(__file__, *code))
        self._earlier, self._rehearsed, self._used = _Answers(), _Answers(), _Answers()
        with suppress(msgspec.DecodeError):
            self._earlier = msgspec.msgpack.decode(self._memo.load(), type=_Answers)

    def rehearse(self, jobs: Sequence[Callable[["RecallingDetector"], object]]) -> None:
        """Learns the answers to what the jobs will ask, in several processes at once."""

        def asked_by(job: Callable[["RecallingDetector"], object]) -> _Answers:
            self._used = {}
            job(self)
            return {key: answer for key, answer in self._used.items() if key not in self._earlier}

        for answers in forks.in_forks([partial(asked_by, job) for job in jobs]):
            self._rehearsed |= answers

    def __call__(self, *arrays: Array) -> Detection:
        """Takes what `steps.detect` does."""
        digest = hashlib.sha256(repr(arrays[0].shape).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        key = digest.hexdigest()
        if (answer := self._earlier.get(key) or self._rehearsed.get(key)) is None:
            found, *per_series = steps.detect(*arrays)
            answer = found, [each.tolist() for each in per_series]
        self._used[key] = answer
        return Detection(answer[0], *map(np.array, answer[1]))

    def save(self) -> None:
        if self._used.keys() != self._earlier.keys():
            self._memo.save(lambda file: file.write(msgspec.msgpack.encode(self._used)))
