"""Cases that are the steps of a log, and the column that says whose log each row belongs to."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from abduce.io.cases.columns import as_column, column_named, named_columns
from abduce.io.cases.reader import CaseFile
from abduce.model.arrays import Ints
from abduce.model.cases import Column
from abduce.model.network import Network
from abduce.support.errors import AbduceError


def require_log(network: Network | None, sequence: str | None, cases: Any = None) -> None:
    """Refuses what would put the rows at the wrong steps."""
    if not (network and network.is_dynamic):
        if sequence is not None:
            message = "only a knowledge base that runs through time takes its cases in sequences"
            remedy = "give it a `previous` parent, or leave out the sequence"
            raise AbduceError("not-dynamic", message, remedy)
    elif isinstance(cases, CaseFile) and cases.empty_rows and sequence is None:
        message = f"{cases.file} was read without its empty rows, which are steps in a log"
        raise AbduceError("bad-cases", message, "read it with log=True")


def require_one_unit(cases: Any, unused: Iterable[str]) -> None:
    """Refuses to run units together that an unused column `sequence` seems to tell apart."""
    for name in (each for each in unused if names_units(each)):
        size = len(dict(named_columns(cases))[name])
        if 1 < len(units_in(cases, name, size)[0]) < size:
            message = f"the column {name} seems to tell several units apart"
            remedy = f"give --sequence {name} if it does, or else --ignore {name}"
            raise AbduceError("no-sequence", message, remedy)


def names_units(column: str) -> bool:
    return column.strip().casefold() == "sequence"


def units_in(cases: Any, sequence: str | None, size: int) -> tuple[dict[Hashable, Ints], Ints]:
    """The rows of each unit that the column `sequence` names, and the rows that name none."""
    if sequence is None:
        return {"": np.arange(size)} if size else {}, np.arange(0)
    columns = dict(named_columns(cases))
    name = column_named(sequence, list(columns))
    column = as_column(columns[name], name)
    labels: list[Any]
    if isinstance(column, Column):
        labels, codes = list(column.written.states), column.written.codes
    else:
        found, codes = np.unique(column, return_inverse=True)
        labels, codes = found.tolist(), np.where(np.isnan(column), -1, codes)
    if len(codes) != size:
        raise AbduceError("bad-cases", f"{name} has {len(codes):,} rows, but the log has {size:,}")
    order = np.argsort(codes, kind="stable")
    nameless, *groups = np.split(order, codes[order].searchsorted(np.arange(len(labels))))
    return {label: rows for label, rows in zip(labels, groups, strict=True) if len(rows)}, nameless
