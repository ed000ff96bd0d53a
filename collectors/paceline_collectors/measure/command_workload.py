"""A workload that is a command, which writes one of the formats that can be imported."""

import shlex
import tempfile
from pathlib import Path

from ..builds.slots import Build
from ..importers import formats, intake
from ..importers.common import FormatError, Hints
from ..results.format import Case
from ..system.process import run_shell
from .worker_client import CaseError

_OUT = "{out}"


def run_once(build: Build, name: str) -> list[Case]:
    """Its cases, with one process each. It writes to `{out}`, or else to standard output."""
    command = build.project.commands[name]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "output")
        line = command.run.replace(_OUT, shlex.quote(str(out)))
        with out.open("wb") as file:
            stdout = None if _OUT in command.run else file.fileno()
            failure = run_shell(
                line, build.folder, build.variables(), build.project.timeout, stdout
            )
        if failure:
            raise CaseError(build.scrub(f"the command {failure}"))
        try:
            hints = Hints(command.better, command.unit, command.columns, suite=name)
            found = formats.read(out, hints)[1]
        except FormatError as error:
            raise CaseError(build.scrub(f"the command's output: {error}")) from None
    cases = intake.merged([case for entry in found for case in entry.cases])
    if not cases:
        raise CaseError("the command's output holds no results")
    intake.shorten_samples(cases)
    return cases
