"""Matches columns to a network's variables, and their cells to its states."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np

from abduce.io.cases.columns import (
    GAPS,
    as_column,
    as_text,
    count_of,
    distinct,
    is_ambiguous,
    named_columns,
    read_numbers,
)
from abduce.io.cases.reader import CaseFile
from abduce.model.arrays import Floats, Ints
from abduce.model.cases import MISSING, Column, code_type
from abduce.model.findings import is_unit_of, require_in_range, without_unit
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError

_UNKNOWN = -2
_FEW_CELLS = 200
_REMEDIES = 50
"""Looking for the nearest spelling is slow, so only this many cells of a column get one."""


class Encoded(NamedTuple):
    columns: dict[str, Any]
    """By variable: state codes, or readings for a real one. A cell with a problem is missing."""
    size: int
    """The number of cases."""
    problems: dict[int, str]
    """By row, counted from 0 and in order: why it cannot be used."""
    unused: list[str]
    """The columns that are not variables."""

    def require_clean(self, cases: Any = None) -> None:
        """Refuses if any row has a problem, naming its line if `cases` came from a file."""
        for row, problem in self.problems.items():
            others = len(self.problems) - 1
            more = f"; {words.count(others, 'more case')} cannot be used either" if others else ""
            raise AbduceError("unknown-state", f"{place_of(cases, row)}: {problem}{more}")


def place_of(cases: Any, row: int) -> str:
    """`cases.csv:12` for cases from a file, or else `case 11`."""
    if isinstance(cases, CaseFile):
        return f"{cases.file}:{cases.lines[row]}"
    return f"case {row + 1:,}"


def encode(network: Network, cases: Any, unread: Collection[str] = ()) -> Encoded:
    """From any mapping of names to sequences. The cells of `unread` variables are left out."""
    given = named_columns(cases)
    matched = match_columns(network, [name for name, _ in given])
    require_units(network, matched, cases.units if isinstance(cases, CaseFile) else ())
    columns = {name: as_column(values, name) for name, values in given if name in matched}
    size = count_of(columns) if columns else len(getattr(cases, "index", ()))
    wanted = [name for name in columns if matched[name] not in unread]
    pairs = [(network.variables[matched[name]], columns[name]) for name in wanted]
    return encode_columns(pairs, size, [name for name, _ in given if name not in matched])


def encode_columns(
    pairs: Iterable[tuple[Variable, Column | Floats]], size: int, unused: Iterable[str] = ()
) -> Encoded:
    """As `encode`, once it is known which column is whose."""
    coded: dict[str, Any] = {}
    problems: dict[int, str] = {}
    for variable, column in pairs:
        coded[variable.name], wrong = encode_column(variable, column)
        for row, problem in wrong.items():
            problems[row] = f"{problems[row]}; {problem}" if row in problems else problem
    return Encoded(coded, size, dict(sorted(problems.items())), list(unused))


def match_columns(network: Network, names: Iterable[str]) -> dict[str, str]:
    """The variable of each column that has one. Refuses if there are columns and none has."""
    names, present = list(names), dict.fromkeys(network.present)
    column_of: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name not in network.variables):
        variable = words.match(name.strip(), present)
        if variable in column_of and (column_of[variable] != variable or name == variable):
            message = f"the columns {column_of[variable]} and {name} both stand for {variable}"
            raise AbduceError("duplicate-column", message, "remove or rename one of them")
        if variable is not None:
            column_of.setdefault(variable, name)
    if others := [name for name in names if name not in column_of.values()]:
        # `Gauge empty`, or `Gauge.Empty` as R respells that, where nothing else could be meant.
        keys = Counter(map(words.squeezed, others)), Counter(map(words.squeezed, present))
        spelt = {words.squeezed(variable): variable for variable in present}
        for name in others:
            if (key := words.squeezed(name)) and keys[0][key] == keys[1][key] == 1:
                column_of.setdefault(spelt[key], name)
        for name in others:
            if variable := _with_unit(network, name, column_of):
                column_of[variable] = name
    if names and not column_of:
        raise AbduceError(
            "no-columns",
            f"none of the columns ({words.listing(names, most=4)}) is a variable of the network",
            f"the header should name some of {words.listing(present, most=4)}",
        )
    return {name: variable for variable, name in column_of.items()}


def _with_unit(network: Network, heading: str, taken: Collection[str]) -> str | None:
    """The variable of a heading such as `Temp (°C)`, unless it has a column already."""
    found = re.fullmatch(r"([^(\[]+)[(\[](.+)[)\]]", heading.strip())
    name = found and words.match(found[1].strip(), network.variables)
    if not (found and name and name not in taken and network.variables[name].unit):
        return None
    require_units(network, {heading: name}, [(heading, found[2])])
    return name


def require_units(
    network: Network, matched: Mapping[str, str], units: Iterable[tuple[str, str]]
) -> None:
    """Refuses a column that says it is in another unit than its variable."""
    for column, unit in units:
        variable = network.variables.get(matched.get(column, ""))
        if unit and variable and variable.unit and not is_unit_of(variable, unit):
            message = f"{variable.name} is measured in {variable.unit}, but its column is in {unit}"
            raise AbduceError("wrong-unit", message, f"convert it to {variable.unit}, or rename it")


def encode_values(variable: Variable, values: Any, name: str) -> tuple[Any, dict[int, str]]:
    """As `encode_column`. A few cells that are all spelt as states take a third of the time."""
    with suppress(AttributeError, KeyError, TypeError):
        if values.ndim == 1 and len(values) <= _FEW_CELLS and not variable.takes_number:
            position: dict[Any, int] = dict(zip(variable.states, count()))
            position[None] = position[np.nan] = MISSING
            codes = list(map(position.__getitem__, values.tolist()))
            return np.array(codes, code_type(len(variable.states))), {}
    return encode_column(variable, as_column(values, name))


def encode_column(variable: Variable, column: Column | Floats) -> tuple[Any, dict[int, str]]:
    """The engine's form of one column, and the problem in each row that has one."""
    if not isinstance(column, Column):
        if variable.takes_number and not _are_slips(variable, column).any():
            return (column if variable.is_real else _through_cuts(variable, column)), {}
        codes, examples = distinct(np.ascontiguousarray(column).view(np.uint64))
        column = Column(tuple(map(as_text, column[examples].tolist())), codes)
    mark, column = column.decimal_mark, column.written
    if column.states == variable.states and not variable.is_real:
        return column.codes, {}
    texts = column.states
    lookup: Any
    if variable.is_real:
        numbers = _numbers(variable, texts, mark)
        lookup = np.append(np.where(_are_slips(variable, numbers), np.nan, numbers), np.nan)
        unread = np.flatnonzero(np.isnan(lookup[:-1])).tolist()
        wrong = [at for at in unread if texts[at] not in GAPS]
    else:
        found = _positions(variable, texts, mark)
        lookup, wrong = np.array([*found, MISSING], code_type(len(variable.states))), []
        if _UNKNOWN in found:
            wrong = np.flatnonzero(lookup == _UNKNOWN).tolist()
            lookup[wrong] = MISSING
    problems = {}
    if wrong:
        numbers = _numbers(variable, texts, mark)
        reasons = {
            at: _reason(variable, texts[at], numbers[at], n < _REMEDIES)
            for n, at in enumerate(wrong)
        }
        rows = np.flatnonzero(np.isin(column.codes, wrong))
        problems = dict(
            zip(rows.tolist(), map(reasons.__getitem__, column.codes[rows]), strict=True)
        )
    return lookup.take(column.codes), problems


def _are_slips(variable: Variable, readings: Floats) -> Any:
    if variable.range:
        return (readings < variable.range[0]) | (readings > variable.range[1])
    return np.isinf(readings)


def _numbers(variable: Variable, texts: tuple[str, ...], mark: str) -> Floats:
    """NaN for a cell that is not a number, alone or with the variable's own unit."""
    bare = list(texts)
    for at, text in enumerate(texts if variable.unit else ()):
        with suppress(AbduceError):
            bare[at] = str(without_unit(variable, text))
    return read_numbers(bare, mark)


def _through_cuts(variable: Variable, readings: Floats) -> Ints:
    assert variable.cuts
    positions = np.array([variable.states.index(state) for state in variable.cuts.states])
    codes = np.where(np.isnan(readings), MISSING, positions[variable.cuts.ranges(readings)])
    return codes.astype(code_type(len(positions)))


def _positions(variable: Variable, texts: tuple[str, ...], mark: str) -> list[int]:
    position = dict(zip(variable.states, count()))
    found = list(map(position.get, texts, repeat(MISSING)))
    if variable.cuts:
        numbers = _numbers(variable, texts, mark)
        codes = _through_cuts(variable, numbers).astype(int)
        ranges = np.where(_are_slips(variable, numbers), _UNKNOWN, codes).tolist()
        found = [cut if at == MISSING else at for at, cut in zip(found, ranges, strict=True)]
    for at, text in enumerate(texts):
        if found[at] == MISSING and text not in GAPS:
            found[at] = _respelled(variable, text)
    return found


def _respelled(variable: Variable, text: str) -> int:
    """The state that another program rewrote: `yes` as `TRUE`, or `1000` as `1 000`."""
    position = variable.find_state(text)
    if position is None and not np.isnan(number := read_numbers([text])[0]):
        position = variable.find_state(number)
    if position is None and text.casefold() in ("true", "false"):
        position = variable.find_state(text.casefold() == "true")
    return _UNKNOWN if position is None else position


def _reason(variable: Variable, text: str, number: float, with_remedy: bool) -> str:
    try:
        text = str(without_unit(variable, text))
        if not np.isnan(number):
            require_in_range(variable, number)
    except AbduceError as slip:
        return slip.message
    if is_ambiguous(text) and variable.takes_number:
        return f"{variable.name}: {text} could be thousands or a decimal (write it unambiguously)"
    if variable.is_real:
        return f"{variable.name} takes a number, not {text}"
    remedy = f" ({words.suggest(text, variable.states)})" if with_remedy else ""
    return f"{variable.name} has no state {text}{remedy}"
