"""Times a step that is set up, and keeps what the metrics' probes read."""

import time
from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import repeat
from statistics import median
from typing import Any, TypeVar

from ..backends import Backend
from ..metrics import OWN
from ..metrics.definition import Probe, Source
from . import contention, sampling
from .conduct import Observer, asleep
from .neighbours import Neighbours
from .protocol import Looped, Tail, Timing
from .sampling import Effort, Lap
from .stopwatch import Stopwatch

# Seconds. From here on, calls can be timed one by one without changing what they take.
_TIMED_SINGLY = 5e-5
# Early samples that are this far from the last ones are of another level, and are left out. The
# first share is for the median of a step that waits. One that only computes moves by more than
# that with the machine's speed, and the mean and the p99 have coarser thresholds.
_OTHER_LEVEL, _FAR_OFF = 0.06, 0.15
# A call that takes this many times the median is a stall.
_STALL = 1.5
# Seconds. A shorter one is the machine's own.
_LEAST_STALL = 1e-4
# Seconds of calls in a row, after which the card is checked for other processes.
_BETWEEN_LOOKS = 0.01
# A first call this many times as long as the others, and this many seconds longer, did other work.
_FAR_SLOWER, _NOTICEABLE = 20, 0.02
_SHARED_INTEGERS = range(-5, 257)

Value = TypeVar("Value")


class Timekeeper:
    def __init__(
        self, stopwatch: Stopwatch, backend: Backend, set_up: float, first_call: float, peak: int
    ) -> None:
        """`peak` is the memory of the first call."""
        self.stopwatch, self._backend, self._peak = stopwatch, backend, peak
        self.set_up, self.first_call = set_up, first_call
        self.cost, self.allowance, self.made, self.probed = max(first_call, 1e-9), 0.0, 0, 0
        # By the raw clock, and less this thread's wait for a CPU.
        self._raw, self._sharpened = array("d"), array("d")
        self.calls: Sequence[float] = self._raw
        self._probes = {name: each.probe(self) for name, each in OWN.items() if each.probe}
        self._running: list[Probe] = []
        self._has_children, self._asleep_in_resets = False, 0.0
        stopwatch.around_reset = self._paused
        self.neighbours = Neighbours(self._paused)

    @property
    def first_items(self) -> Sequence[float]:
        return self.stopwatch.first_items.all()

    @property
    def gaps(self) -> Sequence[float]:
        return self.stopwatch.gaps.all()

    @property
    def is_in_host_memory(self) -> bool:
        return self._backend.is_in_host_memory

    def peak_memory(self) -> int:
        return max(self._peak, self._backend.peak_memory())

    def device_memory(self) -> int:
        return self._backend.device_memory()

    def call(self, times: int) -> None:
        self._time(times)

    def output(self) -> Any:
        self.made += 1
        return self.stopwatch.output()[0]

    def seems_cached(self) -> bool:
        """A slow first call alone is no sign: compilers and lazy loading have one too."""
        if self.first_call < max(_FAR_SLOWER * self.cost, self.cost + _NOTICEABLE):
            return False
        output = self.output()
        # Python has only one of each of these.
        is_unique = output is None or (isinstance(output, int) and output in _SHARED_INTEGERS)
        return not is_unique and self.output() is output

    def _run_probes(self, probes: list[Probe]) -> None:
        for probe in self._running:
            probe.pause()
        self._running = probes
        for probe in probes:
            probe.resume()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        running = self._running
        self._run_probes([])
        before = asleep()
        yield
        self._asleep_in_resets += asleep() - before
        self._run_probes(running)

    def _time(self, calls: int) -> Lap:
        self.made += calls
        self.probed += calls if self._running else 0
        return self.stopwatch.time(calls)

    def _time_singly(self, calls: int) -> Lap:
        laps: list[Lap] = []

        def once() -> float:
            laps.append(self._time(1))
            return laps[-1].seconds

        for _ in repeat(None, calls):
            raw, sharpened = contention.less_queueing(once, time.perf_counter)
            self._raw.append(raw)
            self._sharpened.append(raw if self._has_children else sharpened)
        return Lap(*map(sum, zip(*laps, strict=True)))

    def _apart(self, measure: Callable[[], Value]) -> Value:
        """Calls that met another process on the GPU are forgotten, and made again."""
        count = len(self._raw)

        def undo() -> None:
            del self._raw[count:], self._sharpened[count:]

        return self.neighbours.apart(measure, undo)

    def _sample(self, calls: int) -> Lap:
        return self._time(calls) if self.cost < _TIMED_SINGLY else self._time_singly(calls)

    def loop(self, effort: Effort) -> Looped:
        """Warm up, and then call the step over and over."""
        observer, self._asleep_in_resets = Observer(), 0.0
        is_hurried = 0 < effort.slow_call < self.first_call
        if not is_hurried:
            self.cost = sampling.warm_up(lambda n: self._apart(partial(self._time, n)), effort)
        self.allowance = effort.allowance
        self.stopwatch.find_devices()
        self.stopwatch.first_items.clear()
        self.stopwatch.gaps.clear()
        early = observer.conduct()
        self._has_children = early.has_children
        calls = sampling.calls_per_sample(
            effort.sample_seconds, self.cost, may_queue=early.may_queue
        )
        scanned = sampling.calls_to_scan(self.cost, effort.allowance, effort.stall_calls)
        scanned = scanned if effort.stall_calls and not is_hurried else 0
        self._run_probes(list(self._probes.values()))
        timings, spent = self._samples(effort, calls, scanned, may_queue=early.may_queue)
        seconds = [timing.sharpened for timing in timings]
        far_off = calls * sampling.unsettled(seconds, _FAR_OFF)
        del self._raw[:far_off], self._sharpened[:far_off]
        tail = self.scan(scanned, confirms=effort.confirms)
        conduct = observer.conduct(self._asleep_in_resets)
        if effort.samples:
            with self._paused():
                self.neighbours.look_at_the_clock()
        start = sampling.unsettled(seconds, _OTHER_LEVEL if conduct.waits else _FAR_OFF)
        return Looped(timings[start:], calls, self.cost, sum(spent[:start]), conduct, tail)

    def _samples(
        self, effort: Effort, calls: int, scanned: int, *, may_queue: bool
    ) -> tuple[list[Timing], list[float]]:
        """And the seconds that each took with its resets."""
        is_slow = self.cost > sampling.SLOW_STEP
        count = min(effort.samples, sampling.SLOW_SAMPLES) if is_slow else effort.samples
        # Both sides make these, so each gets half the time.
        for_queues = min(effort.queue_calls, int(effort.allowance / 2 / self.cost))
        in_a_row = max(scanned, for_queues if may_queue else 0)
        timings, spent, total = list[Timing](), list[float](), 0.0

        def sample() -> float:
            lap = self._sample(calls)
            spent[len(timings) :] = [lap.spent]
            return lap.seconds

        def is_short() -> bool:
            has_too_few = len(timings) * calls < in_a_row and total < effort.allowance
            # A step that takes no time at all could never fill its seconds.
            return (total < effort.seconds or has_too_few) and (not spent or total > 0)

        while len(timings) < count or is_short():
            raw, sharpened = self._apart(
                partial(contention.less_queueing, sample, time.perf_counter)
            )
            timings.append(Timing(raw, raw if self._has_children else sharpened).per_call(calls))
            total += spent[-1]
        return timings, spent

    def _take_over(self) -> None:
        """The other side has had the caches and the GPU, which shows in a quick step."""
        if self.cost < _TIMED_SINGLY:
            self._time(1)

    def turn(self, calls: int, *, sharpen: bool) -> Timing:
        return self._apart(partial(self._turn, calls, sharpen=sharpen))

    def _turn(self, calls: int, *, sharpen: bool) -> Timing:
        self._has_children |= not sharpen
        self._take_over()
        if not sharpen:
            return Timing(seconds := self._sample(calls).seconds, seconds).per_call(calls)
        timing = contention.watched(lambda: self._sample(calls).seconds, time.perf_counter)
        return timing.per_call(calls)

    def _stalls(self) -> int:
        """Those that come near the worst: a mere hiccup does not count beside a long stall."""
        usual, worst = median(self._sharpened or [0]), max(self._sharpened, default=0)
        limit = max(_STALL * usual, usual + _LEAST_STALL, worst / 2)
        return sum(seconds > limit for seconds in self._sharpened)

    def scan(self, calls: int, *, confirms: bool) -> Tail:
        """Go on until that many have been timed one by one."""
        # A hiccup does not come again, and among twice the calls it is no longer the p99.
        most = 2 * sampling.STALL_CALLS
        confirms = confirms and most * self.cost < self.allowance
        # Timing them costs more than quick calls do.
        with self._paused() if self.cost < _TIMED_SINGLY else nullcontext():
            at_once = sampling.calls_to_fill(_BETWEEN_LOOKS, self.cost)
            if calls > len(self._raw):
                self._take_over()
            while calls > len(self._raw):
                self._apart(partial(self._time_singly, min(at_once, calls - len(self._raw))))
            while confirms and len(self._raw) < most and self._stalls() == 1:
                self._apart(partial(self._time_singly, 1))
        self.calls = self._sharpened
        metrics = self._values(name for name in self._probes if OWN[name].source is Source.SCAN)
        self.calls = self._raw
        return Tail(len(self._raw), median(self._sharpened or [0]), self._stalls(), metrics)

    def _values(self, names: Iterable[str]) -> dict[str, float]:
        found = ((name, self._probes[name].value()) for name in names)
        return {name: value for name, value in found if value is not None}

    def metrics(self, without: Container[str] = ()) -> dict[str, float]:
        """By the raw clock. Nothing is timed after this."""
        self._run_probes([])
        return self._values(name for name in self._probes if name not in without)
