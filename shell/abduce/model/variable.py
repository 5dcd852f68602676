"""A variable: its states, and what the author says about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from abduce.model.arrays import Ints
from abduce.model.expressions import Amount, Expression, Parameters
from abduce.support import words
from abduce.support.errors import AbduceError

YES_NO = ("yes", "no")
_PAIRS = (YES_NO, ("true", "false"), ("present", "absent"), ("y", "n"))
# Not `1,234`, which could be a thousand.
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+|\d++,(?!\d{3}$)\d+)(e[-+]?\d{1,4})?")


def yes_and_no(states: Collection[str]) -> tuple[str, str] | None:
    """The yes and then the no, as they are spelt, if these are a yes/no variable's states."""
    if len(states) == 2:
        spelt = {state.casefold(): state for state in states}
        for yes, no in _PAIRS:
            if yes in spelt and no in spelt:
                return spelt[yes], spelt[no]
    return None


def is_missing(value: object) -> bool:
    """None, NaN and pandas' marks, known by their text as pandas may be absent."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


@dataclass(frozen=True)
class Cuts:
    """The ranges that turn a number into a state: `normal < 37.5 <= fever`."""

    states: tuple[str, ...]
    """From the lowest range to the highest."""
    bounds: tuple[float, ...]
    """Between neighbouring ranges, so one fewer than the states."""
    goes_up: tuple[bool, ...]
    """Whether a number equal to each bound belongs to the range above it."""

    def ranges(self, numbers: ArrayLike) -> Ints:
        """The position in `states` of each number."""
        firsts = np.where(self.goes_up, self.bounds, np.nextafter(self.bounds, np.inf))
        return np.asarray(np.searchsorted(firsts, numbers, side="right"))

    def state_of(self, number: float) -> str:
        return self.states[int(self.ranges(number))]


@dataclass(frozen=True)
class Setup:
    """Work that is paid for once, by the first test or repair that needs it."""

    name: str
    cost: float
    text: str = ""


@dataclass(frozen=True, slots=True)
class Instance:
    """One use of a component."""

    name: str
    """In full, as in `Line1.P1`."""
    component: str
    label: str = ""
    outer: "Instance | None" = None

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def path(self) -> tuple["Instance", ...]:
        """From the outermost instance to this one."""
        return (*self.outer.path, self) if self.outer else (self,)


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[str, ...] = YES_NO
    """Empty for a real variable."""
    label: str = ""
    faults: tuple[str, ...] = ()
    """The states that are diagnoses."""
    ask: str = ""
    cost: float | None = None
    cuts: Cuts | None = None
    source: str = ""
    file: str = ""
    line: int = 0
    phrases: tuple[tuple[str, str], ...] = ()
    """States, each with the author's words for it."""
    unit: str = ""
    range: tuple[float, float] | None = None
    """The lowest and the highest reading that is not a slip."""
    repair: float | None = None
    """The cost of putting its fault right."""
    complaints: tuple[str, ...] = ()
    """The states that mean that the thing does not work."""
    needs: tuple[Setup, ...] = ()
    is_constant: bool = False
    """In a dynamic network, whether it has one value for all steps."""
    instance: Instance | None = field(default=None, compare=False)
    """The one that it was declared in."""

    is_present: ClassVar[bool] = True
    """False for the copies and helpers that a case with a past adds: see `stages.py`."""

    def but(self, **changes: object) -> Self:
        """As `dataclasses.replace`, which takes ten times as long over so many fields."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    @property
    def shown(self) -> str:
        """The name by which users know it."""
        return self.name

    @property
    def short_name(self) -> str:
        """Its name inside its instance."""
        return self.name.removeprefix(f"{self.instance.name}.") if self.instance else self.name

    @property
    def plain(self) -> str:
        """Its name in the knowledge base."""
        return self.name

    @property
    def is_real(self) -> bool:
        return not self.states

    @property
    def takes_number(self) -> bool:
        return self.is_real or self.cuts is not None

    @property
    def healthy(self) -> list[int]:
        """The positions of the states that are no faults."""
        return [at for at, state in enumerate(self.states) if state not in self.faults]

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_yes_no(self) -> bool:
        return yes_and_no(self.states) is not None

    @property
    def yes(self) -> str | None:
        """A yes/no variable's yes, such as `Yes`, `true` or `present`. None for any other."""
        pair = yes_and_no(self.states)
        return pair[0] if pair else None

    @property
    def no(self) -> str | None:
        pair = yes_and_no(self.states)
        return pair[1] if pair else None

    @property
    def implied(self) -> str | None:
        """What the name alone means as a cause or a fault: its yes, even among more states."""
        return "yes" if "yes" in self.states else self.yes

    @property
    def expressions(self) -> list[Expression]:
        """Those that stand for its costs."""
        costs = self.cost, self.repair, *(each.cost for each in self.needs)
        return [each.expression for each in costs if isinstance(each, Amount)]

    def renamed_parameters(self, names: Mapping[str, str]) -> Self:
        """Its costs stay as they are, until `with_parameters`."""
        return self._with_costs(lambda cost: cost.renamed(names))

    def with_parameters(self, parameters: Parameters) -> Self:
        return self._with_costs(lambda cost: cost.at(parameters))

    def _with_costs(self, change: Callable[[Amount], Amount]) -> Self:
        def changed(cost: Any) -> Any:
            return change(cost) if isinstance(cost, Amount) else cost

        if not self.expressions:
            return self
        needs = tuple(Setup(each.name, changed(each.cost), each.text) for each in self.needs)
        return replace(self, cost=changed(self.cost), repair=changed(self.repair), needs=needs)

    @property
    def is_observable(self) -> bool:
        return bool(self.ask) or self.cost is not None

    def phrase(self, position: int) -> str:
        """`Battery = dead`; a plain `NoStart` for its yes, as the shell takes it."""
        state = self.states[position]
        return self.name if state == self.implied else f"{self.name} = {state}"

    def said(self, position: int) -> str:
        """The author's words for a state, `the battery is flat`, or else its `phrase`."""
        return dict(self.phrases).get(self.states[position]) or self.phrase(position)

    def measure(self, number: float) -> str:
        """`38.2 °C`."""
        return f"{number:.12g} {self.unit}".rstrip()

    @property
    def extent(self) -> str:
        """`30 to 45 °C`; the unit alone if there is no range."""
        return f"{self.range[0]:.12g} to {self.measure(self.range[1])}" if self.range else self.unit

    def find_state(self, value: object) -> int | None:
        """The position of the one state that a text, a bool or a number stands for, if any."""
        if isinstance(value, str) and value in self.states:
            return self.states.index(value)
        positions = _positions(self.states)
        if isinstance(value, bool | np.bool_):
            # A bool is no answer to states such as 0, 1 and 2.
            keys = _spellings(not value)[: None if len(self.states) == 2 else -1]
            return next((positions[key] for key in keys if key in positions), None)
        exact = unicodedata.normalize("NFC", str(value))
        return self.states.index(exact) if exact in self.states else positions.get(_key(exact))

    def state_index(self, value: object) -> int:
        """As `find_state`, but refuses a value that is no state."""
        position = self.find_state(value)
        if position is None:
            remedy = "it takes a number" if self.is_real else words.suggest(str(value), self.states)
            raise AbduceError("unknown-state", f"{self.name} has no state {value}", remedy)
        return position


BLANK = Variable("")
"""Readers make their many variables by `BLANK.but`."""


def _key(text: str) -> str | Decimal:
    """The same for all spellings of one value: `Low` and `low`, or `01` and `1.0`."""
    text = unicodedata.normalize("NFC", text).translate(words.NARROW).strip().casefold()
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _spellings(is_no: bool) -> list[str | Decimal]:
    return [*(pair[is_no] for pair in _PAIRS), Decimal(not is_no)]


@lru_cache(maxsize=1024)
def _positions(states: tuple[str, ...]) -> dict[str | Decimal, int]:
    if pair := yes_and_no(states):
        return {key: states.index(pair[no]) for no in (False, True) for key in _spellings(no)}
    keys = list(map(_key, states))
    counts = Counter(keys)
    return {key: at for at, key in enumerate(keys) if counts[key] == 1}


def combination(variables: Iterable[Variable], positions: Iterable[int | np.integer]) -> str:
    """`Rain = yes, Season = winter`."""
    pairs = zip(variables, positions, strict=True)
    return ", ".join(f"{variable.name} = {variable.states[at]}" for variable, at in pairs)
