"""What every kind of distribution answers, with the safe answer where there is one.

A new discrete kind must give only `parts`, `factor` and `add_gradient`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan, prod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Bools, Floats, Ints, sum_product
from abduce.model.distributions.fitting import Axes, Observed, Training, distinct_lines
from abduce.model.expressions import Expression, Parameters, completed
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support import limits
from abduce.support.errors import AbduceError, Diagnostic, TooLarge
from abduce.support.numbers import spelled

ROUNDING_ROW_ERROR = 1e-12
"""A sum this close to 1 differs only by the rounding of its terms, and is left alone."""

SILENT_ROW_ERROR = 1e-4
"""A row whose sum is this close to 1 is rescaled without a word."""
LARGEST_ROW_ERROR = 0.01
"""Up to here it is rescaled with a warning; further off is a mistake."""
DEFAULT_CASES = 10.0
"""What a row is worth to learning when the author does not say."""


class ParameterUse(NamedTuple):
    """`rows[row, state]` is an expression, and the state `rest` makes the row add up to 1."""

    expression: Expression
    row: int
    state: int
    rest: int | None
    """None if the number is no probability. In a row like `p, 1 - p`, it has a use of its own."""


def uses_by_row(uses: Iterable[ParameterUse]) -> dict[int, list[ParameterUse]]:
    by_row: dict[int, list[ParameterUse]] = {}
    for use in uses:
        by_row.setdefault(use.row, []).append(use)
    return by_row


class Number(NamedTuple):
    """One of the author's numbers, as something to vary."""

    description: str
    low: float = 0.0
    high: float = 1.0
    is_linear: bool = True
    """Whether every probability in the network is linear in it."""
    rest: int | None = None
    """If it is not, the entry of its row that moves the other way."""


Sizes = Mapping[str, int]
"""The number of states of each variable; 0 for a real one."""
Orders = Mapping[str, Sequence[int]]
"""For some variables, the present positions of their states in a new sequence."""
Variables = Mapping[str, Variable]
States = tuple[int, ...]
Cut = tuple[int | slice, ...]
"""For each axis of a factor, its known state or all of them. Empty where none is known."""


class Helper(NamedTuple):
    """A hidden variable that joins the factors of one distribution, and is seen nowhere else."""

    number: int
    size: int
    is_determined: bool = False
    """Whether the parents leave it one state, as with a count. Its maximum is then its sum."""


class Part(NamedTuple):
    """One of a distribution's factors, without its numbers."""

    scope: tuple[str | Helper, ...]
    key: Any = None
    """Whatever the distribution needs to find those numbers again."""


Persistence = Literal["apart", "least_change", "same_noise", "same_draws"]


@dataclass(frozen=True, eq=False)
class Distribution:
    """As it stands, with no numbers, this is a variable of a bare structure."""

    variable: str
    parents: tuple[str, ...] = ()
    source: str = ""
    file: str = ""
    line: int = 0
    is_intervention: bool = False
    is_decision: bool = False
    """Whether the variable is chosen. If it has numbers, they are a policy."""
    tie: str = ""
    """Distributions with the same one were written once, so that a row is one row in them all."""

    has_numbers: ClassVar[bool] = False
    is_utility: ClassVar[bool] = False
    number_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that hold the author's numbers, as JSON gives them."""
    persistence: ClassVar[Persistence] = "apart"
    """How it fares when a repair changes its parents: a rule of `model/persistence.py`."""

    # How it is shown

    @property
    def keyword(self) -> str:
        """The statement that gives the variable its numbers."""
        return "no numbers" if type(self) is Distribution else type(self).__name__.lower()

    @property
    def title(self) -> str:
        """The keyword, with whatever qualifies it."""
        return self.keyword

    @property
    def row_count(self) -> int:
        return 0

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        """What stands over the rows' `labels`, and over their `entries`."""
        return (), ()

    def labels(self, row: int, variables: Variables) -> list[str]:
        """When a row applies."""
        return []

    def entries(self, row: int) -> list[str]:
        """A row's numbers, as an author would write them."""
        return []

    def worth(self, row: int) -> float:
        """How many cases a row of probabilities is worth; NaN where the author does not say."""
        return nan

    # Changed copies of it

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With new names for those of its variables that are listed."""
        parents = tuple(names.get(parent, parent) for parent in self.parents)
        return replace(self, variable=names.get(self.variable, self.variable), parents=parents)

    def reordered(self, orders: Orders) -> Self:
        """With some variables' states in new orders. A kind extends this if it numbers states."""
        return self

    def holding(self, known: Mapping[str, int]) -> Self:
        """One that agrees with it while these parents keep these states, and may be smaller."""
        return self

    def averaged(self, beliefs: Mapping[str, Floats]) -> Self:
        """Without the parents that have `beliefs`, but with their average effect, if it can be."""
        return self

    def unfolded(self, sizes: Sizes, helper: Callable[[int], str]) -> list["Distribution"] | None:
        """Small tables that stand for it in other programs, if its own table would be large.

        `helper` declares a variable with so many states, and gives its name.
        """
        return None

    # Its parameters

    @property
    def expressions(self) -> list[Expression]:
        """Those that stand for its numbers."""
        return []

    def renamed_parameters(self, names: Mapping[str, str]) -> Self:
        """Its numbers stay as they are, until `with_parameters`."""
        return self

    def with_parameters(self, parameters: Parameters) -> Self:
        """With its expressions worked out afresh. Refuses a number that is out of range."""
        return self

    # Checks

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        """Whether the numbers suit a variable and parents with so many states."""
        return True

    @property
    def probabilities(self) -> Floats | None:
        """Rows that must each add up to 1."""
        return None

    @property
    def full_table(self) -> Floats | None:
        """What `expand` gives, in a kind that holds it anyway."""
        return None

    def idle_parents(self, sizes: Sizes) -> list[str]:
        """Those that surely make no difference, whatever values the parameters are given."""
        return []

    # Inference

    @property
    def constant(self) -> float | None:
        """The value of a real variable that can have no other."""
        return None

    @property
    def definition(self) -> tuple[Any, int] | None:
        """A condition and a state, if the variable is in that state exactly when it holds."""
        return None

    @property
    def lowest_state(self) -> int | None:
        """The lowest level, in a gate whose parents act apart: see `Network.gate`."""
        return None

    def carried_states(self, state: int | None) -> int:
        """How many states the helpers carry from one parent to the next, given a known `state`.

        With 0 the factors are the same in any order of the parents, and with 1 they fall apart.
        """
        return 0

    def possible_states(self, possible: Mapping[str, States]) -> States | None:
        """Those that can occur if some parents keep to their `possible` ones; None for all."""
        return None

    def always_allows(self, weights: Sequence[float]) -> bool:
        """Whether a finding with these weights is surely possible, whatever the parents are."""
        return False

    def draw(self, worlds: Worlds, random: "np.random.Generator") -> NDArray[Any]:
        """A state or a value for each of the worlds, in which the parents are assigned."""
        raise NotImplementedError

    # Learning

    def estimator(self, training: Training) -> "Estimator | None":
        """For a kind whose numbers are not `draws`, if the cases can tell anything about them."""
        return None

    @property
    def comparable_rows(self) -> Floats | None:
        """Each row as probabilities, to show how far learning moved it."""
        return self.probabilities

    def numbers_in(self, fields: Iterable[str]) -> Hashable:
        """The arrays among these fields, as a key."""
        values = (getattr(self, each) for each in fields)
        return tuple(each.tobytes() for each in values if isinstance(each, np.ndarray))

    @property
    def shared(self) -> Hashable:
        """The numbers in which it must agree with those that it is tied to."""
        return self.numbers_in(each for each in self.number_fields if each != "row_of")


@dataclass(frozen=True, eq=False, kw_only=True)
class Discrete(Distribution):
    rows: Floats
    """A line for each row written, a column for each state in declared order."""
    row_lines: Sequence[int] = ()
    """Where each row stands in `file`; empty if unknown."""
    cases: Floats | None = None
    """How many cases each row is worth; NaN or None where the author does not say."""
    uses: tuple[ParameterUse, ...] = ()

    has_numbers: ClassVar[bool] = True
    number_fields: ClassVar[tuple[str, ...]] = ("rows", "cases")
    persistence: ClassVar[Persistence] = "least_change"

    def __post_init__(self) -> None:
        self.rows.setflags(write=False)

    @property
    def probabilities(self) -> Floats | None:
        return self.rows

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return self.rows.shape[1:] == (size,)

    def with_rows(self, rows: Floats) -> Self:
        return replace(self, rows=rows)

    def reordered(self, orders: Orders) -> Self:
        order = orders.get(self.variable)
        return replace(self, rows=self.rows[:, list(order)], uses=()) if order else self

    # Its factors, which every engine works from

    def parts(self, parents: Sequence[str], known: Mapping[str, int], sizes: Sizes) -> list[Part]:
        """Factors whose product, summed over their helpers, is P(variable | parents).

        They take in the `parents` in that order, need be right only for the `known` states, and
        must not depend on the numbers: a plan is kept while learning changes those.
        """
        return [Part((*self.parents, self.variable))]

    def factor(self, key: Any, sizes: Sizes) -> Floats:
        """A part's numbers, with an axis for each member of its scope.

        If `rows` holds fractions or polynomials so does this, and it may then be off by a constant.
        """
        return self.expand([sizes[parent] for parent in self.parents])

    def add_gradient(self, key: Any, by_factor: Floats, total: Floats) -> None:
        """The chain rule: from a derivative by a part's numbers to one in the shape of `rows`."""
        raise NotImplementedError

    def rows_in(self, key: Any, cut: Cut) -> Collection[int]:
        """The rows on which that cut of a part may depend."""
        return range(len(self.rows))

    def expand(self, parent_sizes: Sequence[int]) -> Floats:
        """P(variable | parents): an axis for each parent, then one for the variable.

        This and `factor` each follow from the other, so a kind gives at least one of them.
        """
        check_table_size(self.variable, shape := [*parent_sizes, self.rows.shape[1]])
        sizes = dict(zip((*self.parents, self.variable), shape, strict=True))
        return self.chances(Worlds.every(sizes, self.parents)).T.reshape(shape)

    def chances(self, worlds: Worlds) -> Floats:
        """P(variable | parents), with a line for each state and a column for each world.

        This works from the parts, in their order. A kind that knows a quicker way says so.
        """
        parts = self.parts(self.parents, {}, worlds.sizes)
        factors = [
            _Slice.of(scope, self.parents, worlds).taken(self.factor(key, worlds.sizes))
            for scope, key in parts
        ]
        return sum_product([([worlds], np.ones(worlds.count)), *factors], [self.variable, worlds])

    def draw(self, worlds: Worlds, random: "np.random.Generator") -> NDArray[Any]:
        return worlds.pick(self.chances(worlds), random)

    def predict(self, beliefs: Mapping[str, Any], sizes: Sizes, dtype: type = float) -> Any:
        """The belief in the variable if its parents are independent, all with a line for each case.

        With `bool`, which states are possible. It takes in one factor at a time.
        """
        parts = self.parts(self.parents, {}, sizes)
        last = {member: at for at, part in enumerate(parts) for member in part.scope}
        last[self.variable] = len(parts)
        carried: Any = np.ones(1, dtype)
        scope: list[str | Helper] = []
        for at, part in enumerate(parts):
            axis = {each: n for n, each in enumerate(dict.fromkeys([*scope, *part.scope]), 1)}
            operands: list[Any] = [carried, [0, *map(axis.get, scope)]]
            operands += self.factor(part.key, sizes).astype(dtype), [*map(axis.get, part.scope)]
            for member in part.scope:
                if last[member] == at and not isinstance(member, Helper):
                    operands += beliefs[member], [0, axis[member]]
            scope = [member for member in axis if last[member] > at]
            carried = np.einsum(*operands, [0, *map(axis.get, scope)])
        return carried

    # How it is shown

    @property
    def row_count(self) -> int:
        return len(self.rows)

    def entries(self, row: int) -> list[str]:
        named = {use.state: f"{use.expression} = " for use in self.uses if use.row == row}
        return [named.get(at, "") + spelled(p) for at, p in enumerate(self.rows[row].tolist())]

    def worth(self, row: int) -> float:
        return nan if self.cases is None else float(self.cases[row])

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return ["when"], variables[self.variable].states

    def labels(self, row: int, variables: Variables) -> list[str]:
        return [self.caption(row, variables)]

    def caption(self, row: int, variables: Variables) -> str:
        """When a row applies, in one phrase."""
        return f"row {row + 1}"

    def line_of(self, row: int) -> int:
        return int(self.row_lines[row]) if len(self.row_lines) else self.line

    # Its parameters

    @property
    def expressions(self) -> list[Expression]:
        return [use.expression for use in self.uses]

    def renamed_parameters(self, names: Mapping[str, str]) -> Self:
        uses = [use._replace(expression=use.expression.renamed(names)) for use in self.uses]
        return replace(self, uses=tuple(uses)) if uses else self

    def with_parameters(self, parameters: Parameters) -> Self:
        if not self.uses:
            return self
        rows = self.rows.copy()
        for row, uses in uses_by_row(self.uses).items():
            stated = {use.state: use.expression for use in uses}
            if (rest := uses[0].rest) is None:
                rows[row, list(stated)] = [use.expression.amount(parameters) for use in uses]
            else:
                rows[row] = completed(rows[row].tolist(), stated, rest, parameters)
        for margin, flaw in self.margins(rows):
            if margin < 0:
                raise AbduceError("probability-range", flaw)
        return self.with_rows(rows)

    def margins(self, rows: Any) -> Iterator[tuple[Any, str]]:
        """What must not fall below 0, in rows of numbers or polynomials, and what it would mean."""
        for use in self.uses:
            if use.rest is not None:
                yield rows[use.row, use.state], f"{use.expression} falls below 0"
                yield rows[use.row, use.rest], "a row adds up to more than 1"

    # Sensitivity

    def stated(self, variable: Variable) -> Bools:
        """The entries of `rows` that are stated, and not just what is left; it may broadcast."""
        named = variable.yes or (variable.faults or variable.states)[0]
        size = len(variable.states)
        return np.array([size > 2 or (size == 2 and state == named) for state in variable.states])

    def number(self, row: int, state: int, variables: Mapping[str, Variable]) -> Number:
        effect = variables[self.variable].phrase(state)
        return Number(f"P({effect} | {self.caption(row, variables)})")

    def by_rows(self, gradient: Floats) -> Floats:
        """From what `add_gradient` adds up, [..., row, column], to that by the rows as written."""
        return gradient

    # Learning

    @property
    def draws(self) -> Floats:
        """The rows as learning sees them: probabilities that are free of those in other rows."""
        return self.rows

    def rows_for(self, draws: Floats) -> Floats:
        return draws

    @property
    def held_rows(self) -> Bools:
        """Those that learning leaves alone."""
        held = np.zeros(len(self.rows), bool)
        held[[use.row for use in self.uses]] = True
        return held

    @property
    def shared(self) -> Hashable:
        return self.rows.shape, self.rows[~self.held_rows].tobytes()

    def observe(self, codes: Mapping[str, Ints], sizes: Sizes, weights: Floats | None) -> Observed:
        """Passes over the cases with a gap in the family.

        This works from the parts, and takes no draw to be seen. A kind that can count says so.
        """
        family = (*self.parents, self.variable)
        lines = np.column_stack([codes[name] for name in family])
        whole = np.flatnonzero(lines.min(axis=1) >= 0)
        worlds = Worlds(sizes, len(whole))
        for name in family:
            worlds.assign(name, codes[name][whole])
        is_possible = worlds.entries(self.chances(worlds), self.variable) > 0
        kept = whole[is_possible]
        firsts, counts = distinct_lines(lines[kept], None if weights is None else weights[kept])
        worlds.keep(np.flatnonzero(is_possible)[firsts])

        def expect(draws: Floats) -> tuple[float, Floats]:
            return self.with_rows(self.rows_for(draws))._expected(worlds, counts)

        return Observed(np.zeros(self.rows.shape), whole[~is_possible], expect)

    def _expected(self, worlds: Worlds, counts: Floats) -> tuple[float, Floats]:
        """The log-likelihood of whole families, and each draw times the derivative by it."""
        parts, total = self.parts(self.parents, {}, worlds.sizes), np.zeros(self.rows.shape)
        slices = [_Slice.of(scope, worlds.values, worlds) for scope, _ in parts]
        values = [self.factor(key, worlds.sizes) for _, key in parts]
        factors = list(map(_Slice.taken, slices, values))
        chances = sum_product(factors, [worlds])
        for at, (axes, taken) in enumerate(factors):
            weighed = axes, np.broadcast_to(counts / chances, taken.T.shape).T
            slopes = sum_product([*factors[:at], weighed, *factors[at + 1 :]], axes)
            self.add_gradient(parts[at].key, slices[at].returned(slopes, values[at].shape), total)
        return float(counts @ np.log(chances)), self.draws * total


class _Slice(NamedTuple):
    """A factor at each world's states of some variables."""

    axes: list[Any]
    """The worlds, and then the members of the scope that stay."""
    order: list[int]
    """The factor's axes, those of the given variables first."""
    states: tuple[Ints, ...]

    @classmethod
    def of(cls, scope: Sequence[Any], known: Collection[str], worlds: Worlds) -> Self:
        given = [each for each in scope if each in known]
        free = [each for each in scope if each not in known]
        states = np.zeros(worlds.count, int), *(worlds.values[name] for name in given)
        return cls([worlds, *free], [*map(scope.index, given + free)], states)

    def taken(self, values: Floats) -> tuple[list[Any], Floats]:
        return self.axes, values.transpose(self.order)[None][self.states]

    def returned(self, slopes: Floats, shape: tuple[int, ...]) -> Floats:
        """From a derivative by what was taken to one by the whole factor."""
        by_factor = np.zeros(shape)
        np.add.at(by_factor.transpose(self.order)[None], self.states, slopes)
        return by_factor


def tied(distributions: Iterable[Distribution]) -> list[list[str]]:
    """Their variables, in groups that are tied. One whose numbers were changed stands alone."""
    groups: dict[Hashable, list[str]] = {}
    for each in distributions:
        key = (each.tie, each.shared) if each.tie else each.variable
        groups.setdefault(key, []).append(each.variable)
    return list(groups.values())


def check_table_size(variable: str, shape: Sequence[int]) -> None:
    """Refuses a table that is past the limit, before anything allocates it."""
    if len(shape) > 32 or prod(shape) > limits.TABLE_ENTRIES:
        raise TooLarge(
            f"a table for {variable}, with its {len(shape) - 1} parents, would be over the limit"
            f" of {limits.TABLE_ENTRIES:,} probabilities and 31 parents",
            "a noisy-or or noisy-max gate can have any number of causes",
        )


class Estimator(ABC):
    """Fits numbers to statistics that add up over cases. It lays out both arrays as it likes."""

    prior: Floats
    """The statistics of the imaginary cases."""
    worth: Floats
    """How many of those each row has."""
    known: Bools
    """The cases that show what it needs, but perhaps for discrete parents."""

    @abstractmethod
    def count(self, cases: Ints) -> Floats:
        """The statistics of those of the cases that show a whole family."""

    @abstractmethod
    def cases_in(self, statistics: Floats) -> Floats:
        """For each row."""

    @abstractmethod
    def log_likelihood(self, numbers: Floats, statistics: Floats) -> float: ...

    @abstractmethod
    def fit(self, statistics: Floats) -> Floats:
        """The M-step: the likeliest numbers for these statistics and the prior's."""

    @abstractmethod
    def stand_ins(self, numbers: Floats, cases: Ints) -> Iterable[tuple[Discrete, Floats | None]]:
        """What the engine is to work with, and any log-likelihoods [case, state] to enter."""

    @abstractmethod
    def inferred(self, numbers: Floats, cases: Ints, answers: Mapping[str, Floats]) -> Floats:
        """The statistics of cases with gaps, from the engine's answer for each stand-in.

        That is each case's posterior if it had likelihoods, or else the gradient by its `draws`.
        """

    @abstractmethod
    def shake(self, numbers: Floats, name: str, rng: "np.random.Generator", afresh: bool) -> None:
        """Moves one variable's numbers at random: a little, or to a fresh start."""

    @abstractmethod
    def axes(self, numbers: Floats, statistics: Floats) -> Axes: ...

    @abstractmethod
    def learned(
        self, numbers: Floats, statistics: Floats, worth: Floats
    ) -> Iterable[Distribution]: ...

    @abstractmethod
    def remarks(self, numbers: Floats, statistics: Floats) -> Iterable[Diagnostic]:
        """What the fit left out, left alone or had to guess."""
