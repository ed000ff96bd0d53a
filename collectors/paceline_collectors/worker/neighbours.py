"""Keeps other processes' use of a CUDA card out of a step's times.

Processes take turns on a card, so an empty kernel waits for as long as another's turn lasts. That
shows a neighbour even from inside a container, where the list of processes may hide it.
"""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from ..cuda import driver, nvml
from ..system import process_tree
from .protocol import CardState

Value = TypeVar("Value")

# Seconds. On an H100 the kernel is back in about 0.01 ms, and in about 2 ms beside a busy process.
_SLOW_PING = 2.5e-4
# The first may have to wake the card, or take it over from the other side.
_PINGS = 2
# Seconds: of a pause, and of all that one case loses to waiting and repeating in a process.
_PAUSE, _PATIENCE = 0.02, 4.0


class Neighbours:
    def __init__(self, off_the_record: Callable[[], AbstractContextManager[object]]) -> None:
        self._cards, self._off_the_record = driver.in_use(), off_the_record
        self._lost = self._kept = 0.0
        self._clocks, self._throttles = list[int](), list[str]()

    @property
    def have_stayed(self) -> bool:
        """Whether they have outlasted the patience, and are in the times since."""
        return self._lost > _PATIENCE

    def _others(self) -> int:
        tree = {os.getpid(), *process_tree.descendants()}
        pids = [pid for card in self._cards[:1] for pid, _ in nvml.processes(card.bus_id)]
        own = tree.intersection(pids) or tree
        return max(0, len(pids) - len(own))

    def _are_there(self) -> bool:
        if self.have_stayed:
            return False
        is_busy = any(all(c.ping() > _SLOW_PING for _ in range(_PINGS)) for c in self._cards)
        # What the step's own children do on the card is part of the step.
        return is_busy and (not process_tree.descendants() or self._others() > 0)

    def _wait(self) -> None:
        with self._off_the_record():
            while self._are_there():
                time.sleep(_PAUSE)
                self._lost += _PAUSE

    def apart(self, measure: Callable[[], Value], undo: Callable[[], object] = object) -> Value:
        """Measures until the card was free both before and after."""
        if not self._cards:
            return measure()
        while True:
            if self._are_there():
                self._wait()
            began, value = time.monotonic(), measure()
            took = time.monotonic() - began
            if not self._are_there():
                self._kept += took
                return value
            self._lost += took
            undo()

    def look_at_the_clock(self) -> None:
        """Just after some calls."""
        for card in self._cards:
            self._clocks.append(nvml.clock(card.bus_id))
            self._throttles += nvml.throttles(card.bus_id)

    def state(self) -> CardState | None:
        if not self._cards:
            return None
        clock, throttle = min(self._clocks, default=0), "".join(self._throttles[:1])
        contested = self._lost and self._lost / (self._lost + self._kept)
        return CardState(self.have_stayed, contested, self._others(), clock, throttle)
