"""`paceline export`"""

import sys

from paceline import config
from paceline.loading import load_history
from paceline.reporter import csv_export


def main() -> int:
    history = load_history(config.find())
    sys.stdout.buffer.writelines(line.encode() for line in csv_export.lines(history))
    return 4 if history.unreadable else 0
