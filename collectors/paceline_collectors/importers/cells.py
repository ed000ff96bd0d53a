"""Numbers and dates as people and spreadsheets write them. A column is read as a whole, because
one cell often settles what another leaves open."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

from .common import in_a_zone

_NUMBER = re.compile(
    r"([-+−]?(?:\d(?:[\d.,]|[ '\u2019\u00a0\u202f](?=\d{3}))*|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"\s*((?:[^\W\d]|[%/])(?:[^\W\d]|[/ ])*)?"
)
_NO_VALUE = re.compile(
    r"|[-–—?]+|[-+]?(nan|inf(inity)?|∞)|null|none|n/?a|#\S+|err(or)?|fail(ed)?|crash(ed)?|"
    r"timeout|timed out|oom|skip(ped)?",
    re.IGNORECASE,
)
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    mark: re.compile(
        rf"[-+]?(\d*|\d{{1,3}}(\{other}\d{{2,3}})*\{other}\d{{3}})(\{mark}\d*)?([eE].+)?"
    )
    for mark, other in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]+,? )?(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")
_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class CellError(Exception):
    def __init__(self, cell: str, cause: str) -> None:
        super().__init__(f"{cell!r} {cause}")
        self.cell = cell


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_no_value(cell: str) -> bool:
    return bool(_NO_VALUE.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the first cell to leave no doubt uses."""
    for cell in cells:
        found = _NUMBER.fullmatch(cell)
        marks = re.findall(r"[.,]", found[1]) if found and not _EITHER.fullmatch(found[1]) else []
        if marks:
            repeated = marks.count(marks[-1]) > 1
            return {".": ",", ",": "."}[marks[-1]] if repeated else str(marks[-1])
    return None


def number(cell: str, mark: str | None, separator: str) -> tuple[float | None, str]:
    """The value, and any unit written behind it."""
    found = _NUMBER.fullmatch(cell)
    if not found:
        if is_no_value(cell):
            return float(cell) if re.fullmatch(r"(?i)[-+]?(nan|inf|infinity)", cell) else None, ""
        raise CellError(cell, "is not a number")
    digits = re.sub(r"[ '\u2019\u00a0\u202f]", "", found[1]).replace("−", "-")
    if mark is None:
        # Semicolons separate cells where commas are decimal marks.
        mark = "," if separator == ";" else "."
        if _EITHER.fullmatch(digits) and mark not in digits:
            raise CellError(
                cell,
                "may hold a decimal mark or a thousands separator; write it as "
                f"{re.sub('[.,]', '', digits)} or {digits}0",
            )
    if not _GROUPED[mark].fullmatch(digits):
        raise CellError(cell, f"does not fit this column, whose decimal mark is {mark!r}")
    return float(digits.replace("." if mark == "," else ",", "").replace(",", ".")), found[2] or ""


def dates(cells: Iterable[str]) -> dict[str, datetime]:
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    day_first = _is_day_first(distinct)
    parsed = {}
    for cell in distinct:
        try:
            parsed[cell] = in_a_zone(_date(cell, day_first))
        except (ValueError, OverflowError, OSError, Warning):
            raise CellError(cell, "is not a date; write it like 2026-01-31 14:00+01:00") from None
    return parsed


def _is_day_first(cells: list[str]) -> bool:
    found = [match for cell in cells if (match := _DAY_AND_MONTH.match(cell))]
    for match in found:
        if max(int(match[1]), int(match[3])) > 12:
            return int(match[1]) > 12
    for match in found:
        if match[2] != "." and int(match[1]) != int(match[3]):
            raise CellError(match.string, "may start with the day or the month; write 2026-01-31")
    return True


def _date(cell: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # a spreadsheet's days
        return _EXCEL_EPOCH + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    if re.fullmatch(r"\d{10}(\d{3}){0,3}(\.\d+)?", cell):  # since 1970, in s, ms, µs or ns
        return datetime.fromtimestamp(float(cell) / 10 ** (len(cell.partition(".")[0]) - 10), UTC)
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        pass
    found = _DAY_AND_MONTH.match(cell)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # an unknown time zone
        # dateutil fills in what is missing; two different fillings show whether anything was.
        one, other = (
            parser.parse(
                cell, default=datetime(year, month, month), dayfirst=bool(found) and day_first
            )
            for year, month in ((2000, 1), (2004, 3))
        )
    if one != other or (found and one.day != int(found[1 if day_first else 3])):
        raise ValueError("incomplete, or in another order than the other dates")
    return one
