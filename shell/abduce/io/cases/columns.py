"""What a cell means, and how a column of any kind becomes states or numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Floats, Ints
from abduce.model.cases import MISSING, Column, code_type
from abduce.model.variable import is_missing
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.extras import require

Keys = NDArray[np.uint64]
Positions = NDArray[np.intp]

GAPS = frozenset(["", *"? * NA N/A n/a #N/A <NA> NaN nan NULL null \\N".split()])  # noqa: SIM905
"""The ways to write that a value is missing."""

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NO_NUMBER = re.compile(r"[A-DF-Za-df-z]|\d-")
_FORMULA = re.compile(r"'*\s*[-+=@].", re.DOTALL)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPACERS = re.compile(r"(?<=\d)[ '’\xa0\u202f](?=\d{3}(?!\d))")
_SAMPLE = 256
_SPREAD = 0x9E3779B97F4A7C15


@dataclass(frozen=True, eq=False, kw_only=True)
class TextColumn(Column):
    """A column in which `?` and `NA` are missing, until a variable has such a state."""

    cells: Column

    @property
    def written(self) -> Column:
        return self.cells


def text_column(found: Sequence[str | None], codes: Ints, mark: str = ".") -> TextColumn:
    """From positions in `found`, which may hold a text twice. States come out sorted."""
    texts = sorted(set(filter(None, found)))
    plain = written = _recoded(found, codes, texts)
    if not GAPS.isdisjoint(texts):
        gaps = GAPS - {"*"} if "**" in texts else GAPS  # A rating in stars.
        plain = _recoded(found, codes, [text for text in texts if text not in gaps])
    return TextColumn(plain.states, plain.codes, mark, cells=written)


def _recoded(found: Sequence[str | None], codes: Ints, states: list[str]) -> Column:
    position: dict[str | None, int] = dict(zip(states, count()))
    lookup = [*map(position.get, found, repeat(MISSING)), MISSING]
    return Column(tuple(states), np.array(lookup, code_type(len(states))).take(codes))


def is_frame(cases: Any) -> bool:
    """Whether it takes narwhals to read, as polars' and Arrow's do. pandas' is a mapping too."""
    kind = type(cases)
    return not hasattr(kind, "items") and hasattr(kind, "columns")


def _from_series(series: Any) -> Column | Floats:
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return as_column(series.to_numpy())
    if series.dtype.is_nested():
        raise _not_a_column(series.name)
    if not (values := series.drop_nulls().unique().to_list()):
        return _labelled((), np.full(len(series), MISSING))
    codes = series.replace_strict(values, range(len(values)), default=MISSING)
    return _labelled(values, codes.to_numpy())


def named_columns(cases: Any) -> list[tuple[str, Any]]:
    if is_frame(cases):
        frame = require("narwhals", "frames", "reading this frame").from_native(cases)
        return [(each.name, _from_series(each)) for each in frame.lazy().collect().iter_columns()]
    if not hasattr(cases, "items"):
        remedy = "give a DataFrame, a dict of lists, or what read_cases returns"
        raise AbduceError("bad-cases", "cases must map each column's name to its values", remedy)
    return [(str(name), values) for name, values in cases.items()]


def column_named(typed: str, names: Sequence[str]) -> str:
    name = words.match(typed.strip(), names)
    if name is None:
        message = f"there is no usable column {typed.strip()}"
        raise AbduceError("unknown-column", message, words.suggest(typed, names))
    return name


def count_of(columns: Mapping[str, Column | Floats]) -> int:
    """The number of cases. Refuses columns that differ in it."""
    size = len(next(iter(columns.values()), ()))
    for name, column in columns.items():
        if len(column) != size:
            first = f"{next(iter(columns))} has {words.count(size, 'case')}"
            raise AbduceError("bad-cases", f"{first}, but {name} has {len(column):,}")
    return size


def as_column(values: Any, name: str = "a column") -> Column | Floats:
    """Floating-point arrays stay numbers, with NaN for missing; all else becomes states."""
    if isinstance(values, Column):
        return values
    if isinstance(values, (str, bytes, dict, set)) or not hasattr(values, "__len__"):
        raise _not_a_column(name)
    if hasattr(type(values), "dtypes") and values.ndim == 1:  # A series of pandas.
        if hasattr(values.dtype, "categories"):
            return _labelled(values.cat.categories, np.asarray(values.cat.codes))
        values = np.asarray(values.array)
    if hasattr(values, "filled"):
        # A masked array, whose hidden values would otherwise count as seen.
        values = values.filled(np.nan) if values.dtype.kind == "f" else values.tolist()
    if hasattr(type(values), "null_count"):  # A series of polars or Arrow.
        narwhals = require("narwhals", "frames", "reading this column")
        return _from_series(narwhals.from_native(values, series_only=True).alias(name))
    array = np.asarray(values) if hasattr(values, "__array__") else None
    if array is None or array.dtype == object:
        objects = np.fromiter(values, object, len(values)) if array is None else array
        return _from_objects(objects, name)
    if array.ndim != 1:
        raise _not_a_column(name)
    if array.dtype.kind == "f":
        return array.astype(float, copy=False)
    if array.dtype.kind in "biu":
        codes, examples = distinct(array.astype(np.uint64))
        return _labelled(array[examples].tolist(), codes)
    return _from_objects(array.astype(str).astype(object), name)


def _from_objects(objects: Any, name: str) -> Column:
    if objects.ndim != 1:
        raise _not_a_column(name)
    # A long column mostly repeats a few objects, and addresses compare faster than strings.
    if len(objects) > 4 * _SAMPLE and len(set(map(id, objects[:_SAMPLE]))) <= _SAMPLE // 4:
        addresses = np.frombuffer(objects.tobytes(), np.uintp).astype(np.uint64, copy=False)
        codes, examples = distinct(addresses)
        return _labelled(objects[examples], codes)
    code_of: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, objects.tolist()), np.intp, len(objects))
    except TypeError:
        raise _not_a_column(name) from None
    return _labelled(code_of, codes)


def _labelled(values: Iterable[Any], codes: Ints) -> Column:
    found = [
        each.strip() if type(each) is str else None if is_missing(each) else as_text(each)
        for each in values
    ]
    return text_column(found, codes)


def as_text(value: Any) -> str:
    """Whole numbers lose the `.0` that pandas gives them in a column with gaps."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def numbers_of(column: Column) -> Floats:
    """The number that each of the column's states spells, or NaN."""
    return read_numbers(column.states, column.decimal_mark)


def as_written(column: Column | Floats) -> Column | Floats:
    return column.written if isinstance(column, Column) else column


def _not_a_column(name: str) -> AbduceError:
    return AbduceError("bad-cases", f"{name} must be a sequence with one value for each case")


def is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def defused(cell: str) -> str:
    """With the apostrophe that keeps a spreadsheet from reading the cell as a formula."""
    return f"'{cell}" if is_formula(cell) else cell


def restored(cell: str) -> str:
    """A cell without its padding, or the apostrophe that `defused` gave it."""
    cell = cell.removeprefix("\ufeff").strip()
    return cell[1:].lstrip() if cell[:1] == "'" and is_formula(cell[1:]) else cell


def read_numbers(cells: Sequence[str], file_mark: str = ".") -> Floats:
    """The number in each of a column's cells: NaN if it has none, or could have two.

    `1,234` is read only if the column's other cells, or else the file's decimal mark, show what
    the comma is. It is a thousand only beside a cell such as `1,234.5`, since people mix marks.
    """
    if all(map(_NO_NUMBER.search, cells)):
        return np.array([math.nan] * len(cells))
    everything = "".join(cells)
    if file_mark == "." and "," not in everything and "_" not in everything:
        with suppress(ValueError):
            found = np.array([math.nan if cell in GAPS else float(cell) for cell in cells])
            return np.where(np.isfinite(found), found, math.nan)
    cells = [
        _SPACERS.sub("", cell if cell.isascii() else cell.translate(words.NARROW)) for cell in cells
    ]
    marks = marks_shown(cells)
    if not marks and (file_mark == "," or "," not in everything):
        marks = {file_mark}
    mark = marks.pop() if len(marks) == 1 else ""
    grouped = bool(mark) and any(
        _GROUPED[mark].fullmatch(cell) and not is_ambiguous(cell) for cell in cells
    )
    return np.array([_number(cell, mark, grouped) for cell in cells])


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    return {_decimal_marks(cell) for cell in cells if not is_ambiguous(cell)} - {""}


def is_ambiguous(cell: str) -> bool:
    return bool(_EITHER.fullmatch(cell))


def _decimal_marks(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "," if "," in cell else "." if "." in cell else ""
    return "".join(mark for mark, grouped in _GROUPED.items() if grouped.fullmatch(cell))


def _number(cell: str, mark: str, grouped: bool) -> float:
    if not is_ambiguous(cell):
        mark = _decimal_marks(cell)
        if not mark and not _NUMBER.fullmatch(cell):
            return math.nan
    elif not mark or not (grouped or mark in cell):
        return math.nan
    plain = cell.replace(".", "").replace(",", ".") if mark == "," else cell.replace(",", "")
    return float(plain) if math.isfinite(float(plain)) else math.nan


def distinct(keys: Keys) -> tuple[Positions, Positions]:
    """A code for each key, and for each code the position of a key that has it. Does not sort."""
    codes, examples, clashed = _hashed(keys, _SPREAD, min(12, len(keys).bit_length() + 1))
    spread = _SPREAD
    while len(clashed):
        spread = spread * _SPREAD % 2**64
        more, others, again = _hashed(keys[clashed], spread, len(clashed).bit_length() + 1)
        codes[clashed] = more + len(examples)
        examples = np.concatenate([examples, clashed[others]])
        clashed = clashed[again]
    return codes, examples


def _hashed(keys: Keys, spread: int, bits: int) -> tuple[Positions, Positions, Positions]:
    """One round through a hash table; the keys that lost their slot are returned last."""
    mixed = keys * np.uint64(spread)
    mixed >>= np.uint64(64 - bits)
    slots = mixed.view(np.int64)
    table = np.full(2**bits, -1)
    table[slots] = np.arange(len(keys))
    taken = np.flatnonzero(table >= 0)
    examples = table[taken]
    table[taken] = np.arange(len(taken))
    codes = table.take(slots)
    return codes, examples, np.flatnonzero(keys[examples].take(codes) != keys)
