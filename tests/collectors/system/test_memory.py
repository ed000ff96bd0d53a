from types import SimpleNamespace

import pytest

from paceline_collectors.system import memory

USED = {"memory.stat": "file 5\nanon 1000\n"}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 8192),
        (USED | {"memory.max": "max\n"}, 8192),
        (USED | {"memory.max": "3000\n"}, 2000),
        (USED | {"memory.max": "30000\n"}, 8192),
    ],
)
def test_free_memory_is_the_least_that_machine_and_container_leave(
    folder, monkeypatch, files, free
):
    folder.write(files)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=8192))
    monkeypatch.setattr(memory, "_GROUP", folder.path)
    assert memory.free_memory() == free
