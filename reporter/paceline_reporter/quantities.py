"""How numbers read, the same in every output."""

import math
from datetime import UTC, datetime

_TIME = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_BYTES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B"))
# By unit: its multiples, largest first.
LADDERS = {"s": _TIME, "B": _BYTES, "B/s": tuple((size, f"{name}/s") for size, name in _BYTES)}
# From this ratio on, a factor is easier to read than a percentage.
_LARGE = 4
# Names that fit a line.
_LISTED = 5


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """The size and name of the unit in which `value` reads best."""
    ladder = LADDERS.get(unit) or ((1.0, unit),)
    size_of_value = abs(value) or 1
    return next((step for step in ladder if size_of_value >= step[0] * 0.9995), ladder[-1])


def number(value: float) -> str:
    if value and 1e-3 <= abs(value) < 1e15:
        decimals = max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
        return f"{value:,.{decimals}f}"
    return f"{value:.3g}"


def quantity(value: float | None, unit: str) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    size, name = scale_for(value, unit)
    return f"{number(value / size)} {name}".rstrip()


def relative(before: float | None, after: float | None) -> float | None:
    """The change as a share of `before`; None where that has no meaning."""
    if before is None or after is None or not before:
        return None
    share = (after - before) / abs(before)
    return share if math.isfinite(share) else None


def percent(share: float | None, *, signed: bool = True) -> str:
    if share is None:
        return "–"
    digits = f"{abs(share) * 100:,.{1 if abs(share) < 0.0995 else 0}f}%"
    return ("−" if share < 0 else "+") + digits if signed else digits


def _factor(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 9.95 else f"{ratio:,.0f}×" if ratio < 1e9 else f"{ratio:.0e}×"


def extent(share: float, *, signed: bool = True) -> str:
    """A percentage, or for a large rise the factor."""
    return _factor(1 + share) if 1 + share >= _LARGE else percent(share, signed=signed)


def movement(before: float, after: float, unit: str, *, worse: bool) -> str:
    """For example `10% slower`, or `125× slower`."""
    if unit == "s" or unit.endswith("/s"):
        word = "slower" if worse else "faster"
    elif unit == "launches":
        word = "more" if after > before else "fewer"
    elif unit == "B":
        word = "larger" if after > before else "smaller"
    else:
        word = "worse" if worse else "better"
    share = relative(before, after)
    if share is None:
        return word
    low, high = sorted((before, after))
    if low > 0 and _LARGE <= high / low < math.inf:
        return f"{_factor(high / low)} {word}"
    size = percent(share, signed=False)  # an exact score can move by less than that shows
    return f"{abs(share) * 100:.2g}% {word}" if size == "0.0%" else f"{size} {word}"


def movements(shares: tuple[float, float], unit: str, *, worse: bool) -> str:
    """Two of one sign, in the words of `movement`: `13% to 25% slower`."""
    near, far = (movement(1, 1 + share, unit, worse=worse) for share in sorted(shares, key=abs))
    return f"{near.rpartition(' ')[0]} to {far}"


def counted(count: int, noun: str) -> str:
    plural = noun if count == 1 or noun.endswith("series") else f"{noun}s"
    return f"{count:,} {plural}"


def listed(names: list[str]) -> str:
    rest = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + rest


def day(moment: datetime) -> str:
    """In UTC, as the charts have it."""
    return moment.astimezone(UTC).date().isoformat()
