"""How a variable's states at several stages hang together: nothing changes without a reason.

Each kind of distribution names its rule, in `persistence`. A `Run` writes a rule out as plain
distributions, for inference. An `Aftermath` applies it to simulated cases, which also serves where
those distributions would be too large.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints, ratio
from abduce.model.distributions import (
    Discrete,
    Distribution,
    Gate,
    Gaussian,
    Rule,
    Table,
    check_table_size,
)
from abduce.model.distributions.conditions import Is
from abduce.model.distributions.gate import Noisy
from abduce.model.variable import YES_NO, Variable
from abduce.model.worlds import Worlds, locate


def _least_change(p: Floats, q: Floats, states: Ints) -> Floats:
    """From chances p to chances q, a variable stays in s with chance min(1, q(s) / p(s)).

    Otherwise it goes to a state that gained, in proportion to the gain.
    """
    own, gain = np.arange(len(p))[:, None] == states, np.maximum(q - p, 0)
    old, new, total = p.sum(axis=0, where=own), q.sum(axis=0, where=own), gain.sum(axis=0)
    stays = np.minimum(1, ratio(new, old, 1)) * (new > 0)
    leaves = np.where(new > 0, ratio(np.maximum(old - new, 0), old), 1)
    return np.asarray(np.where(total > 0, stays * own + leaves * ratio(gain, total), own))


class _Line(NamedTuple):
    """A gate's line, which acts while its cause is in `state`."""

    causes: list[str]
    """For each copy; empty where the line is known not to act."""
    size: int
    state: int
    draw: Floats


@dataclass
class Run:
    """The copies of one variable that share their noise, oldest first."""

    variable: Variable
    names: Sequence[str]
    parents: Sequence[Mapping[str, str]]
    """For each copy, the name that each parent has then."""
    sizes: Mapping[str, int]
    """By the plain names."""
    known: Mapping[str, int]
    """The states of the copies that were set by hand."""
    helper: Callable[[tuple[str, ...]], str]
    """Declares a hidden variable with these states, and gives its name."""
    spares_zeros: bool = False
    """Whether a draw keeps the outcomes of chance 0, so that other numbers fit the same links."""
    read: Collection[str] = ()
    """The real copies that have a reading: at most one of these names."""

    def of(self, distribution: Distribution) -> Iterable[Distribution]:
        """The distributions of the copies and their helpers."""
        rule = getattr(self, distribution.persistence if self.names[1:] else "apart")
        return cast("Iterable[Distribution]", rule(distribution))

    def apart(self, distribution: Distribution) -> Iterator[Distribution]:
        """With nothing shared."""
        for name, parents in zip(self.names, self.parents, strict=True):
            yield distribution.renamed({**parents, self.variable.name: name})

    def least_change(self, distribution: Discrete) -> Iterator[Distribution]:
        """Each copy is a table, by its parents before and after and by the copy before it."""
        copies = cast("list[Discrete]", list(self.apart(distribution)))
        sizes = {copy: self.sizes[name] for each in self.parents for name, copy in each.items()}
        sizes |= dict.fromkeys(self.names, len(self.variable.states))
        yield copies[0]
        for old, new in pairwise(copies):
            named = dict.fromkeys([*old.parents, *new.parents, old.variable])
            given = [name for name in named if name not in self.known]
            check_table_size(
                self.variable.name, shape := [sizes[n] for n in (*given, new.variable)]
            )
            worlds = Worlds.every(sizes, given)
            for name, state in self.known.items():
                worlds.assign(name, state)
            p, q = old.chances(worlds), new.chances(worlds)
            moves = _least_change(p, q, worlds.values[old.variable])
            yield Table.of(new.variable, given, moves.T.reshape(shape))

    def same_noise(self, gaussian: Gaussian) -> Iterator[Distribution]:
        """One standard normal, which each copy scales by its own standard deviation.

        A copy that is read keeps its own row, so that a sampler can weigh by it, and the noise
        follows from that.
        """
        noise, sds = self.helper(()), gaussian.sds

        def exactly(name: str, own: Gaussian, term: str, weight: Floats, scale: Floats) -> Gaussian:
            """`scale` times the mean of `own`, plus `weight` times the term."""
            return Gaussian(
                name,
                (*own.parents, term),
                real_parents=(*own.real_parents, term),
                row_of=own.row_of,
                intercepts=own.intercepts * scale,
                weights=np.column_stack([own.weights * scale[:, None], weight]),
                sds=np.zeros(len(sds)),
            )

        if set(self.names).isdisjoint(self.read):
            yield Gaussian.of(noise, {}, sd=1)
        for own in cast("Iterable[Gaussian]", self.apart(gaussian)):
            if own.variable in self.read:
                yield from (own, exactly(noise, own, own.variable, 1 / sds, -1 / sds))
            else:
                yield exactly(own.variable, own, noise, sds, np.ones(len(sds)))

    def same_draws(self, gate: Noisy) -> Iterator[Distribution]:
        """Each line, and last the leak, draws one state for all copies. The highest level wins.

        A line that is more than a parent's state gets a hidden cause, in each form that it takes.
        """
        lines, seen, draws = [], set(), gate.draws[:, gate.level_of]
        for condition, draw in zip(gate.conditions, draws, strict=False):
            forms = [condition.renamed(each) for each in self.parents]
            live = [form for form in dict.fromkeys(forms) if form.given(self.known) is not False]
            if isinstance(condition, Is) and condition not in seen:
                seen.add(condition)
                causes = {form: cast("Is", form).variable for form in live}
                size, state = self.sizes[condition.variable], condition.state
            else:
                causes, size, state = {form: self.helper(YES_NO) for form in live}, 2, 0
                yield from (Rule.of(name, state, form) for form, name in causes.items())
            lines.append(_Line([causes.get(form, "") for form in forms], size, state, draw))
        yield from self._highest(gate.levels, lines, draws[-1])

    def _highest(
        self, levels: tuple[int, ...], lines: Sequence[_Line], leak: Floats
    ) -> Iterator[Distribution]:
        """A line that holds alike until its cause is repaired needs no variable for its draw.

        The earlier copies take it in on top of what the later ones have, so a repair under a wide
        gate adds one small gate. Every other line raises each copy in turn, by a shared draw.
        """
        count, states = len(self.names), self.variable.states
        until: dict[int, dict[tuple[str, int], Floats]] = {count: {}}
        shared = []
        for line in lines:
            end = line.causes.count(line.causes[0]) if line.causes[0] else 0
            if any(line.causes[end:]):
                shared.append(line)
            elif end:
                until.setdefault(end, {})[line.causes[0], line.state] = line.draw

        certain = np.eye(len(states))

        def gate(name: str, own: Mapping[tuple[str, int], Floats], below: str) -> Gate:
            rows = {**own, **{(below, at): certain[at] for at in levels[1:] if below}}
            return Gate(
                name,
                tuple(dict.fromkeys(parent for parent, _ in rows)),
                rows=np.array([*rows.values(), certain[levels[0]] if below else leak]),
                causes=tuple(rows),
                levels=levels,
                kind="noisy-max",
            )

        so_far = [""] * count
        for end in sorted(until, reverse=True):
            name = self.helper(states) if shared else self.names[end - 1]
            yield gate(name, until[end], so_far[0])
            so_far[:end] = [name] * end

        rank = np.argsort(levels)
        higher = certain[np.take(levels, np.maximum.outer(rank, rank))]
        for at, (causes, size, state, draw) in enumerate(shared, 1):
            outcomes, drawn = np.flatnonzero(draw + self.spares_zeros), []
            values = np.tile(certain[:, None], (size, 1, len(outcomes), 1))
            values[state] = higher[:, outcomes]
            if len(outcomes) > 1:
                drawn = [self.helper(tuple(states[each] for each in outcomes))]
                yield Table.of(drawn[0], (), draw[outcomes])
            inputs, raised = list(zip(causes, so_far, strict=True)), {}
            for given, last_copy in dict(zip(inputs, self.names, strict=True)).items():
                if given[0]:
                    name = raised[given] = last_copy if at == len(shared) else self.helper(states)
                    yield Table.of(name, [*given, *drawn], values if drawn else values[:, :, 0])
            so_far = [raised.get(given, given[1]) for given in inputs]
        pairs = zip(self.names, so_far, strict=True)
        yield from (gate(name, {}, below) for name, below in pairs if name != below)


class Aftermath(Worlds):
    """Worlds that each follow in one move from one of those `now`. Those of a case share luck."""

    def __init__(self, now: Worlds, case: Ints, random: "np.random.Generator") -> None:
        super().__init__(now.sizes, len(case))
        self._now, self._case, self._random = now, case, random

    def follow(self, distribution: Distribution) -> None:
        """Works out a variable that has its old value so far, from its parents' new ones."""
        self.assign(distribution.variable, getattr(self, distribution.persistence)(distribution))

    def apart(self, distribution: Distribution) -> Floats:
        changed = np.zeros(self.count, bool)
        for parent in distribution.parents:
            changed |= self.values[parent] != self._now.values[parent][self._case]
        drawn = distribution.draw(self, self._random)
        return np.where(changed, drawn, self.values[distribution.variable])

    same_noise = apart  # A reading that is taken again has noise of its own.

    def least_change(self, distribution: Discrete) -> Ints:
        p, q = distribution.chances(self._now)[:, self._case], distribution.chances(self)
        moves = _least_change(p, q, old := self.values[distribution.variable])
        # Whether it moves and where to have separate luck, so that a case's worlds differ least.
        leaves = self._luck()[self._case] > self.entries(moves, distribution.variable)
        moves[old, np.arange(self.count)] = 0
        new = locate(moves, self._luck()[self._case] * moves.sum(axis=0))[0]
        return np.where(leaves, new, old)

    def same_draws(self, gate: Noisy) -> Ints:
        """Picks the first line that drew the present level, and the other draws to fit."""
        now, totals = self._now, gate.draws.cumsum(axis=1)
        level, acting = gate.level_of[now.values[gate.variable]], _acting(gate, now)
        reached = 1 - np.cumprod(1 - acting * ratio(gate.draws, totals)[:, level], axis=0)
        first = (reached < self._luck() * reached[-1]).sum(axis=0)
        lines = np.arange(len(totals))[:, None]
        ceiling = np.where(acting, level - (lines < first), len(gate.levels) - 1).clip(0)
        points = self._random.random(ceiling.shape) * np.take_along_axis(totals, ceiling, 1)
        drawn = np.zeros(ceiling.shape, now.values[gate.variable].dtype)
        for total in totals.T[:-1]:
            drawn += points >= total[:, None]
        drawn[first, np.arange(now.count)] = level
        highest: Ints = (drawn[:, self._case] * _acting(gate, self)).max(axis=0)
        return np.take(gate.levels, highest)

    def _luck(self) -> Floats:
        """For each case, a number above 0 and up to 1."""
        return 1 - self._random.random(self._now.count)


def _acting(gate: Noisy, worlds: Worlds) -> Bools:
    """A line for each of the gate's, and last for the leak."""
    lines = [each.holds(worlds.values) for each in gate.conditions]
    return np.array([*lines, np.ones(worlds.count, bool)])
