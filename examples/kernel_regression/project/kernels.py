"""The decoder's kernels."""

import numpy as np


def expand(cache, repeats):
    """Repeat each KV head for the query heads that share it."""
    heads, length, width = cache.shape
    out = np.empty((heads, repeats, length, width), cache.dtype)
    out[:] = cache[:, None]
    return out.reshape(heads * repeats, length, width)


def matmul(a, b):
    return a @ b


def softmax(x):
    raised = np.exp(x - x.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def rms_norm(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
