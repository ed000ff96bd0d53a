"""A commit's own Python environment, which can see the user's installed packages."""

import importlib.util
import shlex
import site
import sys
import sysconfig
import venv
from pathlib import Path


def site_packages(environment: Path) -> Path:
    folders = {"base": str(environment), "platbase": str(environment)}
    return Path(sysconfig.get_path("purelib", "venv", folders))


def create(environment: Path) -> None:
    has_pip = importlib.util.find_spec("pip") is not None
    venv.create(environment, clear=True, symlinks=True, with_pip=not has_pip)
    user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    inherited = [path for path in sys.path if path in user_site + site.getsitepackages()]
    # Named to sort last, so that whatever the build installs comes first.
    (site_packages(environment) / "~inherited.pth").write_text(
        "".join(f"import site; site.addsitedir({path!r})\n" for path in inherited)
    )
    # The user's own `pip` script would install into the user's environment.
    python = shlex.quote(str(environment / "bin/python"))
    for name in ("pip", "pip3", f"pip3.{sys.version_info.minor}"):
        script = environment / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {python} -m pip "$@"\n')
        script.chmod(0o755)
