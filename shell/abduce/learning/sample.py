"""Cases in the form that learning takes, which remember where each came from."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np

from abduce.io.cases import coding
from abduce.io.cases.coding import place_of
from abduce.io.cases.columns import (
    as_column,
    as_text,
    as_written,
    column_named,
    is_ambiguous,
    named_columns,
    numbers_of,
)
from abduce.io.cases.logs import require_log, require_one_unit, units_in
from abduce.io.cases.reader import CaseFile
from abduce.learning.outcome import note, warning
from abduce.learning.settings import Settings
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.cases import MISSING, Column, Columns, is_filled
from abduce.model.distributions.fitting import distinct_lines, plain
from abduce.model.network import Network
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic

_STANDARD = ("numcases", "_weight")
"""Netica's and pgmpy's."""
_COUNT = re.compile(
    r"(?i)((n|no|num|number)[\W_]*(of)?[\W_]*)?(cases|obs)|(case|row)?[\W_]*counts?"
    r"|n|freq|frequency|tally|occurrences"
)
_WEIGHT = re.compile(r"(?i)(case|row|sample|sampling|survey)[\W_]*(weights?|wt)|weights|wgt")
_HEAVIEST = 1e15
"""Past this, adding one case changes nothing."""
_SPARSEST = 4
"""A table of counts lists at least one in this many of the possible combinations."""


class Weights(NamedTuple):
    column: str = ""
    values: Floats | None = None
    notes: tuple[Diagnostic, ...] = ()


class Sample(NamedTuple):
    columns: Columns
    size: int
    place: Callable[[int], str]
    notes: tuple[Diagnostic, ...] = ()
    weights: Floats | None = None
    """How many cases each row stands for, if not one. None of them is 0."""
    origins: Ints | None = None
    """Where each row stood among the cases as they were given, if some are left out."""
    starts: Bools | None = None
    """In a log, the rows that are the first step of a unit. Each unit's rows are together."""

    @property
    def total(self) -> float:
        return self.size if self.weights is None else plain(self.weights.sum())

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def cases_in(self, rows: Ints) -> float:
        return plain(self.weights_of(rows).sum())

    def subset(self, rows: Ints) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[rows]
        origins = rows if self.origins is None else self.origins[rows]
        return type(self)(
            columns, len(rows), lambda at: self.place(int(rows[at])), (), weights, origins
        )


def sample_of(
    cases: Any, encoded: coding.Encoded, weights: Weights, notes: Sequence[Diagnostic]
) -> Sample:
    """Refuses a cell that is no state of its variable. A blank row is no case."""
    encoded.require_clean(cases)
    filled = np.zeros(encoded.size, bool)
    for column in encoded.columns.values():
        filled |= is_filled(column)
    counts = weights.values
    if counts is not None and len(counts) != encoded.size:
        message = f"there are {words.count(encoded.size, 'row')}, but {len(counts):,} weights"
        raise AbduceError("bad-cases", message)
    kept = filled if counts is None else filled & (counts > 0)
    if not (count := np.count_nonzero(kept)):
        raise no_cases(cases)
    on_layout = cases.notes if isinstance(cases, CaseFile) else []
    notes = [*(note("layout", each) for each in on_layout), *weights.notes, *notes]
    sample = Sample(encoded.columns, encoded.size, partial(coding.place_of, cases), (), counts)
    if blank := int(np.count_nonzero(~filled)):
        notes.append(note("blank-row", f"skipped {words.count(blank, 'row')} with no values"))
    if count < encoded.size:
        sample = sample.subset(np.flatnonzero(kept))
    return sample._replace(notes=tuple(notes))


def no_cases(cases: Any) -> AbduceError:
    where = cases.file if isinstance(cases, CaseFile) else "the data"
    return AbduceError("no-cases", f"there are no cases in {where}")


def refuse_decisions(network: Network) -> None:
    if special := [*network.decisions, *network.utilities]:
        listed = words.listing(special)
        message = f"nothing is learned or evaluated beside decisions or utilities: {listed}"
        remedy = "use the chance variables in a file of their own, and `include` that in this one"
        raise AbduceError("has-decisions", message, remedy)


def sample_for(network: Network, cases: Any, settings: Settings | None = None) -> Sample:
    """The cases as they bear on this network, with a note of the columns that go unused."""
    refuse_decisions(network)
    settings = settings or Settings()
    require_log(network, sequence := settings.sequence, cases)
    if network.is_dynamic:
        if settings.weight:
            raise AbduceError("bad-weight", "the steps of a log have no weights", "leave them out")
        settings = replace(settings, weight="", sequence=None)
    columns, weights = columns_of(cases, settings, network.variables)
    encoded = coding.encode(network, columns)
    if sequence is None and network.is_dynamic:
        require_one_unit(columns, encoded.unused)
    elif sequence is not None:
        sequence = column_named(sequence, [name for name, _ in named_columns(cases)])
        encoded = encoded._replace(unused=[name for name in encoded.unused if name != sequence])
    notes = []
    if encoded.unused:
        unused = words.listing(encoded.unused)
        lacking = [name for name in network.present if name not in encoded.columns]
        guesses = [
            f"is {name} meant to be {close}?"
            for name in encoded.unused[:8]
            if (close := words.nearest(name, lacking))
        ]
        message = f"left out the columns that are not variables: {unused}"
        notes.append(note("unused-column", message, " ".join(guesses)))
    sample = sample_of(cases, encoded, weights, notes)
    return _as_log(sample, cases, encoded, sequence) if network.is_dynamic else sample


def _as_log(filled: Sample, cases: Any, encoded: coding.Encoded, sequence: str | None) -> Sample:
    """With the blank rows back in as steps, and the rows sorted by unit."""
    units, nameless = units_in(cases, sequence, encoded.size)
    for row in nameless if filled.origins is None else np.intersect1d(nameless, filled.origins):
        message = f"{place_of(cases, int(row))}: this row does not say which {sequence} it is about"
        raise AbduceError("no-sequence", message, "fill in that column on every row")
    rows = np.concatenate(list(units.values()))
    log = Sample(encoded.columns, encoded.size, partial(place_of, cases)).subset(rows)
    notes = tuple(each for each in filled.notes if each.code != "blank-row")
    return log._replace(notes=notes, starts=np.isin(rows, [own[0] for own in units.values()]))


def columns_of(
    cases: Any, settings: Settings, variables: Collection[str]
) -> tuple[dict[str, Any], Weights]:
    """The columns to learn from, and apart from them the weights."""
    require_log(None, settings.sequence)
    columns: dict[str, Any] = {}
    for name, values in named_columns(cases):
        # macOS parts an accent from its letter, and nobody would type the name so.
        if columns.setdefault(normalize("NFC", name), values) is not values:
            raise AbduceError("duplicate-column", f"more than one column is named {name}")
    ignored = {column_named(each, list(columns)) for each in settings.ignore}
    columns = {name: values for name, values in columns.items() if name not in ignored}
    weights = weights_in(cases, columns, settings.weight, variables)
    return {name: values for name, values in columns.items() if name != weights.column}, weights


def weights_in(
    cases: Any, columns: Mapping[str, Any], chosen: str | None, variables: Collection[str]
) -> Weights:
    """From the chosen column, or else from one that holds counts and is none of the variables."""
    if chosen == "":
        return Weights()
    spare = [name for name in columns if words.match(name.strip(), variables) is None]
    if chosen is None:
        named = [name for name in spare if name.strip().casefold() in _STANDARD]
    else:
        named = [column_named(chosen, list(columns))]
    if not named:
        return _unannounced(columns, spare)
    name = named[0]
    if len(named) > 1:
        message = f"both {words.listing(named)} could be the weights"
        raise AbduceError("bad-weight", message, "choose one with --weight, and ignore the other")
    if name not in spare:
        raise AbduceError("bad-weight", f"{name} is a variable, so it cannot be the weights too")
    column = as_column(columns[name], name)
    values = readings_of(column)
    if len(bad := np.flatnonzero(~((values >= 0) & (values <= _HEAVIEST)))):
        row = int(bad[0])
        cell = as_written(column)[row]
        found = "missing" if cell is None or cell != cell else as_text(cell)
        found += ", which could be thousands or a decimal" * is_ambiguous(found)
        raise AbduceError(
            "bad-weight",
            f"{place_of(cases, row)}: the weight {name} is {found}",
            f"give the number of cases that the row stands for, from 0 to {_HEAVIEST:g}",
        )
    notes = [note("weights", _account(name, values))]
    if values.max(initial=0) < 1 and 0 < values.sum() < 1.01:
        message = f"{name} holds shares, so the whole file counts as one case at most"
        notes.append(warning("weights", message, "multiply them by the number of cases"))
    return Weights(name, values, tuple(notes))


def _unannounced(columns: Mapping[str, Any], spare: list[str]) -> Weights:
    """Refuses to guess where both the name and the layout suggest counts. Either alone is noted.

    A factorial experiment that measures a `Frequency` looks just like a table of counts.
    """
    doubts, names = [], list(columns)
    for name in spare:
        is_count, is_weight = (bool(each.fullmatch(name.strip())) for each in (_COUNT, _WEIGHT))
        may_weigh = name.strip().casefold() in ("weight", "wt", "w")
        if not (is_count or is_weight or may_weigh or name in (names[0], names[-1])):
            continue
        column = as_column(columns[name], name)
        if isinstance(column, Column) and np.isnan(numbers_of(column)).all():
            continue
        values = readings_of(column)
        known = values[~np.isnan(values)]
        if len(known) <= len(values) / 2 or not 0 <= known.min() <= known.max() <= _HEAVIEST:
            continue
        if (is_count or is_weight) and (values != 1).any() and _is_table(columns, name):
            raise AbduceError(
                "ambiguous-counts",
                f"{name} could be how many cases each row stands for, or something measured:"
                " the other columns list each combination once",
                f"give --weight {shlex.quote(name)} if it counts cases, or --weight '' if each"
                " row is one case (in Python, weight=)",
            )
        is_whole = bool((np.floor(known) == known).all())
        may_count = is_whole and known.max() > 1 and (np.diff(known) != 1).any()
        if is_count or is_weight or ((may_count or may_weigh) and _is_table(columns, name)):
            message = f"{name} looks like counts, but each row was taken as one case"
            remedy = f"if it says how many cases a row stands for, give --weight {name}"
            doubts.append(warning("counts", f"{message}; {remedy}"))
    return Weights(notes=tuple(doubts))


def _is_table(columns: Mapping[str, Any], without: str) -> bool:
    """Whether the other columns list their combinations, each one once."""
    codes, combinations, rows = [], 1, len(columns[without])
    for name in (each for each in columns if each != without):
        column = as_column(columns[name], name)
        if isinstance(column, Column):
            found, kinds = column.codes, len(column.states) + int(column.codes.min() == MISSING)
        else:
            found = np.unique(column, return_inverse=True)[1]
            kinds = int(found.max()) + 1
        combinations *= kinds
        is_identifier = kinds == rows and len(columns) > 2
        if is_identifier or len(found) != rows or combinations > _SPARSEST * rows:
            return False
        codes.append(found)
    if not 1 < rows <= combinations:
        return False
    return len(distinct_lines(np.column_stack(codes), None)[0]) == rows


def _account(name: str, values: Floats) -> str:
    cases = words.count(plain(values.sum()), "case")
    return f"took {name} as the weights, which makes {cases} of {words.count(len(values), 'row')}"


def readings_of(column: Column | Floats) -> Floats:
    """The number in each case, or NaN."""
    if isinstance(column, Column):
        return np.append(numbers_of(column), np.nan)[column.codes]
    return column
