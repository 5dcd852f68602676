"""Noisy-OR and noisy-MAX gates.

A gate's factors are a chain: the leak draws a level, and each parent in turn may raise it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints, alike, ratio
from abduce.model.distributions.base import (
    Cut,
    Discrete,
    Helper,
    Number,
    Orders,
    Part,
    Persistence,
    Sizes,
    States,
    Variables,
    check_table_size,
)
from abduce.model.distributions.conditions import Condition, Is, Member, Wiring, spelled
from abduce.model.distributions.fitting import Observed, distinct_lines
from abduce.model.distributions.rule import Conditional
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support.caching import cached_property

_IDLE = -1
"""In place of a row, for a state in which a parent does not act."""

Link = tuple[int | list[int], int | slice, int | slice | Ints]
"""A part's place in the steps: the leak's row or a parent's rows, and levels before and after."""


class Cumulative(NamedTuple):
    """P(at most a level | parents), as `constant` times a term from each parent."""

    levels: States
    """The variable's states, lowest first."""
    constant: Floats
    by_parent: dict[str, Floats]
    """A line for each of the parent's states, a column for each level."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Noisy(Discrete):
    """Noisy-OR or noisy-MAX: each acting cause and the leak draw a level, and the highest wins.

    There is a row for each cause, and a last one for the leak.
    """

    levels: tuple[int, ...]
    """The positions of the variable's states, lowest first."""
    kind: Literal["noisy-or", "noisy-max"] = "noisy-or"
    compound: bool = False
    """Whether each cause's row already includes the leak. Only for noisy-OR."""
    conditions: tuple[Condition, ...] = field(init=False)
    """When each line acts."""

    persistence: ClassVar[Persistence] = "same_draws"

    @property
    def leak_row(self) -> int:
        return len(self.rows) - 1

    def cause(self, row: int, variables: Variables, brief: bool = False) -> str:
        """When a line acts."""
        return spelled(self.conditions[row], variables)

    def _places_in(self, worlds: Worlds) -> Sequence[Ints | Bools]:
        """For each line, the worlds in which it acts."""
        return [each.holds(worlds.values) for each in self.conditions]

    @cached_property
    def draws(self) -> Floats:
        """The rows with the levels in rising order, each cause's without the leak."""
        draws: Floats = self.rows[:, self.levels]
        if self.compound and draws[-1, 0] > 0:
            quiet, leak = draws[-1]
            draws[:-1, 0] = np.minimum(draws[:-1, 0] / quiet, 1)
            draws[:-1, 1] = np.maximum(draws[:-1, 1] - leak, 0) / quiet
        draws.setflags(write=False)
        return draws

    @cached_property
    def level_of(self) -> Ints:
        """The level of each state. As an index, it turns rising levels into declared order."""
        return np.argsort(self.levels)

    def with_draws(self, draws: Floats, compound: bool = False) -> Self:
        """The gate that has these `draws`, with its rows in net or compound form."""
        if compound:
            quiet, leak = draws[-1]
            draws = np.vstack([draws[:-1] * quiet + (0, leak), draws[-1]])
        return replace(self, rows=draws[:, self.level_of], compound=compound)

    @property
    def keyword(self) -> str:
        return self.kind

    @property
    def title(self) -> str:
        return self.kind + " compound" * self.compound

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return ["cause"], [variables[self.variable].states[at] for at in self.levels[1:]]

    def entries(self, row: int) -> list[str]:
        by_state = super().entries(row)
        return [by_state[at] for at in self.levels[1:]]

    def caption(self, row: int, variables: Variables) -> str:
        return "leak" if row == self.leak_row else self.cause(row, variables)

    def reordered(self, orders: Orders) -> Self:
        order = orders.get(self.variable, range(len(self.levels)))
        return replace(super().reordered(orders), levels=tuple(map(order.index, self.levels)))

    def always_allows(self, weights: Sequence[float]) -> bool:
        """If the leak can draw an allowed level that no cause is bound to exceed."""
        allowed = np.take(weights, self.levels) * self.draws[-1]
        return bool((allowed * self.draws.cumsum(axis=1).min(axis=0)).any())

    def _chain(
        self,
        links: Sequence[tuple[Member, list[int]]],
        state: int | None,
        helper: Callable[[int], Helper],
    ) -> list[Part]:
        """The leak's part, and one for each member, which comes with the row of each state."""
        if not links:
            return [Part((self.variable,), (self.leak_row, 0, self.level_of))]
        if state == self.levels[0]:
            # No line draws anything, so nothing is carried between them.
            apart = (Part((member,), (rows, 0, 0)) for member, rows in links)
            return [Part((), (self.leak_row, 0, 0)), *apart]
        levels = slice(height := self._height(state))
        parts = [Part((before := helper(height),), (self.leak_row, 0, levels))]
        for member, rows in links[:-1]:
            parts.append(Part((member, before, before := helper(height)), (rows, levels, levels)))
        member, rows = links[-1]
        if state is None:
            return [*parts, Part((member, before, self.variable), (rows, levels, self.level_of))]
        return [*parts, Part((member, before), (rows, levels, height - 1))]

    def _height(self, state: int | None) -> int:
        """The levels that the chain carries. No draw exceeds a known one."""
        return len(self.levels) if state is None else self.levels.index(state) + 1

    def factor(self, key: Link, sizes: Sizes) -> Floats:
        rows, before, after = key
        return self._steps.take(rows, 0)[..., before, :][..., after]

    def chances(self, worlds: Worlds) -> Floats:
        """It never subtracts probabilities, so tiny ones survive."""
        chances = np.ones((len(self.levels), worlds.count))
        not_above = chances[self.levels[0]]
        for state, hazard in reversed(self._hazards_in(worlds)):
            chances[state] = not_above * -np.expm1(-hazard)
            not_above *= np.exp(-hazard)
        return chances

    def draw(self, worlds: Worlds, random: "np.random.Generator") -> Ints:
        states = np.full(worlds.count, self.levels[0], np.min_scalar_type(len(self.levels) - 1))
        for state, hazard in self._hazards_in(worlds):
            states[random.standard_exponential(worlds.count) < hazard] = state
        return states

    def add_gradient(self, key: Link, by_factor: Floats, total: Floats) -> None:
        """The derivative is by `draws`."""
        (rows, before, after), size = key, len(self.levels)
        by_step = np.zeros((*np.shape(rows), size, size))
        by_step[..., before, :][..., after] = by_factor
        by_draw = by_step.reshape(-1, size * size) @ raising(np.eye(size)).reshape(size, -1).T
        for row, line in zip(np.ravel(rows), by_draw, strict=True):
            if row != _IDLE:
                total[row] += line

    def rows_in(self, key: Link, cut: Cut) -> Collection[int]:
        return [*np.ravel(key[0]).tolist(), *[self.leak_row] * self.compound]

    def margins(self, rows: Any) -> Iterator[tuple[Any, str]]:
        yield from super().margins(rows)
        strengths = rows[:, self.levels[1]]
        for strength in strengths[:-1] if self.compound else ():
            yield strength - strengths[-1], "a compound strength falls below the leak"

    def stated(self, variable: Variable) -> Bools:
        return self.level_of > 0

    def number(self, row: int, state: int, variables: Mapping[str, Variable]) -> Number:
        """`Battery = weak -> NoCrank`. A compound leak is part of every line, and below them."""
        effect, chances = variables[self.variable].phrase(state), self.rows[:, state]
        if row < self.leak_row:
            low = float(chances[-1]) if self.compound else 0.0
            return Number(f"{self.cause(row, variables, brief=True)} -> {effect}", low)
        high = float(chances[:-1].min(initial=1)) if self.compound else 1.0
        return Number(f"leak -> {effect}", 0.0, high, not self.compound, self.levels[0])

    def by_rows(self, gradient: Floats) -> Floats:
        quiet = self.draws[-1, 0]
        if self.compound and quiet > 0:
            # Each cause's own strength is what is left once the leak is taken out of its line.
            gradient = gradient.copy()
            gradient[..., :-1, :] /= quiet
            by_strength = gradient[..., :-1, 1] - gradient[..., :-1, 0]
            gradient[..., -1, 1] -= by_strength @ self.draws[:-1, 0]
        return gradient[..., self.level_of]

    def rows_for(self, draws: Floats) -> Floats:
        return self.with_draws(draws, self.compound).rows

    @property
    def held_rows(self) -> Bools:
        """A compound strength includes the leak, so neither can move without the other."""
        return super().held_rows | (self.compound and bool(self.uses))

    def observe(self, codes: Mapping[str, Ints], sizes: Sizes, weights: Floats | None) -> Observed:
        """No draw is seen. For each level, this keeps the distinct sets of acting causes."""
        effect, levels = codes[self.variable], []
        holding = (each.holds(codes) for each in self.conditions)
        acting = np.column_stack([*holding, np.ones(len(effect), bool)])
        left = np.all([codes[name] >= 0 for name in (*self.parents, self.variable)], axis=0)
        for level, state in enumerate(self.levels):
            can_reach = self.draws[:, level] > 0
            must_pass = self.draws[:, : level + 1].sum(axis=1) == 0
            possible = acting[:, can_reach].any(axis=1) & ~acting[:, must_pass].any(axis=1)
            seen = left & (effect == state) & possible
            left &= ~seen
            lines = np.packbits(acting[seen], axis=1)
            firsts, counts = distinct_lines(lines, None if weights is None else weights[seen])
            levels.append((acting[seen][firsts], counts))
        return Observed(
            np.zeros(self.rows.shape), np.flatnonzero(left), partial(_share_credit, levels)
        )

    def _hazards_in(self, worlds: Worlds) -> list[tuple[int, Floats]]:
        """Each state but the lowest, with its hazard: the sum of the leak's and acting causes'."""
        totals, places = [], self._places_in(worlds)
        for state, (*own, leak) in zip(self.levels[1:], self._hazards, strict=True):
            total = np.full(worlds.count, leak)
            for place, hazard in zip(places, own, strict=True):
                total[place] += hazard
            totals.append((state, total))
        return totals

    @cached_property
    def _hazards(self) -> list[list[float]]:
        """-log P(below a level | not above it), for each level but the lowest and each row."""
        with np.errstate(over="ignore"):
            odds = ratio(self.draws.T[1:], self.draws.T.cumsum(axis=0)[:-1], np.inf)
        return [line.tolist() for line in np.log1p(odds)]

    @cached_property
    def _steps(self) -> Floats:
        """P(highest level after | before) for each row, and last for a parent that is idle."""
        idle = np.eye(1, len(self.levels), dtype=self.rows.dtype)
        if self.rows.dtype != object:
            return raising(np.concatenate([self.draws, idle]))
        draws = np.concatenate([self.rows[:, self.levels], idle])
        if self.compound and draws[-2, 0] != 0:
            # Polynomials cannot be divided by 1 - leak, so every step is that much larger.
            draws[:-2, 1] -= draws[-2, 1:]
            draws[-1, 0] = draws[-2, 0]
        return raising(draws)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate(Noisy):
    """Each line is one state of one parent, so that the parents act apart from each other."""

    causes: tuple[tuple[str, int], ...]
    """For each row but the last, a parent and the position of the state in which it acts."""

    number_fields: ClassVar[tuple[str, ...]] = ("rows", "causes", "cases")

    @cached_property  # type: ignore[misc]
    def conditions(self) -> tuple[Is, ...]:
        return tuple(map(Is._make, self.causes))

    def cause(self, row: int, variables: Variables, brief: bool = False) -> str:
        parent, state = self.causes[row]
        variable = variables[parent]
        return variable.phrase(state) if brief else f"{parent} = {variable.states[state]}"

    def _places_in(self, worlds: Worlds) -> list[Ints]:
        return [worlds.where(*cause) for cause in self.causes]

    @cached_property
    def acting(self) -> dict[str, list[tuple[int, int]]]:
        """For each parent, its acting states, each with its row."""
        acting: dict[str, list[tuple[int, int]]] = {parent: [] for parent in self.parents}
        for row, (parent, state) in enumerate(self.causes):
            acting[parent].append((state, row))
        return acting

    def draws_of(self, parent: str, size: int) -> Floats:
        """P(level drawn | parent): a line for each of its `size` states, levels rising."""
        return self._steps[:, 0].take(self._rows_of(parent, size), 0)

    def expand(self, parent_sizes: Sequence[int]) -> Floats:
        check_table_size(self.variable, [*parent_sizes, len(self.levels)])
        highest = self.draws[-1]
        for parent, size in zip(self.parents, parent_sizes, strict=True):
            highest = np.tensordot(highest, self._steps[self._rows_of(parent, size)], (-1, 1))
        return np.asarray(np.take(highest, self.level_of, axis=-1))

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return (
            self.rows.shape == (len(self.causes) + 1, size)
            and sorted(self.levels) == list(range(size))
            and len(set(self.causes)) == len(self.causes)
            and all(state < parent_sizes.get(parent, 0) for parent, state in self.causes)
        )

    def carried_states(self, state: int | None) -> int:
        return self._height(state) if self.parents else 0

    @property
    def lowest_state(self) -> int:
        return self.levels[0]

    def parts(self, parents: Sequence[str], known: Mapping[str, int], sizes: Sizes) -> list[Part]:
        links, numbers = [(each, self._rows_of(each, sizes[each])) for each in parents], count()
        return self._chain(
            links, known.get(self.variable), lambda height: Helper(next(numbers), height)
        )

    def cumulative(self, sizes: Sizes) -> Cumulative:
        at_most = self._steps[:, 0].cumsum(axis=1)
        terms = {each: at_most.take(self._rows_of(each, sizes[each]), 0) for each in self.parents}
        return Cumulative(self.levels, at_most[len(self.causes)], terms)

    def renamed(self, names: Mapping[str, str]) -> Self:
        causes = tuple((names.get(parent, parent), state) for parent, state in self.causes)
        return replace(super().renamed(names), causes=causes)

    def reordered(self, orders: Orders) -> Self:
        causes = tuple((p, orders[p].index(at) if p in orders else at) for p, at in self.causes)
        return replace(super().reordered(orders), causes=causes)

    def averaged(self, beliefs: Mapping[str, Floats]) -> Self:
        """Those causes become part of the leak."""
        leak = self.draws[-1]
        for parent in filter(beliefs.__contains__, self.parents):
            leak = leak @ raising(beliefs[parent] @ self.draws_of(parent, len(beliefs[parent])))
        kept = [row for row, (parent, _) in enumerate(self.causes) if parent not in beliefs]
        return type(self)(
            self.variable,
            tuple(parent for parent in self.parents if parent not in beliefs),
            rows=np.vstack([self.draws[kept], leak / leak.sum()])[:, self.level_of],
            causes=tuple(self.causes[row] for row in kept),
            levels=self.levels,
            kind=self.kind,
        )

    def idle_parents(self, sizes: Sizes) -> list[str]:
        draws = self.draws
        if self.uses or (
            draws[:, 0].all()
            and draws[:-1, 1:].any(axis=1).all()
            and all(0 < len(acting) < sizes[parent] for parent, acting in self.acting.items())
        ):
            return []
        tables = {parent: self.draws_of(parent, sizes[parent]) for parent in self.parents}
        # Below the level that the leak or some parent always reaches, nothing drawn matters.
        floor = max(int(each.any(axis=0).argmax()) for each in (draws[-1:], *tables.values()))
        idle = []
        for parent, table in tables.items():
            felt = np.column_stack([table[:, : floor + 1].sum(axis=1), table[:, floor + 1 :]])
            if alike(felt, felt[:1]).all():
                idle.append(parent)
        return idle

    def _rows_of(self, parent: str, size: int) -> list[int]:
        rows = [_IDLE] * size
        for state, row in self.acting[parent]:
            rows[state] = row
        return rows


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalGate(Conditional, Noisy):
    """Each line is a condition, which draws a level if it holds."""

    number_fields: ClassVar[tuple[str, ...]] = ("rows", "conditions", "cases")

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        is_whole = self.leak_row == len(self.conditions) and sorted(self.levels) == [*range(size)]
        return is_whole and super().fits(size, parent_sizes)

    def carried_states(self, state: int | None) -> int:
        return max(2, len(self.levels))

    def parts(self, parents: Sequence[str], known: Mapping[str, int], sizes: Sizes) -> list[Part]:
        wiring = Wiring(parents, sizes)
        signals = enumerate(map(wiring.signal, self.conditions))
        links = [
            (member, [row if holds else _IDLE for holds in truth])
            for row, (member, truth) in sorted(signals, key=lambda each: wiring.turn(each[1]))
        ]
        for part in self._chain(links, known.get(self.variable), wiring.helper):
            wiring.add(*part)
        return wiring.parts

    own_factor = Noisy.factor
    add_own_gradient = Noisy.add_gradient


def raising(draws: Floats) -> Floats:
    """From draws [..., level] to P(highest level after | before) as [..., before, after].

    Made of sums alone: differences of cumulative probabilities would lose the tiny ones.
    """
    level = np.arange(draws.shape[-1])
    steps = draws[..., None, :] * (level[:, None] < level)
    steps[..., level, level] = draws.cumsum(axis=-1)
    return steps


def _share_credit(levels: list[tuple[Bools, Floats]], draws: Floats) -> tuple[float, Floats]:
    """The log-likelihood, and how often each cause is expected to have drawn each level."""
    log_likelihood, expected = 0.0, np.zeros_like(draws)
    log_zero = -800.0  # Its exponential is 0, but unlike -inf it can be multiplied by 0.
    at_most = draws.cumsum(axis=1)
    below = np.column_stack([np.zeros(len(draws)), at_most[:, :-1]])
    for level, (patterns, counts) in enumerate(levels):
        acting = patterns.astype(float)
        hits = ratio(draws[:, level], at_most[:, level])
        with np.errstate(divide="ignore"):
            log_misses = np.maximum(np.log1p(-hits), log_zero)
            log_at_most = np.maximum(np.log(at_most[:, level]), log_zero)
        # Given that no draw is higher, the chance that at least one is this high.
        some_hit = np.maximum(-np.expm1(acting @ log_misses), 1e-290)
        chances = counts @ acting
        log_likelihood += float(chances @ log_at_most + counts @ np.log(some_hit))
        credit = hits * ((counts / some_hit) @ acting)
        expected[:, level] += credit
        misses = ratio(np.maximum(chances - credit, 0), below[:, level])
        expected[:, :level] += misses[:, None] * draws[:, :level]
    return log_likelihood, expected
