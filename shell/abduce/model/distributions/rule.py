"""What the kinds with conditions share, and the plainest of them: the rule."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.distributions.base import (
    Cut,
    Discrete,
    Distribution,
    Helper,
    Orders,
    Part,
    Persistence,
    Sizes,
    States,
    Variables,
)
from abduce.model.distributions.conditions import (
    Condition,
    Count,
    Member,
    Wiring,
    reordered,
    spelled,
    variables_in,
)
from abduce.model.distributions.fitting import Observed
from abduce.model.distributions.table import Table
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support import limits
from abduce.support.errors import TooLarge

LARGEST_UNFOLDED = 4096
"""The probabilities of the largest table that an export writes in place of helper nodes."""
_WIDEST_SWEEP, _DRAWS = 4096, 200


def _size(member: Member, sizes: Sizes) -> int:
    return sizes[member] if isinstance(member, str) else member.size


@dataclass(frozen=True, eq=False, kw_only=True)
class Conditional(Discrete):
    """The variable depends on its parents only through whether some conditions hold.

    Its parts are the counters of those conditions, and then the subclass's own. For those alone,
    the subclass gives `own_factor` and `add_own_gradient`.
    """

    conditions: tuple[Condition, ...]

    def factor(self, key: Any, sizes: Sizes) -> Floats:
        is_count = isinstance(key, Count)
        return key.factor(self.rows.dtype) if is_count else self.own_factor(key, sizes)

    def add_gradient(self, key: Any, by_factor: Floats, total: Floats) -> None:
        if not isinstance(key, Count):
            self.add_own_gradient(key, by_factor, total)

    def rows_in(self, key: Any, cut: Cut) -> Collection[int]:
        return () if isinstance(key, Count) else super().rows_in(key, cut)

    def own_factor(self, key: Any, sizes: Sizes) -> Floats:
        """As it stands, the key gives the row for each cell of the part."""
        return np.asarray(self.rows[key])

    def add_own_gradient(self, key: Any, by_factor: Floats, total: Floats) -> None:
        np.add.at(total, key, by_factor)

    def unfolded(self, sizes: Sizes, helper: Callable[[int], str]) -> list[Distribution] | None:
        """Each part is the table of the last member of its scope."""
        if prod(sizes[each] for each in (*self.parents, self.variable)) <= LARGEST_UNFOLDED:
            return None
        parts = self.parts(self.parents, {}, sizes)
        helpers = {each: None for part in parts for each in part.scope if isinstance(each, Helper)}
        if not helpers:
            return None
        if sum(prod(_size(e, sizes) for e in part.scope) for part in parts) > limits.TABLE_ENTRIES:
            raise TooLarge(
                f"even with helper nodes for {self.variable}, its tables would be over the limit"
                f" of {limits.TABLE_ENTRIES:,} probabilities",
                "a .kb file holds it",
            )
        names: dict[Member, str] = {each: helper(each.size) for each in helpers}
        tables: list[Distribution] = []
        for scope, key in parts:
            *parents, name = (names.get(each) or str(each) for each in scope)
            tables.append(Table.of(name, parents, self.factor(key, sizes)))
        return tables

    def carried_states(self, state: int | None) -> int:
        return 2 if self.parents else 0

    def predict(self, beliefs: Mapping[str, Any], sizes: Sizes, dtype: type = float) -> Any:
        """Where that is costly it is rough, from a few draws, and any state is possible."""
        if self._widest(sizes) <= _WIDEST_SWEEP:
            return super().predict(beliefs, sizes, dtype)
        cases, random = len(beliefs[self.parents[0]]), np.random.default_rng(0)
        if dtype is bool:
            return np.ones((cases, self.rows.shape[1]), bool)
        worlds = Worlds(sizes, cases * _DRAWS)
        for parent in sorted(self.parents):
            # The cases share their draws, so that they differ only where their beliefs do.
            below = beliefs[parent].cumsum(axis=1)[:, :-1, None] < random.random(_DRAWS)
            worlds.assign(parent, below.sum(axis=1).ravel())
        return self.chances(worlds).reshape(-1, cases, _DRAWS).mean(axis=2).T

    def _widest(self, sizes: Sizes) -> int:
        """The most entries that taking in the parts, one by one, holds at a time."""
        scopes = [part.scope for part in self.parts(self.parents, {}, sizes)]
        last = {member: at for at, scope in enumerate(scopes) for member in scope}
        widest, live = 0, set[Member]()
        for at, scope in enumerate(scopes):
            live.update(scope)
            entries = prod(max(2, _size(each, sizes)) for each in live)
            widest, live = max(widest, entries), {each for each in live if last[each] > at}
        return widest

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        tests = (test for each in self.conditions for test in each.tests())
        return super().fits(size, parent_sizes) and all(
            0 <= state < parent_sizes.get(name, 0) for name, state in tests
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Two parents that get one name become one parent."""
        new = super().renamed(names)
        conditions = tuple(each.renamed(names) for each in self.conditions)
        return replace(new, parents=tuple(dict.fromkeys(new.parents)), conditions=conditions)

    def reordered(self, orders: Orders) -> Self:
        conditions = tuple(reordered(each, orders) for each in self.conditions)
        return replace(super().reordered(orders), conditions=conditions)


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(Conditional):
    """A variable of two states, which is in one of them exactly when a condition holds.

    The first row is for when it does, and the second for when it does not.
    """

    persistence: ClassVar[Persistence] = "apart"
    number_fields: ClassVar[tuple[str, ...]] = ("rows", "conditions")

    @classmethod
    def of(cls, variable: str, state: int, condition: Condition, **place: Any) -> Self:
        rows = np.eye(2)[[state, 1 - state]]
        return cls(variable, variables_in([condition]), rows=rows, conditions=(condition,), **place)

    @property
    def condition(self) -> Condition:
        return self.conditions[0]

    @property
    def state(self) -> int:
        """The position of the one that it is in when the condition holds."""
        return int(self.rows[0].argmax())

    @property
    def definition(self) -> tuple[Condition, int]:
        return self.condition, self.state

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return [f"{self.variable} is"], ()

    def labels(self, row: int, variables: Variables) -> list[str]:
        state = variables[self.variable].states[self.state ^ row]
        return [f"{state} {'if ' * (not row)}{self.caption(row, variables)}"]

    def entries(self, row: int) -> list[str]:
        return []

    def caption(self, row: int, variables: Variables) -> str:
        return "otherwise" if row else spelled(self.condition, variables)

    def parts(self, parents: Sequence[str], known: Mapping[str, int], sizes: Sizes) -> list[Part]:
        wiring = Wiring(parents, sizes)
        member, truth = wiring.signal(self.condition)
        wiring.add((member, self.variable), [1 - each for each in truth])
        return wiring.parts

    def rows_in(self, key: Any, cut: Cut) -> Collection[int]:
        return ()

    def chances(self, worlds: Worlds) -> Floats:
        return self.rows.T.take(~self.condition.holds(worlds.values), 1)

    def draw(self, worlds: Worlds, random: "np.random.Generator") -> Ints:
        return np.asarray(self.condition.holds(worlds.values) == self.state, np.uint8)

    def possible_states(self, possible: Mapping[str, States]) -> States | None:
        fixed = {p: possible[p][0] for p in self.parents if len(possible.get(p, ())) == 1}
        answer = self.condition.given(fixed) if fixed else None
        return (int(answer == self.state),) if isinstance(answer, bool) else None

    def always_allows(self, weights: Sequence[float]) -> bool:
        return all(weights)

    def stated(self, variable: Variable) -> Bools:
        """Its zeros and ones are logic, and not numbers to doubt."""
        return np.zeros(2, bool)

    @property
    def held_rows(self) -> Bools:
        return np.ones(2, bool)

    def observe(self, codes: Mapping[str, Ints], sizes: Sizes, weights: Floats | None) -> Observed:
        whole = np.all([codes[name] >= 0 for name in (*self.parents, self.variable)], axis=0)
        broken = self.condition.holds(codes) != (codes[self.variable] == self.state)
        return Observed(np.zeros((2, 2)), np.flatnonzero(whole & broken))
