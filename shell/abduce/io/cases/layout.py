"""How a case file is laid out, as its first lines show: separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from abduce.io.cases.columns import (
    GAPS,
    marks_shown,
    read_numbers,
    restored,
)
from abduce.support import words
from abduce.support.errors import AbduceError

if TYPE_CHECKING:
    from _csv import Reader

_UNIT = re.compile(
    r"[-–—%]|\(\D.*\)|\[\D.*\]|°.?|deg ?[CF]|[kmcµud]?(?:[gmslLVAWJK]|Pa|Hz|bar|mol)(?:/\w+)?"
    r"|mmHg|[br]pm|psi|min|h|days?|years?|lbs?|EUR|USD|[€$£]"
)
_THOUSAND, _HUNDREDS = re.compile(r"(?<!\S)\d\.\d{3}(?!\S)"), re.compile(r"(?<!\S)\d{3}(?!\S)")
_SEPARATORS = "\t;,| "
_ROWS_EXAMINED = 200


class Layout(NamedTuple):
    separator: str
    quote: str
    names: tuple[str, ...] = ()
    """One for each column; empty where the header leaves it blank."""
    lines_before: int = 0
    """The lines above the first case, the header included."""
    decimal_mark: str = "."
    """For a column whose own cells leave it open. Empty if the file does too."""
    remarks: tuple[str, ...] = ()
    """What was skipped above the first case."""
    states: frozenset[tuple[str, str]] = frozenset()
    """Each declared variable and state, in lower case, that could pass for a summary's label."""
    units: tuple[tuple[str, str], ...] = ()
    """Each column's name, with what a row of units has below it."""
    is_log: bool = False
    """Whether the rows are steps, so that an empty one counts."""

    def rows(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )


class _Row(NamedTuple):
    line: int
    cells: list[str]
    width: int
    """Up to the last cell that is filled."""


def find_layout(
    text: str, file: str, expected: Collection[str] = (), header: Sequence[str] = ()
) -> Layout:
    """`expected` are names to look for; `header` gives the names for a file that has none."""
    known = {name.casefold() for name in expected}
    lines = list(islice(io.StringIO(text), _ROWS_EXAMINED))
    declared = re.match(r'"?sep=(.)"?\1*\n', text)
    if declared:
        lines[0] = "\n"
    in_apostrophes = any(re.match(r"'[^']*'(\s*$|[\t;,| ]+')", line) for line in lines[:1])
    quote = "'" if in_apostrophes else '"'
    # One that never occurs gives a single column, and so need not be tried twice.
    candidates = [each for each in _SEPARATORS if each in "\t," + "".join(lines)]
    readings = {
        separator: _examine(Layout(separator, quote), lines)
        for separator in (declared[1] if declared and declared[1].isascii() else candidates)
    }
    separator = max(readings, key=lambda each: _fitness(each, readings[each], known))
    rows = readings[separator]
    if not rows:
        cause = "has a quotation mark out of place in its header" if text.strip() else "is empty"
        raise AbduceError("no-cases", f"{file} {cause}")
    mark = _decimal_mark(separator, rows)
    if header:
        _check_names(header, file)
        return Layout(separator, quote, tuple(header), rows[0].line - 1, decimal_mark=mark)
    at = _header_position(rows, known)
    names = rows[at].cells
    if not _matches(rows[at], known) and _likeness(rows[at], rows[at + 1 :]) > 0.5:
        raise AbduceError(
            "no-header",
            f"{file} has no header: line {rows[at].line} looks like a case"
            f" ({words.listing(names, most=3)})",
            "add a first line that names each column",
        )
    _check_names(names, f"{file}:{rows[at].line}")
    if _has_row_names(rows[at], rows[at + 1 :]):
        names = ["", *names]
    line = rows[at].line
    remarks = [f"{words.count(at, 'row')} above the header on line {line}"] * bool(at)
    units: tuple[tuple[str, str], ...] = ()
    if rows[at + 2 :] and _is_units(rows[at + 1], rows[at + 2 :]):
        line = rows[at + 1].line
        units = tuple(zip(names, (c.strip("()[]-–—") for c in rows[at + 1].cells), strict=False))
        remarks.append(f"the row of units on line {line}")
    return Layout(separator, quote, tuple(names), line, mark, tuple(remarks), units=units)


def _is_units(row: _Row, below: list[_Row]) -> bool:
    """Whether it holds only units, each above a column of numbers."""
    for at, cell in enumerate(row.cells):
        if cell:
            column = [
                each for other in below for each in other.cells[at : at + 1] if each not in GAPS
            ]
            if not (_UNIT.fullmatch(cell) and column and np.isfinite(read_numbers(column)).all()):
                return False
    return True


def _has_row_names(header: _Row, below: list[_Row]) -> bool:
    """R starts each row with a name of its own, and gives that column no heading."""
    width = len(header.cells) + 1
    return (
        all(len(row.cells) == width for row in below)
        and any(row.width == width for row in below)
        and len({row.cells[0] for row in below} - {""}) == len(below)
        # Unless R numbered them, so few could as well be cells with a stray separator.
        and (len(below) > 2 or below[0].cells[0] == "1")
    )


def _examine(layout: Layout, lines: list[str]) -> list[_Row]:
    rows = []
    reader = layout.rows(lines)
    # A wrong separator, or the end of the sample, can leave a quotation open.
    with suppress(csv.Error):
        for row in reader:
            row = [restored(cell) for cell in row]
            if filled := [at for at, cell in enumerate(row, 1) if cell]:
                rows.append(_Row(reader.line_num, row, filled[-1]))
    return rows


def _decimal_mark(separator: str, rows: list[_Row]) -> str:
    """Spreadsheets separate with semicolons where it is a comma, but the cells may belie that."""
    usual = "," if separator == ";" else "."
    shown = marks_shown({cell for row in rows for cell in row.cells})
    if not shown and separator not in ",;":
        # Beside 447, is 1.081 more than a thousand?
        columns = map(" ".join, zip_longest(*(row.cells for row in rows), fillvalue=""))
        if any(_THOUSAND.search(each) and _HUNDREDS.search(each) for each in columns):
            return ""
    return "" if shown and usual not in shown else usual


def _matches(row: _Row, known: set[str]) -> int:
    return sum(cell.casefold() in known for cell in row.cells)


def _fitness(separator: str, rows: list[_Row], known: set[str]) -> tuple[float, ...]:
    """Higher for a separator that uncovers expected names, and cuts all rows alike."""
    if not rows:
        return (-1,)
    lengths = Counter(len(row.cells) for row in rows[_has_row_names(rows[0], rows[1:]) :])
    length = max(lengths, key=lambda each: (lengths[each], each))
    share = lengths[length] / lengths.total()
    # Spaces also stand inside cells, so they separate only where little else would do.
    even = 0 if length == 1 or (separator == " " and share < 0.8) else share
    found = max(_matches(row, known) for row in rows[:30])
    if separator == " " and not even:
        found = 0
    return found, even > 0, separator != " ", even, length if even else separator == ","


def _header_position(rows: list[_Row], known: set[str]) -> int:
    """Title rows are narrower than the table below them."""
    best = max(range(min(len(rows), 30)), key=lambda at: _matches(rows[at], known))
    if _matches(rows[best], known) > 1:
        return best
    if _has_row_names(rows[0], rows[1:]) and _likeness(rows[1], rows[2:]) > 0:
        return 0
    table = [at for at, row in enumerate(rows) if not row.cells[0].startswith("# ")] or [0]
    widths = Counter(rows[at].width for at in table)
    usual = max(widths, key=lambda width: (widths[width], width))
    first = next(at for at in table if rows[at].width >= usual)
    if _matches(rows[best], known) and not _matches(rows[first], known):
        return best
    # Names of groups of columns, with gaps between them, may stand above the header.
    top, below = rows[first], rows[first + 1 :]
    has_gaps = not all(top.cells[1 : top.width]) and len(below) > 1
    if has_gaps and all(below[0].cells[: top.width]) and not _likeness(below[0], below[1:]):
        return first + 1
    # A header with a name too few is still the header, and its rows are then reported.
    if first and rows[first - 1].width > 1 and _likeness(rows[first], rows[first + 1 :]) > 0.5:
        return first - 1
    return first


def _likeness(row: _Row, below: list[_Row]) -> float:
    """How like a case it is: the share of its cells that are numbers, or come again below."""
    if row.cells == [str(at) for at in range(len(row.cells))] and len(row.cells) > 2:
        return 0
    others = [each.cells for each in below if each.cells != row.cells or row.width == 1]
    numeric = np.isfinite(read_numbers(row.cells))
    alike = [
        numeric[at] or any(cell in other[at : at + 1] for other in others)
        for at, cell in enumerate(row.cells)
        if cell
    ]
    return float(np.mean(alike))


def _check_names(names: Sequence[str], place: str) -> None:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise AbduceError(
            "duplicate-column",
            f"{place}: more than one column is named {words.listing(twice)}",
            "the header must give each column a name of its own",
        )
