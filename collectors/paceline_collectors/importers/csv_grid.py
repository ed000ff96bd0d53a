"""Finds the table in a CSV file: its separator, its header, and its rows of data."""

import csv
import io
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from ..results.format import FORMULA_START
from . import cells, csv_columns
from .common import FormatError

_SEPARATORS = ",;\t|"
# Rows and characters in which to look for the header: titles and notes are short.
_HEADER_WITHIN, _HEADER_CHARACTERS = 40, 200_000
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|average|mean|end", re.IGNORECASE)


@dataclass
class Grid:
    separator: str
    headers: list[str]
    columns: list[list[str]]
    # The line of the file that each row starts on.
    lines: list[int]

    def blame(self, column: int, error: cells.CellError) -> FormatError:
        line = self.lines[self.columns[column].index(error.cell)]
        return FormatError(f"line {line}, column {self.headers[column]!r}: {error}")


def _text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and FORMULA_START.match(cell) else cell


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for row in reader:
            if any(row := [_text(cell) for cell in row]):
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise FormatError(f"line {start}: {error}; is a quote left open?") from None


def _heads_a_sweep(row: list[str], below: list[list[str]]) -> bool:
    """With no known column, only its shape tells: words, and right below them numbers."""
    is_words = not any(map(cells.is_number, row))
    return is_words and any(len(n) == len(row) and any(map(cells.is_number, n)) for n in below[:1])


def _find_header(text: str) -> tuple[str, int]:
    """The separator and line of the row that looks most like a header."""
    best, choice = (0, 0), None
    for separator in _SEPARATORS:
        top = list(
            itertools.islice(
                _rows(text[:_HEADER_CHARACTERS], separator, strict=False), _HEADER_WITHIN
            )
        )
        for index, (line, row) in enumerate(top):
            below = [other for _, other in top[index + 1 :]]
            has_numbers = any(cells.is_number(cell) for other in below for cell in other)
            roles, filled = len(csv_columns.roles(row)), sum(map(bool, row))
            is_known = roles or _heads_a_sweep(row, below)
            if filled > 1 and is_known and (has_numbers or roles > 2) and (roles, filled) > best:
                best, choice = (roles, filled), (separator, line)
            if roles > 1 and filled >= max(map(len, below), default=0):
                break  # what follows is data, whatever it is called
    if choice is None:
        raise FormatError(
            "not a format that Paceline knows. A CSV needs a header, and numbers below it"
        )
    return choice


def read(text: str) -> Grid:
    separator, header_line = _find_header(text)
    rows = itertools.dropwhile(
        lambda row: row[0] < header_line, _rows(text, separator, strict=True)
    )
    headers = next(rows)[1]
    width = len(headers)
    grid = Grid(separator, headers, [[] for _ in headers], [])
    for line, row in rows:
        is_remark = not any(row[1:]) or (row[0].startswith("#") and len(row) != width)
        if len(row) == 1 and sum(map(bool, re.split(f"[{_SEPARATORS}]", row[0]))) == width:
            is_remark = row[0].startswith("#")
            if not is_remark:
                raise FormatError(
                    f"line {line} has another separator than the header's {separator!r}"
                )
        if is_remark or row == headers or _is_summary(row, headers):
            continue
        if any(row[width:]):
            raise FormatError(
                f"line {line} has {len(row)} cells under {width} headers; a number with a comma, "
                "or a name with the separator, needs quotes"
            )
        grid.lines.append(line)
        for column, cell in zip(
            grid.columns, itertools.chain(row, itertools.repeat("")), strict=False
        ):
            column.append(sys.intern(cell))
    return grid


def _is_summary(row: list[str], headers: list[str]) -> bool:
    """A spreadsheet's closing sum, where a commit or a date should be."""
    if not _SUMMARY.fullmatch(row[0]):
        return False
    return bool({"commit", "date"} & csv_columns.roles(headers[:1]).keys())
