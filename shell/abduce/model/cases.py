"""Many cases at once, as the sampler makes them and as learning and scoring take them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Bools, Floats, Ints

MISSING = -1


@dataclass(frozen=True, eq=False)
class Column(Sequence[str | None]):
    """A column of states, kept as small integers: positions in `states`, or `MISSING`."""

    states: tuple[str, ...]
    codes: Ints
    decimal_mark: str = "."
    """That of its file, for states that spell numbers."""

    @property
    def written(self) -> "Column":
        """The same cells, with any marks of a gap, such as `NA`, as states."""
        return self

    def __len__(self) -> int:
        return len(self.codes)

    @overload
    def __getitem__(self, at: int) -> str | None: ...
    @overload
    def __getitem__(self, at: slice | Ints) -> "Column": ...
    def __getitem__(self, at: int | slice | Ints) -> "str | Column | None":
        if isinstance(at, slice | np.ndarray):
            return Column(self.states, self.codes[at])
        code = int(self.codes[at])
        return None if code == MISSING else self.states[code]

    def __iter__(self) -> Iterator[str | None]:
        return map([*self.states, None].__getitem__, self.codes.tolist())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array([*self.states, None], dtype=dtype or object)[self.codes]


class Cases(dict[str, Column | Floats]):
    """Columns by name. A real variable's column is an array, with NaN where it is missing."""

    @property
    def count(self) -> int:
        return len(next(iter(self.values()), ()))

    def to_frame(self, library: str | None = None) -> Any:
        """For pandas or polars. States become categories, in their order."""
        from abduce.support.extras import frame

        states = {name: each.states for name, each in self.items() if isinstance(each, Column)}
        columns = {name: list(each) if name in states else each for name, each in self.items()}
        return frame(columns, library, states)

    def __repr__(self) -> str:
        return f"<Cases: {self.count:,} of {len(self):,} columns>"


Columns = Mapping[str, Any]
"""What the engine takes for each variable: state codes, readings, or a line of weights a case."""


@lru_cache
def code_type(states: int) -> np.dtype[np.signedinteger]:
    """The smallest integers that hold `MISSING` and that many states."""
    return np.min_scalar_type(-max(states, 1))


def as_weights(column: NDArray[Any], size: int) -> Floats:
    """A line of weights for each case, from a column that may hold codes."""
    return column if column.ndim == 2 else np.vstack([np.eye(size), np.ones(size)])[column]


def gap_in(column: NDArray[Any]) -> float:
    """What stands for a missing value, among readings or among codes."""
    return np.nan if column.dtype.kind == "f" else MISSING


def is_filled(column: NDArray[Any]) -> Bools:
    return np.asarray(~np.isnan(column) if column.dtype.kind == "f" else column != MISSING)
