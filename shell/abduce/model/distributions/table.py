"""Rows that are picked by the parents' states, and the conditional probability table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from abduce.model.arrays import Floats, Ints, alike
from abduce.model.distributions.base import (
    Cut,
    Discrete,
    Distribution,
    Number,
    Orders,
    Sizes,
    States,
    Variables,
)
from abduce.model.distributions.fitting import Observed, cell_numbers, count_table
from abduce.model.variable import Variable
from abduce.support.caching import cached_property


@dataclass(frozen=True, eq=False, kw_only=True)
class Tabular(Distribution):
    row_of: Ints
    """The row for each combination, an axis for each discrete parent. `*` and `otherwise` share."""

    @property
    def discrete_parents(self) -> tuple[str, ...]:
        return self.parents

    def labels(self, row: int, variables: Variables) -> list[str]:
        """Each parent's state. `*` is whatever earlier rows leave."""
        return [
            variables[parent].states[at[0]] if len(at) and (at == at[0]).all() else "*"
            for parent, at in zip(
                self.discrete_parents, np.argwhere(self.row_of == row).T, strict=True
            )
        ]

    def reordered(self, orders: Orders) -> Self:
        row_of = self.row_of
        for axis, parent in enumerate(self.discrete_parents):
            row_of = np.take(row_of, orders[parent], axis) if parent in orders else row_of
        return replace(super().reordered(orders), row_of=row_of)

    def _constant_along(self, values: Floats) -> list[str]:
        """The discrete parents, one for each leading axis, with which the values do not change."""
        axes = enumerate(self.discrete_parents)
        return [parent for axis, parent in axes if alike(values, values.take([0], axis)).all()]


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Tabular, Discrete):
    """A single factor."""

    number_fields: ClassVar[tuple[str, ...]] = ("rows", "row_of", "cases")

    @classmethod
    def of(cls, variable: str, parents: Sequence[str], values: Floats) -> Self:
        """From a full table, with a row of its own for each combination."""
        rows = np.array(values, dtype=float).reshape(-1, values.shape[-1])
        row_of = np.arange(len(rows)).reshape(values.shape[:-1])
        return cls(variable, tuple(parents), rows=rows, row_of=row_of)

    @cached_property
    def values(self) -> Floats:
        values: Floats = self.rows.take(self.row_of, axis=0)
        values.setflags(write=False)
        return values

    def expand(self, parent_sizes: Sequence[int]) -> Floats:
        return self.values

    @property
    def keyword(self) -> str:
        return "table" if self.parents else "prior"

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return self.parents, variables[self.variable].states

    def caption(self, row: int, variables: Variables) -> str:
        pairs = zip(self.parents, self.labels(row, variables), strict=True)
        given = ", ".join(f"{parent} = {state}" for parent, state in pairs if state != "*")
        return given or "otherwise" * bool(self.parents)

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return self.rows.shape[1:] == (size,) and self.row_of.shape == tuple(parent_sizes.values())

    def possible_states(self, possible: Mapping[str, States]) -> States | None:
        rows = self.rows
        if not possible.keys().isdisjoint(self.parents):
            reached = self.row_of
            for axis, parent in enumerate(self.parents):
                if parent in possible:
                    reached = reached.take(possible[parent], axis)
            rows = rows.take(reached.ravel(), 0)
        total = np.ones(len(rows)) @ rows  # Several times faster than `any` down the columns.
        return None if total.all() else tuple(np.flatnonzero(total).tolist())

    def always_allows(self, weights: Sequence[float]) -> bool:
        return bool(np.count_nonzero(self.rows.dot(weights)) == len(self.rows))

    def factor(self, key: Any, sizes: Sizes) -> Floats:
        return self.values

    def add_gradient(self, key: Any, by_factor: Floats, total: Floats) -> None:
        np.add.at(total, self.row_of.ravel(), by_factor.reshape(-1, total.shape[1]))

    def observe(self, codes: Mapping[str, Ints], sizes: Sizes, weights: Floats | None) -> Observed:
        family, counts = (*self.parents, self.variable), np.zeros(self.rows.shape)
        columns, shape = [codes[name] for name in family], [sizes[name] for name in family]
        self.add_gradient(None, count_table(columns, shape, weights), counts)
        if not counts[self.rows == 0].any():
            return Observed(counts, np.zeros(0, int))
        is_zero = np.append(self.values == 0, False)
        return Observed(
            counts * (self.rows > 0), np.flatnonzero(is_zero[cell_numbers(columns, shape)])
        )

    def rows_in(self, key: Any, cut: Cut) -> Collection[int]:
        return set(np.unique(self.row_of[cut[:-1]]).tolist())

    @property
    def full_table(self) -> Floats:
        return self.values

    def averaged(self, beliefs: Mapping[str, Floats]) -> Self:
        values = self.values
        for axis, parent in reversed(list(enumerate(self.parents))):
            if parent in beliefs:
                values = np.tensordot(beliefs[parent], values, (0, axis))
        return self.of(self.variable, [p for p in self.parents if p not in beliefs], values)

    def idle_parents(self, sizes: Sizes) -> list[str]:
        return [] if self.uses else self._constant_along(self.values)

    def number(self, row: int, state: int, variables: Mapping[str, Variable]) -> Number:
        """`P(Lights = dim | Battery = weak)`."""
        effect, shape = variables[self.variable].phrase(state), self.row_of.shape
        cells = (self.row_of.ravel() == row).nonzero()[0].tolist()
        given, covered, stride = [], 1, self.row_of.size
        for parent, size in zip(self.parents, shape, strict=True):
            stride //= size
            if len(states := {cell // stride % size for cell in cells}) == 1:
                given.append(variables[parent].phrase(*states))
            else:
                covered *= size
        condition = ", ".join(given) if len(cells) == covered else "the other cases"
        return Number(f"P({effect} | {condition})" if condition else f"P({effect})")
