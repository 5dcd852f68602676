"""Conditions on the states of variables, and the small factors that work them out.

A condition is an immutable tree of `Is`, `Not` and `AtLeast`. `and` needs all its terms, and `or`
needs one, so a chain of counters serves for all three.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.distributions.base import Helper, Orders, Part, Sizes, Variables

Member = str | Helper


class Is(NamedTuple):
    variable: str
    state: int
    """Its position among the variable's states."""

    def tests(self) -> Iterator["Is"]:
        """The leaves, as written."""
        yield self

    def mapped(self, change: Callable[["Is"], "Condition"]) -> "Condition":
        """With each leaf changed."""
        return change(self)

    def renamed(self, names: Mapping[str, str]) -> "Condition":
        return Is(names.get(self.variable, self.variable), self.state)

    def holds(self, codes: Mapping[str, Ints]) -> Bools:
        """From arrays of state positions, which may broadcast."""
        return np.asarray(codes[self.variable] == self.state)

    def given(self, known: Mapping[str, int]) -> "Condition | bool":
        """What is left to ask once some states are known."""
        return known[self.variable] == self.state if self.variable in known else self


class Not(NamedTuple):
    term: "Condition"

    def tests(self) -> Iterator[Is]:
        return self.term.tests()

    def mapped(self, change: Callable[[Is], "Condition"]) -> "Condition":
        return Not(self.term.mapped(change))

    def renamed(self, names: Mapping[str, str]) -> "Condition":
        return Not(self.term.renamed(names))

    def holds(self, codes: Mapping[str, Ints]) -> Bools:
        return ~self.term.holds(codes)

    def given(self, known: Mapping[str, int]) -> "Condition | bool":
        left = self.term.given(known)
        return not left if isinstance(left, bool) else Not(left)


class AtLeast(NamedTuple):
    needed: int
    """From 1 to the number of terms."""
    terms: tuple["Condition", ...]

    def tests(self) -> Iterator[Is]:
        return (test for term in self.terms for test in term.tests())

    def mapped(self, change: Callable[[Is], "Condition"]) -> "Condition":
        return AtLeast(self.needed, tuple(term.mapped(change) for term in self.terms))

    def renamed(self, names: Mapping[str, str]) -> "Condition":
        return self.mapped(lambda test: test.renamed(names))

    def holds(self, codes: Mapping[str, Ints]) -> Bools:
        return np.asarray(sum(term.holds(codes) for term in self.terms)) >= self.needed

    def given(self, known: Mapping[str, int]) -> "Condition | bool":
        answers = [term.given(known) for term in self.terms]
        needed = self.needed - sum(each is True for each in answers)
        left = [each for each in answers if not isinstance(each, bool)]
        return at_least(needed, left) if 0 < needed <= len(left) else needed <= 0


Condition = Is | Not | AtLeast


def at_least(needed: int, terms: Sequence[Condition]) -> Condition:
    if not 0 < needed <= len(terms):
        raise ValueError(f"at least {needed} of {len(terms)}")
    return AtLeast(needed, tuple(terms)) if len(terms) > 1 else terms[0]


def all_of(terms: Sequence[Condition]) -> Condition:
    return at_least(len(terms), terms)


def any_of(terms: Sequence[Condition]) -> Condition:
    return at_least(1, terms)


def variables_in(conditions: Iterable[Condition]) -> tuple[str, ...]:
    """Each once, in the order in which they are first named."""
    return tuple({test.variable: None for each in conditions for test in each.tests()})


def reordered(condition: Condition, orders: Orders) -> Condition:
    def moved(test: Is) -> Is:
        name, state = test
        return Is(name, orders[name].index(state)) if name in orders else test

    return condition.mapped(moved)


def spelled(
    condition: Condition, variables: Variables, quote: Callable[[str], str] = str, binding: int = 0
) -> str:
    """As an author writes it. `binding` is 1 inside `or`, 2 inside `and` and 3 after `not`."""

    def inner(term: Condition, binding: int) -> str:
        return spelled(term, variables, quote, binding)

    match condition:
        case Is(name, state) | Not(Is(name, state)):
            variable, is_denied = variables[name], isinstance(condition, Not)
            if variable.states[state] == variable.implied:
                return "not " * is_denied + quote(name)
            return f"{quote(name)} {'!' * is_denied}= {quote(variable.states[state])}"
        case Not(Not() as term):
            return f"not ({inner(term, 0)})"  # Without brackets, the two would cancel when read.
        case Not(term):
            return f"not {inner(term, 3)}"
    needed, terms = condition
    if 1 < needed < len(terms):
        return f"at least {needed} of ({', '.join(inner(term, 0) for term in terms)})"
    word, own = (" or ", 1) if needed == 1 else (" and ", 2)
    text = word.join(inner(term, own) for term in terms)
    return f"({text})" if binding >= own else text


class Signal(NamedTuple):
    """A count, or a truth as 0 or 1, for each state of a variable or a helper."""

    member: Member
    values: Sequence[int]


class Count(NamedTuple):
    """The key of a part that adds a truth to a count, which it holds between two bounds."""

    before: Sequence[int]
    truth: Sequence[int]
    after: range

    def factor(self, dtype: Any) -> Floats:
        counts = np.add.outer(self.truth, self.before).clip(self.after[0], self.after[-1])
        return np.asarray(np.eye(len(self.after), dtype=dtype)[counts - self.after[0]])


class Wiring:
    """Collects the parts of some conditions, and of whatever reads their signals.

    They come out in step with the parents' order, so that few helpers are open at any time.
    """

    def __init__(self, parents: Sequence[str], sizes: Sizes) -> None:
        self._sizes = sizes
        self._turn: dict[Member, int] = {name: at for at, name in enumerate(parents)}
        self._parts: list[tuple[int, Part]] = []
        self._signals: dict[Condition, Signal] = {}

    @property
    def parts(self) -> list[Part]:
        return [part for _, part in sorted(self._parts, key=lambda each: each[0])]

    def turn(self, signal: Signal) -> int:
        """The position of the last parent that it waits for."""
        return self._turn[signal.member]

    def helper(self, size: int, is_determined: bool = False) -> Helper:
        self._turn[helper := Helper(len(self._turn), size, is_determined)] = -1
        return helper

    def add(self, scope: tuple[Member, ...], key: Any) -> None:
        """Its inputs come first, and what it works out last."""
        turn = max((self._turn.get(each, -1) for each in scope), default=-1)
        if scope and isinstance(scope[-1], Helper):
            self._turn[scope[-1]] = max(self._turn[scope[-1]], turn)
        self._parts.append((turn, Part(scope, key)))

    def signal(self, condition: Condition) -> Signal:
        match condition:
            case Is(name, state):
                return Signal(name, [int(at == state) for at in range(self._sizes[name])])
            case Not(term):
                member, values = self.signal(term)
                return Signal(member, [1 - each for each in values])
        if condition not in self._signals:
            self._signals[condition] = self._counted(*condition)
        return self._signals[condition]

    def _counted(self, needed: int, terms: Sequence[Condition]) -> Signal:
        (member, counts), *others = sorted(map(self.signal, terms), key=self.turn)
        for seen, (other, truth) in enumerate(others, 2):
            if other == member:
                counts = [count + more for count, more in zip(counts, truth, strict=True)]
                continue
            # Counts that can no longer reach what is needed are one state, as are those that have.
            after = range(max(0, needed - (len(terms) - seen) - 1), min(seen, needed) + 1)
            helper = self.helper(len(after), is_determined=True)
            self.add((other, member, helper), Count(counts, truth, after))
            member, counts = helper, after
        return Signal(member, [int(count >= needed) for count in counts])
