"""The bytes that every call keeps, on the device and in all of the step's processes."""

import gc
import math
import os

from ..system import host_memory, process_tree
from .definition import OwnMetric, Probe, Threshold, Watched

# A kilobyte a call is a gigabyte in a million calls. Less cannot be seen in a brief look.
_THRESHOLD = Threshold(0.5, floor=1000)
# Caches fill and pools grow too, but not in this many stretches of calls in a row.
_STRETCHES = 3
# A stretch takes this many seconds, within these calls. The most show a leak at the floor well.
_STRETCH_SECONDS, _LEAST_CALLS, _MOST_CALLS = 0.05, 4, 200
# Bytes. The interpreter itself touches a new page or two now and then.
_LEAST_GROWTH = 4 * 4096


class _Growth(Probe):
    def __init__(self, step: Watched) -> None:
        super().__init__(step)
        self._at_first = self._held()

    def _held(self) -> int:
        gc.collect()
        host_memory.give_back_free()
        pids = (os.getpid(), *process_tree.descendants())
        on_host = sum(process_tree.memory(pid)["Anonymous"] for pid in pids)
        return on_host + self.step.device_memory()

    def value(self) -> float | None:
        step, levels = self.step, [self._held()]
        if not levels[0] or not step.peak_memory():
            return None
        rate = (levels[0] - self._at_first) / max(1, step.made)
        if rate < _THRESHOLD.floor / 2 or levels[0] - self._at_first < _LEAST_GROWTH:
            return 0
        calls = min(max(_LEAST_CALLS, math.ceil(_STRETCH_SECONDS / step.cost)), _MOST_CALLS)
        calls = min(calls, int(step.allowance / step.cost / _STRETCHES))
        if not calls:
            return None
        for _ in range(_STRETCHES):
            step.call(calls)
            levels.append(self._held())
            if levels[-1] - levels[-2] < max(_LEAST_GROWTH, calls * _THRESHOLD.floor / 2):
                return 0
        return (levels[-1] - levels[1]) / calls / (_STRETCHES - 1)


METRICS = (OwnMetric("memory growth", "B", _THRESHOLD, _Growth, makes_calls=True),)
