"""What learning asks of a kind of distribution, and the counting that the kinds share.

Rows of probabilities go through `Discrete.observe`. A kind with other numbers has an `Estimator`.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Bools, Floats, Ints


class Observed(NamedTuple):
    """What the cases that show a whole family say about its `draws`."""

    counts: Floats
    """The draws that were seen."""
    impossible: Ints
    """The cases that a zero rules out. They are not counted."""
    expect: Callable[[Floats], tuple[float, Floats]] | None = None
    """For draws that cannot be seen: their log-likelihood and expected counts, given `draws`."""


class Training(NamedTuple):
    """The cases, and what the expert's numbers are worth beside them."""

    columns: Mapping[str, NDArray[Any]]
    """Codes for every discrete variable, negative if missing, and the readings that there are."""
    weights: Floats | None
    prior: Callable[[Floats], Floats]
    """From the cases that rows state, or NaN, to the imaginary cases that they count as."""
    unnumbered: Container[str]
    """The variables whose numbers only hold a place."""
    imagine: Callable[[Sequence[str]], Mapping[str, NDArray[Any]] | None]
    """Draws of some variables as the expert expects them, or None if the numbers do not say."""


class Axes(NamedTuple):
    """Directions in which the numbers can move, along which a complete case has information 1."""

    row: Ints
    free: Bools
    spans: Mapping[str, slice]
    """Each variable's axes."""
    nudged: Callable[[Floats], Floats]
    """The numbers after a small move."""
    scores: Callable[[Floats], Floats]
    """The derivatives of the log-likelihood of some statistics."""
    errors: Callable[[Floats], Floats] = np.asarray
    """How far a move takes each number, in its standard errors after one case."""


def cell_numbers(columns: Sequence[Ints], sizes: Sequence[int]) -> Ints:
    """Each case's place in a flat table over these columns; one past the end if it has a gap."""
    end = prod(sizes)
    # Narrow integers are several times faster, and whatever a gap wraps around is overwritten.
    cells: Ints = np.zeros(len(columns[0]), np.min_scalar_type(-end - 1))
    signs = columns[0]
    for column, size in zip(columns, sizes, strict=True):
        cells *= size
        cells += column
        signs = signs | column
    np.putmask(cells, signs < 0, end)
    return cells


def count_table(
    columns: Sequence[Ints], sizes: Sequence[int], weights: Floats | None
) -> NDArray[Any]:
    """An axis for each column, over the cases that have them all."""
    counts = np.bincount(cell_numbers(columns, sizes), weights, prod(sizes) + 1)
    return counts[:-1].reshape(sizes)


def distinct_lines(lines: NDArray[np.generic], weights: Floats | None) -> tuple[Ints, Floats]:
    """Where each distinct line first stands, and how many cases it stands for."""
    whole = np.ascontiguousarray(lines).view(f"V{lines.shape[1] * lines.itemsize}")
    _, firsts, kinds = np.unique(whole.ravel(), return_index=True, return_inverse=True)
    return firsts, np.bincount(kinds, weights).astype(float)


def plain(cases: float) -> float:
    """A number of cases to show: without the noise of sums, and an integer if it is whole."""
    rounded = round(float(cases), 6)
    return int(rounded) if rounded.is_integer() else rounded
