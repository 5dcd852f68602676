"""What the reader and the writer of every statement work with: the declared names, above all."""

from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from functools import cache, partial
from math import isnan
from typing import Any, NamedTuple, TypeVar

from abduce.io.language.expressions import Misread, parse, place_of
from abduce.io.language.numbers import Spelling, number, with_complement
from abduce.io.language.syntax import Edit, Option, Source, Span, Statement, Timed, Token
from abduce.io.language.terminals import DOUBTFUL_BREAK, plain_name, quote, quote_text
from abduce.model.distributions import Discrete, Distribution, Gaussian, Parameter, stated_cases
from abduce.model.dynamic import Shifted, shifted
from abduce.model.expressions import Expression, Parameters, shown
from abduce.model.network import Network
from abduce.model.variable import YES_NO, Setup, Variable
from abduce.support import limits, words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError

_Value = TypeVar("_Value")

MOST_NUMBERS = limits.NETWORK_ENTRIES
"""The probabilities of all tables, with `*` and `otherwise` written out."""
_MOST_COMPARISONS = 300_000
"""Spelling suggestions stop here, as each compares a name with all the others."""


class Declared(NamedTuple):
    variable: Variable
    positions: dict[str, int]
    """Of its states."""
    bare: bool
    """Whether it was declared without states, so that a row may be P(yes) alone."""


class Scope:
    def __init__(self, source: Source, excused: Collection[str], complete: bool) -> None:
        self.source = source
        """The file of the statement being read."""
        self.titles: dict[Source, Statement] = {}
        self.variables: dict[str, Declared] = {}
        self.amended: dict[tuple[str, str], tuple[Source, Statement]] = {}
        """By variable and option, the `amend` that sets it."""
        self.parameters: dict[str, Parameter] = {}
        self.setups: dict[str, Setup] = {}
        self.definitions: dict[str, tuple[Source, Statement]] = {}
        """The parameters, as they were typed."""
        self.unsettled: set[str] = set()
        """Parameters that have no value, through a mistake that has been reported."""
        self.cause = cache(partial(_plain_cause, self.variables))
        """For reading in bulk: the parent and state that the label of a gate's line stands for."""
        self.plain_rows: dict[object, dict[str, tuple[bytes, float]]] = {}
        """For each set of states, the row and the cases that a text stands for, likewise."""
        self.excused = set(excused)
        """Names whose absence follows from a mistake that has been reported."""
        self._complete = complete
        self._comparisons = 0
        self.numbers = 0

    @cached_property
    def owners(self) -> dict[str, str]:
        """For the name of each state, a variable that has it. Ask once all are declared."""
        return {state: name for name, each in self.variables.items() for state in each.positions}

    def is_excused(self, name: str) -> bool:
        return name in self.excused or not self._complete

    def variable(self, token: Token) -> Declared | None:
        if isinstance(token, Timed):
            return self._shifted(token)
        declared = self.variables.get(token.text)
        if declared is None and not self.is_excused(token.text):
            if token.text.casefold() == "leak":
                remedy = "a gate's leak is written `leak`"
            elif token.text in self.definitions:
                remedy = f"{token.text} is a number, and a variable is needed here"
            elif not (remedy := self.guess(token.text, self.variables, "variable")):
                remedy = f"declare it: variable {quote(token.text)}"
                self.excused.add(token.text)
            message = f"there is no variable {token.text}"
            self.source.error("unknown-variable", message, token, remedy)
        return declared

    def _shifted(self, token: Timed) -> Declared | None:
        """`previous X` and `initial X` are declared by their first use."""
        if (plain := self.variable(token.plain)) is None:
            return None
        own = plain._replace(variable=shifted(token.role, plain.variable))
        declared = self.variables.setdefault(token.text, own)
        if not isinstance(declared.variable, Shifted):
            message = f"a variable is named {quote(token.text)}, so this could mean either"
            self.source.error("name-clash", message, token, "rename that variable")
        return declared

    def state(self, declared: Declared, token: Token) -> int | None:
        position = declared.positions.get(token.text)
        if position is None:
            states = declared.variable.states
            close = self.guess(token.text, states)
            remedy = f"its states are {words.listing(map(quote, states))}"
            if token.text.casefold() in ("else", "default", "other", "others", "otherwise"):
                remedy += "; the line for all other combinations is labelled `otherwise`"
            if token.text == declared.variable.label:
                place = self.where(declared.variable.file, declared.variable.line)
                close, remedy = "", f"it is the label: put a comma before it, {place}"
            message = f"{declared.variable.name} has no state {token.text}"
            self.source.error("unknown-state", message, token, close or remedy)
        return position

    def distinct_states(self, declared: Declared, tokens: Sequence[Token]) -> list[str] | None:
        """The states named, or None if one is unknown or repeated."""
        states: dict[str, None] = {}
        for token in tokens:
            if token.text in states:
                message = f"{token.text} is named twice"
                self.source.error("duplicate-state", message, token, "name each state once")
            elif self.state(declared, token) is not None:
                states[token.text] = None
        return list(states) if len(states) == len(tokens) else None

    def all_states(self, declared: Declared, tokens: Sequence[Token]) -> list[str] | None:
        """The states in the order named, or None unless each is named once."""
        states = self.distinct_states(declared, tokens)
        if states is None or len(states) == len(declared.positions):
            return states
        named = set(states)
        missing = words.listing(state for state in declared.positions if state not in named)
        remedy = f"list every state of {declared.variable.name}, from the lowest to the highest"
        place = Span(tokens[0].start, tokens[-1].end)
        self.source.error("missing-state", f"this leaves out {missing}", place, remedy)
        return None

    def may_be_parent(self, parent: Token, child: str) -> bool:
        """Of a variable with states, only another with states may."""
        if self.variables[parent.text].positions:
            return True
        message = f"{child} has states, so it cannot depend on {parent.text}, which is real"
        remedy = f"give {parent.text} states and `cuts` in place of `real`"
        self.source.error("real-parent", message, parent, remedy)
        return False

    def guess(self, typed: str, names: Collection[str], keyword: str = "") -> str:
        """`did you mean X?`, if a name is close. `keyword` is the one that declares the names."""
        names = self.source.choices(keyword, names) if keyword else names
        self._comparisons += len(names)
        close = words.nearest(typed, names) if self._comparisons < _MOST_COMPARISONS else None
        return "" if close is None else f"did you mean {quote(close)}?"

    def text(self, token: Token | None) -> str:
        if token and DOUBTFUL_BREAK.search(token.text) and r"\n" in self.source.typed(token):
            message = r"\n is read as a line break, but this looks like a Windows path"
            remedy = r"for a path, write \\ or / between its parts; for a line break, write \u{a}"
            self.source.warn("backslash", message, token, remedy)
        return token.text if token else ""

    def number(self, token: Token) -> float | None:
        value = number(token.text)
        if isnan(value):
            remedy = "nothing can be divided by 0" if "/" in token.text else "it is out of range"
            self.source.error("bad-number", f"{token.text[:40]} is not a number", token, remedy)
            return None
        return value

    def expression(self, token: Token) -> Expression | None:
        """What the grammar's Expression matched, if all its parameters are declared."""
        try:
            expression = parse(token)
        except Misread as error:
            place = place_of(error.word, self.source, token)
            self.source.error(error.code, error.message, place, error.help)
            return None
        unknown = [name for name in expression.names if name not in self.definitions]
        for name in [name for name in unknown if not self.is_excused(name)]:
            remedy = f"write a number, or declare it: parameter {quote(name)} = 0.5"
            if name == "e":
                remedy = "for a power of e, write exp(...)"
            elif name in self.variables:
                remedy = f"{name} is a variable, and only parameters have a number"
            else:
                remedy = self.guess(name, self.definitions, "parameter") or remedy
            place = place_of(quote(name), self.source, token)
            self.source.error("unknown-parameter", f"there is no parameter {name}", place, remedy)
        return None if unknown else expression

    def _worked_out(
        self, token: Token, work: Callable[[Expression, Parameters], _Value]
    ) -> _Value | None:
        expression = self.expression(token)
        if expression is None or not self.unsettled.isdisjoint(expression.names):
            return None
        try:
            return work(expression, self.parameters)
        except AbduceError as error:
            self.source.error(error.code, error.message, token, error.help)
            return None

    def quantity(self, token: Token) -> float | None:
        """A number, or else the `Amount` that an expression comes to."""
        if token.kind == "number":
            return self.number(token)
        return self._worked_out(token, Expression.amount)

    def amount(self, token: Token | None, what: str) -> float | None:
        """A `quantity` that cannot be negative."""
        if token and token.kind != "number":
            return self._worked_out(token, lambda each, values: each.amount(values, what))
        value = self.number(token) if token else None
        if token and value is not None and value < 0:
            self.source.error("bad-number", f"{what} cannot be negative", token, "use 0 or more")
            return None
        return value

    def probability(self, token: Token) -> str | None:
        """A number or an expression, as a number with all its digits."""
        if token.kind != "number":
            value = self._worked_out(token, _probability)
            return None if value is None else str(value)
        if with_complement(token.text):
            return token.text
        if (typed := self.number(token)) is not None:
            percent = 1 < typed <= 100 and not {"%", "/"} & set(token.text)
            remedy = f"did you mean {token.text}%?" if percent else "a probability is from 0 to 1"
            message = f"{token.text} is not a probability"
            self.source.error("probability-range", message, token, remedy)
        return None

    def has_room(self, statement: Statement, numbers: int) -> bool:
        """Counts these numbers towards the limit, which is reported when it is first passed."""
        had_room = self.numbers <= MOST_NUMBERS
        self.numbers += numbers
        if self.numbers <= MOST_NUMBERS or not had_room:
            return had_room
        message = f"with {statement.name.text}, there are over {MOST_NUMBERS:,} probabilities"
        remedy = "use fewer parents or states, or gates in place of large tables"
        self.source.error("too-large", message, statement.name, remedy)
        return False

    def options(self, statement: Statement) -> dict[str, Option]:
        options: dict[str, Option] = {}
        for option in statement.options:
            is_again = options.setdefault(option.keyword.text, option) is not option
            if is_again and option.keyword.text != "say":
                message = f"{statement.name.text} has `{option.keyword.text}` twice"
                self.source.error("duplicate-option", message, option.keyword, "keep one of them")
        return options

    def where(self, file: str, line: int) -> str:
        """Another place, as seen from the current file."""
        return f"on line {line}" + ("" if file == self.source.file else f" of {file}")


def _plain_cause(variables: dict[str, Declared], typed: str) -> tuple[str, int]:
    name, has_state, state = typed.strip(" ").partition(" = ")
    parent = variables[plain_name(name)].variable
    return parent.name, parent.states.index(plain_name(state) if has_state else parent.implied)


def _probability(expression: Expression, parameters: Parameters) -> Decimal:
    value = expression.probability(parameters)
    ends = parameters[expression.name].interval if expression.name else None
    if ends and ends[0] <= ends[1] and (ends[0] < 0 or ends[1] > 1):
        message = f"{expression} is a probability here, but its interval is "
        remedy = "a probability is from 0 to 1"
        raise AbduceError("probability-range", message + " .. ".join(map(shown, ends)), remedy)
    return value


class Writer:
    """How one network's names and numbers are typed."""

    def __init__(self, network: Network, digits: int | None = None) -> None:
        self.network = network
        self.spelling = Spelling(digits)
        self.names = {name: quote(name) for name in network.variables}
        self.initial: set[str] = set()
        for name, each in network.variables.items():
            if isinstance(each, Shifted):
                self.names[name] = "previous " * (each.role == "previous") + quote(each.plain)
                self.initial.update([name] * (each.role == "initial"))
        self.states = {
            name: tuple(map(quote, variable.states)) for name, variable in network.variables.items()
        }
        self.bare = {name for name, states in self.states.items() if states == YES_NO}
        """The variables that are declared without states."""
        self.labels: dict[object, str] = {}
        """Each condition that has been spelled, as gates share their causes."""

    def cases(self, distribution: Discrete | Gaussian) -> list[str]:
        return list(map(self.spelling.count, stated_cases(distribution).tolist()))

    def listed(self, variables: Iterable[str]) -> str:
        return ", ".join(map(self.names.__getitem__, variables))


class Kind(NamedTuple):
    """How one type of distribution is read and written. Each has a module in `kinds/`."""

    type: type[Distribution]
    keywords: tuple[str, ...]
    read: Callable[[Scope, Statement, Declared], Distribution | None]
    """Gives None if it has reported a mistake. The statement's block may still be deferred."""
    write: Callable[[Writer, Any], str]
    edit: Callable[[Writer, Statement, Any, Any], list[Edit] | None] = lambda *_: None
    """Turns the old distribution's numbers into the new one's. With None, it is written afresh."""
    is_real: bool = False


def argument(options: dict[str, Option], keyword: str) -> Token | None:
    return options[keyword].arguments[0] if keyword in options else None


def spell_source(text: str) -> list[str]:
    return [f"source {quote_text(text)}"] if text else []
