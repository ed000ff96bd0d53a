import math

import pytest

from paceline_collectors.system import memory

MACHINE = {"meminfo": "MemTotal: 9 kB\nMemAvailable:   8 kB\n"}
USED = {"memory.stat": "file 5\nanon 1000\n"}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, math.inf),
        (MACHINE, 8192),
        (MACHINE | USED | {"memory.max": "max\n"}, 8192),
        (MACHINE | USED | {"memory.max": "3000\n"}, 2000),
        (MACHINE | USED | {"memory.max": "30000\n"}, 8192),
    ],
)
def test_free_memory_is_the_least_that_machine_and_container_leave(
    folder, monkeypatch, files, free
):
    folder.write(files)
    monkeypatch.setattr(memory, "_MEMINFO", folder.path / "meminfo")
    monkeypatch.setattr(memory, "_GROUP", folder.path)
    assert memory.free_memory() == free
