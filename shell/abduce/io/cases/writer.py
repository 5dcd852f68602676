"""Writes cases as comma-separated text in which no cell is a spreadsheet formula."""

import os.path
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from abduce.io.cases.columns import (
    as_column,
    as_written,
    count_of,
    defused,
    is_frame,
    named_columns,
)
from abduce.model.arrays import Floats
from abduce.model.cases import Column
from abduce.support import files
from abduce.support.errors import AbduceError
from abduce.support.files import network_format

_CELLS_AT_ONCE = 2**20
# Semicolons and tabs too: where those separate, what follows one would start a cell.
_NEEDS_QUOTES = re.compile(r'[,;\t"\n\r]')
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SPECIAL = re.compile(r"""[-+=@,;\t"\n\r]""")


@contextmanager
def output(path: files.StrPath | None, replace: bool = False) -> Iterator[Callable[[str], object]]:
    """Writes to the file, which appears only once it is complete, or else to standard output."""
    if path is not None and network_format(path) and os.path.lexists(path):
        message = f"{path} is a knowledge base, and the cases would replace it"
        raise AbduceError("would-overwrite", message, "name a .csv file")
    with nullcontext(sys.stdout) if path is None else files.writing(path, replace) as stream:
        if stream.isatty():
            yield lambda text: stream.write(_CONTROL.sub(lambda code: ascii(code[0])[1:-1], text))
        else:
            yield stream.write


def write_cases(cases: Any, path: files.StrPath | None = None, *, replace: bool = False) -> None:
    """A mapping from column name to values, as a DataFrame is, or a stream of such chunks."""
    with output(path, replace) as write:
        names: list[str] | None = None
        for chunk in [cases] if hasattr(cases, "items") or is_frame(cases) else cases:
            columns = {name: as_column(values, name) for name, values in named_columns(chunk)}
            size = count_of(columns)
            if names is None:
                write(header_text(names := list(columns)))
            if list(columns) != names:
                raise AbduceError("bad-cases", "every chunk must have the same columns")
            step, blank = max(1, _CELLS_AT_ONCE // max(1, len(names))), "," * (len(names) - 1)
            for start in range(0, size, step):
                rows = each_row(list(columns.values()), slice(start, start + step))
                first = columns[names[0]]
                if (not isinstance(first, Column) or first.codes.min() < 0) and blank in rows:
                    # A row of empty cells would not be read back as a case.
                    gap = "NA" if isinstance(first, Column) and "?" in first.states else "?"
                    rows = [gap + row if row == blank else row for row in rows]
                write("\n".join(rows) + "\n")


def header_text(names: Iterable[str]) -> str:
    return ",".join(map(cell_text, names)) + "\n"


def each_row(columns: Sequence[Column | Floats], rows: slice = slice(None)) -> list[str]:
    pieces = _pieces([as_written(column)[rows] for column in columns])
    return list(map(",".join, zip(*pieces, strict=True)))


def numbers_text(table: Floats) -> list[str]:
    """Each row, in the fewest digits that read back the same. What is not finite is left blank."""
    from orjson import OPT_SERIALIZE_NUMPY, dumps

    text = dumps(np.ascontiguousarray(table) + 0.0, option=OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", "").split("],[")[: len(table)]


def _pieces(columns: list[Column | Floats]) -> Iterator[list[str]]:
    """Each row's text in pieces. Neighbours with few states share one, as joining is the cost."""
    most = len(columns[0]) // 16
    texts: list[str] = []
    codes: Any = None
    for column in columns:
        if isinstance(column, Column):
            own = list(column.states)
            if _SPECIAL.search("".join(own)):
                own = list(map(cell_text, own))
            own.insert(0, "")
            if texts and len(texts) * len(own) <= most:
                codes = codes * len(own) + column.codes + 1
                texts = [f"{left},{right}" for left in texts for right in own]
                continue
        if texts:
            yield np.array(texts, object).take(codes).tolist()
        if isinstance(column, Column):
            texts, codes = own, column.codes.astype(np.intp) + 1
        else:
            texts = []
            yield numbers_text(column[:, None])
    if texts:
        yield np.array(texts, object).take(codes).tolist()


def cell_text(cell: str) -> str:
    cell = defused(cell)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
