"""The history as CSV."""

import csv
import io
from collections.abc import Iterator

import numpy as np

from paceline_collectors.results.format import CSV_COLUMNS, FORMULA_START

from ..history.commits import Commit
from ..history.ordering import History


def cells(*texts: str) -> str:
    """Text cells, quoted, and behind an apostrophe where a spreadsheet would compute them."""
    line = io.StringIO()
    csv.writer(line).writerow(f"'{text}" if FORMULA_START.match(text) else text for text in texts)
    return line.getvalue().removesuffix("\r\n")


def commit_cells(commit: Commit) -> str:
    return cells(commit.label, commit.date.isoformat())


def lines(history: History) -> Iterator[str]:
    yield ",".join(CSV_COLUMNS) + "\n"
    for track in history.tracks:
        around = [(cells(track.machine, s.name), cells(s.unit, s.better)) for s in track.series]
        for commit, values in zip(track.commits, track.value, strict=True):
            start, columns = commit_cells(commit), np.flatnonzero(~np.isnan(values))
            yield "".join(
                f"{start},{around[column][0]},{value!r},{around[column][1]}\n"
                for column, value in zip(columns.tolist(), values[columns].tolist(), strict=True)
            )
