"""`paceline export`"""

import sys

from paceline.loading import load_history
from paceline.workspace import find_workspace
from paceline_collectors.errors import ExitCode
from paceline_reporter.output import csv_export


def main() -> ExitCode:
    history = load_history(find_workspace())
    sys.stdout.buffer.writelines(line.encode() for line in csv_export.lines(history))
    return ExitCode.NO_VERDICT if history.unreadable else ExitCode.FINE
