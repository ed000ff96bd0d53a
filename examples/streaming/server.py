"""A stand-in for a model server: it reads a prompt, then streams it back word by word."""

import asyncio

PREFILL, TOKEN = 0.004, 0.002
LONGEST_WORD = 8


class Model:
    def __init__(self):
        self.prefixes = set()

    async def stream(self, prompt):
        if prompt not in self.prefixes:
            await asyncio.sleep(PREFILL)
            self.prefixes.add(prompt)
        for word in prompt.split():
            await asyncio.sleep(TOKEN)
            yield word[:LONGEST_WORD]
