"""`paceline export`"""

import sys

from paceline.loading import load_history
from paceline.reporter import csv_export
from paceline.workspace import find_workspace


def main() -> int:
    history = load_history(find_workspace())
    sys.stdout.buffer.writelines(line.encode() for line in csv_export.lines(history))
    return 4 if history.unreadable else 0
