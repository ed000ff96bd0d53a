"""The mel spectrogram's mathematics: 16 kHz, 128 mels, 400-sample frames every 160."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..api import Agreement

RATE, MELS, FRAME, HOP = 16_000, 128, 400, 160
# Keeps the logarithm finite.
FLOOR = 1e-10
# As in the original: bins below this are left out of the relative difference.
_SILENT = 1e-8
# The bound is 1e-3 for a sine of amplitude 0.5 that starts at zero, whose peak this is. Rounding
# grows with the peak, so louder signals get a bound in proportion.
_BOUND, _SINE_PEAK = 1e-3, 2414.0

Array = NDArray[Any]


def window() -> Array:
    """The periodic Hann window."""
    return np.hanning(FRAME + 1)[:-1]


def filter_bank() -> Array:
    """Triangles of height 1 on the HTK mel scale, as frequency bins by mels."""
    highest = 2595 * np.log10(1 + RATE / 2 / 700)
    edges = 700 * (10 ** (np.linspace(0, highest, MELS + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return np.asarray(np.minimum(rising, falling).clip(min=0))


def power(signal: Array, taper: Array, bank: Array) -> Array:
    """Frames by mels, on the linear scale, in the precision of the arguments."""
    padded = np.pad(signal, FRAME // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP]
    spectrum = np.fft.rfft(frames * taper)
    return np.asarray((spectrum.real**2 + spectrum.imag**2) @ bank)


def agreement(got: Array, wanted: Array) -> Agreement:
    """Judged on the linear scale: the logarithm would magnify the noise floor."""
    if got.shape != wanted.shape:
        raise AssertionError(f"the output has shape {got.shape}, the reference {wanted.shape}")
    difference = np.abs(got.astype(float) - wanted)
    relative = np.where(wanted > _SILENT, difference / np.maximum(wanted, _SILENT), 0)
    frame, mel = np.unravel_index(relative.argmax(), relative.shape)
    details = {
        "largest relative difference": float(relative[frame, mel]),
        "frame": int(frame),
        "mel bin": int(mel),
        "value": float(got[frame, mel]),
        "reference": float(wanted[frame, mel]),
        "peak": float(wanted.max()),
    }
    tolerance = float(f"{_BOUND * max(1, wanted.max() / _SINE_PEAK):.2g}")
    return Agreement(float(difference.max()), tolerance, details)
