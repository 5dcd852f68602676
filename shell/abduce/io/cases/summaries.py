"""The rows of a table that are not cases: totals, footers, repeated headers and empty rows."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from abduce.io.cases.columns import Positions, read_numbers
from abduce.io.cases.grid import Grid
from abduce.io.cases.layout import Layout
from abduce.model.arrays import Floats
from abduce.support.errors import AbduceError

_SUMMARY = re.compile(
    r"(?i)(?:(grand|sub|overall)[ -]?)?(?:totals?|totale|totaal|totaux|sum|summe|somme|suma|gesamt"
    r"(?:summe|ergebnis)?|total général|average|avg|mean|median|count|mittelwert|moyenne) ?:?"
)
_SUBTOTAL = re.compile(rb" Total|ubtotal")
_FOOTER = re.compile(
    r"(?i)(totals?|sources?|notes?|exported|generated|printed)\b.*[: ].|\(\d+ rows|```$"
)
_FOOTER_ROWS = 12


def cases_in(grid: Grid, layout: Layout, file: str) -> tuple[Grid, Counter[str]]:
    """The cases, and a count of the other rows by their note. Empty rows have none."""
    headers = _repeated_headers(grid, layout.names, file)
    grid, joins = grid.without(headers), grid.lines[headers]
    grid = grid.without(empty := headers[:0] if layout.is_log else empty_rows(grid))
    summaries = _summaries(grid, layout, joins)
    notes = [f"the {label} row on line {grid.lines[row]}" for row, label in summaries.items()]
    skipped = Counter(notes) + Counter({"": len(empty)})
    return grid.without(np.array(list(summaries), np.intp)), skipped


def states_like_labels(variables: Mapping[str, object]) -> frozenset[tuple[str, str]]:
    """For `Layout.states`."""
    declared = ((n, s) for n, each in variables.items() for s in getattr(each, "states", ()))
    return frozenset((n.casefold(), s.casefold()) for n, s in declared if _SUMMARY.fullmatch(s))


def _repeated_headers(grid: Grid, names: tuple[str, ...], file: str) -> Positions:
    """Files that were joined end to end repeat their header."""
    headers = []
    if len(names) > 1 and grid.holds(max(names, key=len).encode()):
        for row in grid.rows_of(set(names), np.arange(len(grid.lines))).tolist():
            again = tuple(cell.strip('"') for cell in grid.row(row))
            if again == names:
                headers.append(row)
            elif sorted(again) == sorted(names):
                message = f"{file}:{grid.lines[row]}: the header comes again, in another order"
                raise AbduceError("changed-header", message, "give the joined files the same order")
    return np.array(headers, np.intp)


def empty_rows(grid: Grid) -> Positions:
    """A spreadsheet saves the rows that were once used, or only formatted."""
    # A blank cell is empty or ends in a space, but for its quotation marks.
    characters = np.frombuffer(grid.data, np.uint8)
    rows = np.arange(len(grid.lines))
    for at in {0, grid.ends.shape[1] - 1}:
        starts, ends = grid.inside(grid.before[:, at][rows] + 1, grid.ends[:, at][rows])
        rows = rows[(starts == ends) | (characters.take(ends - 1) & 127 <= ord(" "))]
    return grid.rows_of({""}, rows)


def _summaries(grid: Grid, layout: Layout, joins: Positions) -> dict[int, str]:
    """The totals and footers, which would otherwise pass for cases, each with its label.

    They end a table, at the last row or above one of the lines in `joins`, or are subtotals.
    """
    ends = {*grid.lines.searchsorted(joins).tolist(), len(grid.lines)}

    @cache
    def tally(at: int) -> Counter[str]:
        found, codes = grid.column(at)
        return Counter(map(found.__getitem__, codes.tolist()))

    @cache
    def label_of(row: int, is_last: bool) -> str:
        cells = grid.row(row)
        at, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        rest = [cell for cell in cells[at + 1 :] if cell]
        if len(cells) == 1 or (layout.names[at].casefold(), label.casefold()) in layout.states:
            return ""
        figures = read_numbers([cell.rstrip(" %") for cell in rest])
        if rest and np.isnan(figures).all() and not any(cell[0] == "=" for cell in rest):
            return ""
        if not rest and _FOOTER.match(label):
            return "footer" if is_last and tally(at)[label] <= len(ends) else ""
        if named := _SUMMARY.fullmatch(label):
            # A label that other rows have too is a state.
            is_summary = bool(named[1]) or (is_last and tally(at)[label] <= len(ends))
        else:
            is_summary = label.endswith(" Total") and label.removesuffix(" Total") in tally(at)
        return label.rstrip(" :") if is_summary and (rest or "total" in label.lower()) else ""

    def is_remark(row: int) -> bool:
        """`Max` or `Checked by Ann`, below a total."""
        cells = grid.row(row)
        at = next((at for at, cell in enumerate(cells) if cell), 0)
        is_text = np.isnan(read_numbers([cell.rstrip(" %") for cell in cells if cell]))
        if np.flatnonzero(is_text).tolist() != [0]:
            return False
        # The tally takes a pass over the column, which a column of names must not cost every chunk.
        above = range(max(row - _FOOTER_ROWS - 1, 0), row)
        return any(label_of(each, True) for each in above) and tally(at)[cells[at]] == 1

    is_start = grid.lines[:1].tolist() == [layout.lines_before + 1]
    found, remarks = {}, {}
    for end in ends:
        below: list[int] = []
        for row in reversed(range(end)):
            if grid.lines[row] < layout.lines_before + 3 or len(below) > _FOOTER_ROWS:
                break
            label = label_of(row, True)
            if label and (not below or "total" in label.lower()):
                found[row], remarks[row], below = label, below, []
            elif label or is_remark(row):
                below.append(row)
            else:
                break
    if grid.holds(b"otal"):
        marks = [each.start() for each in _SUBTOTAL.finditer(grid.data)]
        for row in set(grid.ends[:, -1].searchsorted(marks).tolist()) - {len(grid.lines)}:
            if label := label_of(row, False):
                found[row] = label
    footers = {row: "footer" for rows in remarks.values() for row in rows}
    if found:
        others = np.delete(np.arange(len(grid.lines)), [*found, *footers])
        votes = Counter[str]()
        numbers = cache(lambda at: _readings(*grid.column(at))[others])
        for row, label in found.items():
            # The rows above this chunk count towards the file's last lines too.
            is_judged = (is_start or row not in remarks) and "Grand Total" not in found.values()
            is_case = is_judged and _is_plain(grid.row(row), int(others.searchsorted(row)), numbers)
            votes[label] += 1 if is_case else -1
        found = {row: label for row, label in found.items() if votes[label] <= 0}
        found |= {each: "footer" for row in found for each in remarks.get(row, ())}
    elif is_start and not layout.is_log and adds_up(grid.row(-1), grid.column):
        found[len(grid.lines) - 1] = "total"
    elif is_start and label_of(0, True) and adds_up(grid.row(0), grid.column, 0):
        found[0] = "total"
    return dict(sorted(found.items()))


def _readings(found: list[str], codes: Positions) -> Floats:
    return read_numbers(found).take(codes)


def _is_plain(cells: list[str], above: int, numbers: Callable[[int], Floats]) -> bool:
    """Whether a full row's numbers are like the cases', and sum none of them up.

    Then its `average` or `subtotal` is a state. `above` of the cases come before it.
    """
    figures = read_numbers(cells)
    if not all(cells) or np.isnan(figures).all():
        return False
    for at in np.flatnonzero(~np.isnan(figures)).tolist():
        figure, column = figures[at], numbers(at)
        known = column[~np.isnan(column)]
        if not len(known) or not known.min() - np.ptp(known) <= figure <= known.max():
            return False
        decimals = len(re.sub(r"^[^.,]*[.,]?", "", cells[at]))
        rounding = min(10.0**-decimals / 2, np.ptp(known) / 5)
        # A pivot table's `Total` can be a mean.
        is_middle = "total" not in cells and abs(known.mean() - figure) <= rounding
        is_middle |= "median" in map(str.casefold, cells) and np.median(known) == figure
        sums = np.nancumsum(column[:above][::-1])
        is_part = any(re.search("(?i)(sub| )-?total", cell) for cell in cells)
        if is_middle or np.isclose(sums if is_part else [*sums[-1:], len(known)], figure).any():
            return False
    return True


def adds_up(
    cells: list[str], column: Callable[[int], tuple[list[str], Positions]], row: int = -1
) -> bool:
    """Whether a row, with these cells, holds its columns' sums, under any label or none."""
    totals = read_numbers(cells)
    labels = sums = addends = 0
    is_named = False
    if sum(bool(cell) for cell, total in zip(cells, totals, strict=True) if np.isnan(total)) > 1:
        return False
    # Short cells first: theirs are the columns that cost least, and most often settle it.
    for _, at in sorted((len(cell), at) for at, cell in enumerate(cells) if cell):
        found, codes = column(at)
        rest = np.delete(codes, row)
        if codes[row] in rest:
            return False
        if np.isnan(totals[at]) or np.isnan(above := _readings(found, rest)).all():
            labels += 1
            is_named |= len(found) == len(codes)
            continue
        above = np.nan_to_num(above)
        if not np.isclose(above.sum(), totals[at], rtol=1e-9) or np.count_nonzero(above) < 2:
            return False
        sums, addends = sums + 1, addends + int(np.count_nonzero(above))
    # Among few numbers it could be chance, the more so where every row has a name of its own.
    if not sums or sums * (len(rest) - 2) < 4 or (is_named and addends < 4):
        return False
    return bool(labels) or not all(cells) or sums > 1
