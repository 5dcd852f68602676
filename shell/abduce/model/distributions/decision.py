"""What makes a network an influence diagram: decisions, and the utilities of their outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from abduce.model.arrays import Floats
from abduce.model.distributions.base import Distribution, Sizes, Variables
from abduce.model.distributions.table import Tabular
from abduce.model.expressions import Amount, Expression, Parameters
from abduce.model.variable import Variable
from abduce.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class Decision(Distribution):
    """Its states are the options, and its parents are what is known when it is taken."""

    is_decision: bool = True
    obstacle: str = "it is a decision, and only a consultation works out its policy"
    """Why it has no probabilities."""

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return size > 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Utility(Tabular):
    """What each combination of its parents' states is worth. A network's utilities add up."""

    amounts: Sequence[float]
    """One for each line written. An `Amount` remembers its expression."""
    row_lines: Sequence[int] = ()
    node: Variable | None = None
    """Its label and its place in the file, while it is kept apart from the variables."""

    has_numbers: ClassVar[bool] = True
    is_utility: ClassVar[bool] = True
    number_fields: ClassVar[tuple[str, ...]] = ("amounts", "row_of")

    @cached_property
    def values(self) -> Floats:
        """With an axis for each parent."""
        return np.array(self.amounts, float)[self.row_of, ...]

    @property
    def row_count(self) -> int:
        return len(self.amounts)

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return self.parents, ["utility"]

    def entries(self, row: int) -> list[str]:
        return [f"{self.amounts[row]:.12g}"]

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return not size and self.row_of.shape == tuple(parent_sizes.values())

    @property
    def expressions(self) -> list[Expression]:
        return [each.expression for each in self.amounts if isinstance(each, Amount)]

    def renamed_parameters(self, names: Mapping[str, str]) -> Self:
        amounts = [a.renamed(names) if isinstance(a, Amount) else a for a in self.amounts]
        return replace(self, amounts=amounts)

    def with_parameters(self, parameters: Parameters) -> Self:
        amounts = [a.at(parameters) if isinstance(a, Amount) else a for a in self.amounts]
        return replace(self, amounts=amounts)
