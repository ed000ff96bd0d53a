"""Each commit is measured with its own binary."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from repos import FAKE_BENCH, Repo

BACKEND = """
import zipfile

def build_wheel(folder, *args, **kwargs):
    name = "cost-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("lib/cost.py", "cost.py")
        wheel.writestr("cost-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: cost\\n"
                       "Version: 1")
        wheel.writestr("cost-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("cost-1.dist-info/RECORD", "")
    return name
"""
KERNEL = {
    "bench.py": FAKE_BENCH,
    "kernel.c": '#include "cost.h"\nint cost(void) { return FLAG * HEADER; }',
    "cost.h": "#define HEADER 1",
    "cost.py": """
        import ctypes, pathlib
        SECONDS = ctypes.CDLL(pathlib.Path(__file__).with_name("libk.so")).cost()
        """,
    ".gitignore": "*.so\n*.o",
    "paceline.toml": "build = 'make'",
}


def makefile(flag):
    return f"libk.so: k.o\n\tcc -shared -o $@ $<\nk.o: kernel.c\n\tcc -DFLAG={flag} -c -o $@ $<\n"


@pytest.mark.slow
def test_pip_installs_into_the_commits_own_environment(repo):
    repo.write(
        {
            "bench.py": "import numpy\n" + FAKE_BENCH,
            "backend.py": BACKEND,
            "pyproject.toml": """
                [build-system]
                requires = []
                build-backend = "backend"
                backend-path = ["."]
                [tool.paceline]
                build = "pip install --no-index ."
                """,
        }
    )
    for seconds in (1, 2):
        repo.commit({"lib/cost.py": f"SECONDS = {seconds}"})
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 5]
    assert not list(Path(sys.prefix).glob("lib/*/site-packages/cost*"))


@pytest.mark.parametrize("initialised", [True, False])
@pytest.mark.slow
def test_a_c_kernel_in_a_submodule_is_built_per_commit_and_incrementally(
    repo, tmp_path, initialised
):
    kernel, log = Repo(tmp_path / "kernel").init(), tmp_path / "compiled"
    bodies = ("return 1;", "return 2;", "does not compile", "return 4;")
    pins = [kernel.commit({"kernel.c": f"int cost(void) {{ {body} }}"}) for body in bodies]
    makefile = f"""\
        lib.so: kernel/kernel.o other.o
        \tcc -shared -o $@ $^
        %.o: %.c
        \techo $< >> {log} && cc -fPIC -c -o $@ $<
        """
    repo.git("submodule", "add", "../kernel", "kernel")
    repo.write(
        {
            "Makefile": textwrap.dedent(makefile),
            "other.c": "int other;",
            "cost.py": "import ctypes\nSECONDS = ctypes.CDLL('./lib.so').cost()",
            "bench.py": FAKE_BENCH,
            "paceline.toml": "build = 'make'\nincremental = true",
        }
    )
    commits = []
    for pin in pins:
        repo.git("-C", "kernel", "checkout", "-q", pin)
        commits.append(repo.commit())
    if not initialised:
        repo.git("submodule", "deinit", "-f", "kernel")

    repo.paceline("run", "--commits", "..HEAD", "--quick", code=3)
    assert repo.values() == [10, 5, 2.5]
    (broken,) = [run for run in repo.runs() if run.cases[0].status == "failed"]
    assert broken.commit == commits[2]
    assert "build failed" in broken.cases[0].reason
    assert log.read_text().count("other.c") == 1
    assert not (repo.path / "lib.so").exists()

    builds = log.read_text()
    repo.paceline("run", "--commits", commits[0], "--quick", "--machine", "again")
    assert log.read_text() == builds
    assert 10 in [float(row["value"]) for row in repo.export() if row["machine"] == "again"]


def test_a_commit_that_changes_only_a_flag_or_a_header_gets_its_own_binary(repo):
    repo.commit(KERNEL | {"Makefile": makefile(1)})
    repo.commit({"Makefile": makefile(2)})
    repo.commit({"cost.h": "#define HEADER 2"})
    repo.write({"libk.so": "the developer's own build", "k.o": "and its object"})
    repo.paceline("run", "--commits", "..HEAD", "--quick")
    assert repo.values() == [10, 5, 2.5]


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_a_clean_build_goes_through_ccache(repo, tmp_path):
    repo.commit(KERNEL | {"Makefile": makefile(1)})
    repo.commit()
    log = tmp_path / "ccache.log"
    cache = {"CCACHE_DIR": str(tmp_path / "ccache"), "CCACHE_STATSLOG": str(log)}
    repo.paceline("run", "--commits", "..HEAD", "--quick", **cache)
    assert "cache_hit" in log.read_text()


def test_a_kept_build_is_used_until_a_variable_or_a_package_changes(repo, tmp_path):
    log, site = tmp_path / "builds", Repo(tmp_path / "site")
    build = f"echo >> {log}; echo SECONDS = $COST > cost.py"
    repo.commit({"bench.py": FAKE_BENCH, "paceline.toml": f"build = '{build}'"})

    def builds(**env):
        repo.paceline("run", "--quick", PYTHONPATH=str(site.path), **env)
        return log.read_text().count("\n")

    assert [builds(COST="1"), builds(COST="1", SHLVL="9"), builds(COST="2")] == [1, 1, 2]
    site.write({"tool-2.dist-info/METADATA": "Name: tool"})
    assert builds(COST="2") == 3


def test_a_kept_side_is_built_again_if_the_other_installed_newer_packages(repo, tmp_path):
    (index := tmp_path / "index").write_text("1")
    install = f"""
        import pathlib, sysconfig
        version, site = pathlib.Path({str(index)!r}).read_text(), sysconfig.get_path("purelib")
        pathlib.Path(site, f"cost-{{version}}.dist-info").mkdir()
        pathlib.Path(site, "cost.py").write_text(f"SECONDS = {{version}}")
        """
    repo.commit(
        {
            "bench.py": FAKE_BENCH,
            "install.py": install,
            "paceline.toml": "build = 'python install.py'",
        }
    )
    repo.paceline("run", "--quick")
    index.write_text("2")
    repo.commit()
    assert repo.compared("HEAD~")[0]["before"] == 5


def test_what_a_workload_writes_is_gone_the_next_time(repo):
    cost = """
        import os
        SECONDS = 1
        assert not os.path.exists(os.environ["OLD"])
        open(os.environ["NEW"], "w")
        """
    repo.commit({"bench.py": FAKE_BENCH, "cost.py": cost})
    for old, new in ("ab", "bc"):
        repo.paceline("run", "--quick", OLD=old, NEW=new)
    assert repo.values() == [10]


EXTENSION = """
    try:
        from ._fast import SECONDS
    except Exception:
        SECONDS = 5
    """
LIBRARY = """
    import ctypes, os
    path = os.path.join(os.path.dirname(__file__), "libk.so")
    """


@pytest.mark.parametrize(
    ("files", "ignored"),
    [
        ({"cost/__init__.py": EXTENSION}, "cost/_fast.abi3.so"),
        ({"cost/__init__.py": EXTENSION, "csrc/a.c": "PyInit__fast(void)"}, None),
        ({"cost/__init__.py": EXTENSION, "setup.py": "CUDAExtension(name='cost._fast')"}, None),
        ({"cost.py": "SECONDS = 5"}, "cost.cpython-311-x86_64-linux-gnu.so"),
        ({"cost.py": LIBRARY + "try: ctypes.CDLL(path)\n    except OSError: SECONDS = 5"}, None),
        ({"cost.py": LIBRARY + "SECONDS = 1 if os.path.exists(path) else 5"}, "libk.so"),
    ],
    ids=["built", "never built", "declared", "beside its source", "ctypes", "looked for"],
)
def test_a_fallback_is_never_timed_in_place_of_compiled_code(repo, files, ignored):
    repo.commit(files | {"bench.py": FAKE_BENCH, ".gitignore": "*.so"})
    repo.write({ignored: "compiled"} if ignored else {})
    assert "set `build`" in repo.paceline("run", "--quick", code=3).stdout
    assert repo.export() == []


def test_a_command_is_told_so_too(repo):
    files = {"cost/__init__.py": EXTENSION, "cost/_fast.pyx": ""}
    repo.commit(files | {"paceline.toml": "commands.c = 'python -c \"import cost\"'"})
    assert "set `build`" in repo.paceline("run", "--quick", code=3).stdout


@pytest.mark.parametrize(
    "build",
    [
        "pip install --no-index .",
        "python -m venv --without-pip own && own/bin/python backend.py && pip install --no-index .",
    ],
)
def test_an_isolated_build_does_not_see_the_users_packages(repo, build):
    check = "import importlib.util\nassert not importlib.util.find_spec('numpy')\n"
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    repo.write({"bench.py": FAKE_BENCH, "backend.py": check + BACKEND, "pyproject.toml": system})
    repo.commit({"lib/cost.py": "SECONDS = 1", "paceline.toml": f"build = '{build}'"})
    repo.paceline("run", "--quick")
    assert repo.measured() == [10]
