"""Finds the steps in one series."""

import numpy as np

from .grouped import Array

_SIGNIFICANT = 5.0


def find(costs: Array, smallest: float) -> list[int]:
    """The indices at which a new level starts, by binary segmentation."""
    if len(costs) < 3:
        return []
    noise = max(1.05 * float(np.median(np.abs(np.diff(costs)))), smallest / 10)
    found, spans = [], [(0, len(costs))]
    while spans:
        start, end = spans.pop()
        part, left = costs[start:end], np.arange(1, end - start)
        if len(part) < 2:
            continue
        score = np.abs(np.cumsum(part - part.mean())[:-1]) / np.sqrt(left * left[::-1] / len(part))
        at = int(score.argmax()) + 1
        size = abs(np.median(part[at:]) - np.median(part[:at]))
        if score.max() > _SIGNIFICANT * noise and size >= smallest:
            found.append(start + at)
            spans += [(start, start + at), (start + at, end)]
    return sorted(found)
