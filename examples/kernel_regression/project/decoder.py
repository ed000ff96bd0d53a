"""A small decoder with grouped-query attention and seeded weights."""

import numpy as np
from kernels import expand, matmul, rms_norm, softmax

HEADS, KV_HEADS, WIDTH, LAYERS, CONTEXT = 8, 2, 32, 2, 64
HIDDEN = HEADS * WIDTH


class Decoder:
    def __init__(self):
        random = np.random.default_rng(0)

        def weights(*shape):
            return random.normal(0, 0.05, shape).astype(np.float32)

        self.start = weights(HIDDEN)
        self.layers = [
            {
                "query": weights(HIDDEN, HIDDEN),
                "up": weights(HIDDEN, 4 * HIDDEN),
                "down": weights(4 * HIDDEN, HIDDEN),
                "keys": weights(KV_HEADS, CONTEXT, WIDTH),
                "values": weights(KV_HEADS, CONTEXT, WIDTH),
            }
            for _ in range(LAYERS)
        ]

    def decode(self, tokens):
        x = self.start
        for _ in range(tokens):
            for layer in self.layers:
                query = matmul(rms_norm(x), layer["query"]).reshape(HEADS, 1, WIDTH)
                keys = expand(layer["keys"], HEADS // KV_HEADS)
                values = expand(layer["values"], HEADS // KV_HEADS)
                attention = softmax(matmul(query, keys.transpose(0, 2, 1)))
                x = x + matmul(attention, values).reshape(HIDDEN)
                x = x + matmul(np.maximum(matmul(rms_norm(x), layer["up"]), 0), layer["down"])
        return x
