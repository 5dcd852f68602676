"""The statements that declare, such as `variable` and `setup`. Readers, then writers."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import count, pairwise
from typing import Any

from abduce.io.language.expressions import spell_amount
from abduce.io.language.formatter import inline_block, spell_block
from abduce.io.language.grammar import RESERVED
from abduce.io.language.numbers import spell
from abduce.io.language.scope import Declared, Scope, spell_source
from abduce.io.language.syntax import Option, Source, Span, Statement, Token
from abduce.io.language.terminals import quote, quote_text
from abduce.model.variable import BLANK, YES_NO, Cuts, Setup, Variable
from abduce.support import words
from abduce.support.errors import Diagnostic

_YES_NO = {state: at for at, state in enumerate(YES_NO)}
_LONGEST_LINE = 100
_A_LABEL = "# label"
"""The comment that vouches for a label that looks like a state."""


def declare_variable(scope: Scope, statement: Statement) -> None:
    """A variable, a decision or a utility, which is real until the network sets it apart."""
    source, name = scope.source, statement.name.text
    if earlier := scope.variables.get(name):
        place = scope.where(earlier.variable.file, earlier.variable.line)
        remedy = f"it is first declared {place}: remove or rename one of them"
        remedy += ", or write `amend` here to add to it" * (earlier.variable.file != source.file)
        source.error("duplicate-variable", f"{name} is declared twice", statement.name, remedy)
        return
    is_bare = not statement.states and statement.keyword != "utility"
    positions = _YES_NO if is_bare else {}
    for state in statement.states:
        if state.text in positions:
            message = f"{name} has the state {state.text} twice"
            source.error("duplicate-state", message, state, "remove or rename one of them")
        elif state.kind == "name":
            positions[state.text] = len(positions)
    if statement.label and positions and statement.states:
        _question_label(source, statement, statement.label)
    variable = BLANK.but(
        name=name,
        states=tuple(positions),
        label=scope.text(statement.label),
        file=source.file,
        line=source.line(statement.start),
    )
    declared = Declared(variable, positions, is_bare)
    scope.variables[name] = _with_options(scope, declared, statement)


def declare_imported(scope: Scope, source: Source, variables: Iterable[Variable]) -> None:
    """Those of an included file in another format."""
    for own in variables:
        declared = Declared(own, dict(zip(own.states, count())), own.states == YES_NO)
        if (first := scope.variables.setdefault(own.name, declared).variable) is not own:
            remedy = f"it is first declared on line {first.line} of {first.file}"
            message = f"{own.name} is declared twice"
            source.add(
                Diagnostic("duplicate-variable", message, source.file, own.line, help=remedy)
            )


def amend_variable(scope: Scope, statement: Statement) -> None:
    """An option replaces the declaration's. No two amendments may set the same one."""
    if (declared := scope.variable(statement.name)) is None:
        return
    name, source, variable = statement.name.text, scope.source, declared.variable
    if statement.label:
        variable = variable.but(label=scope.text(statement.label))
    said = [("its label", statement.label)] if statement.label else []
    for option in statement.options:
        if (word := option.keyword.text) == "say":
            word += f" {option.arguments[0].text if option.arguments[1:] else variable.implied}"
        said.append((f"`{word}`", option.keyword))
    for what, token in said:
        home, first = scope.amended.setdefault((name, what), (source, statement))
        if first is not statement:
            place = scope.where(home.file, home.line(first.start))
            message = f"{name} already has {what} amended, {place}"
            source.error("duplicate-option", message, token, "keep one of them")
    scope.variables[name] = _with_options(scope, declared._replace(variable=variable), statement)


def _with_options(scope: Scope, declared: Declared, statement: Statement) -> Declared:
    if not statement.options:
        return declared
    variable, options = declared.variable, scope.options(statement)
    present = {*options, "fault" * bool(variable.faults), "cuts" * bool(variable.cuts)}
    changes: dict[str, Any] = {}
    for word, option in options.items():
        if refusal := _misfit(variable, word, present):
            scope.source.error(refusal[0], refusal[1], option.keyword, refusal[2])
        elif word in _READERS:
            field, read = _READERS[word]
            changes[field] = read(scope, declared, option, statement)
    return Declared(variable.but(**changes), *declared[1:])


def _misfit(variable: Variable, word: str, options: Container[str]) -> tuple[str, str, str] | None:
    """The code, message and remedy, if this variable can have no such option."""
    name = variable.name
    if variable.is_real and word in ("fault", "cuts", "say", "complaint", "repair"):
        remedy = "list its states in place of `real`, or remove this"
        return "real-variable", f"{name} is real, so it has no states for `{word}`", remedy
    if word in ("unit", "range") and not variable.is_real and "cuts" not in options:
        remedy = "give it `cuts`, or make it `real`"
        return "bad-option", f"{name} takes no readings, so it can have no `{word}`", remedy
    if word == "repair" and "fault" not in options:
        return "bad-option", f"{name} has no fault to repair", "add `fault`, or remove this"
    return None


def declare_setup(scope: Scope, statement: Statement) -> None:
    name = statement.name.text
    cost = scope.amount(statement.cost, "a cost")
    setup = Setup(name, 0.0 if cost is None else cost, scope.text(statement.label))
    if scope.setups.setdefault(name, setup) is not setup:
        message, remedy = f"the setup {name} is declared twice", "remove or rename one of them"
        scope.source.error("duplicate-setup", message, statement.name, remedy)


def _question_label(source: Source, statement: Statement, label: Token) -> None:
    name, states = statement.name.text, statement.states
    is_quoted = any(source.text[state.start] == '"' for state in states)
    if not _may_be_a_state(label.text, name, [state.text for state in states], is_quoted):
        return
    if _A_LABEL not in source.text[label.end : source.span_of_line(source.line(label.end)).end]:
        message = f"{source.typed(label)} is read as the label of {name}, but looks like a state"
        remedy = f"for a state, put a comma before it; for a label, end the line with `{_A_LABEL}`"
        source.warn("missing-comma", message, Span(states[-1].start, label.end), remedy)


def _may_be_a_state(label: str, name: str, states: Sequence[str], is_quoted: bool) -> bool:
    """Whether a label is shaped like the states before it, as when only a comma is missing."""

    def parts(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())

    def initial(text: str) -> tuple[bool, bool]:
        return text[:1].isalpha(), text[:1].isupper()

    mine, theirs = parts(label), [parts(state) for state in states]
    # Among bare states, one more would have no quotes that it does not need.
    if (
        not label
        or len(mine) > 1 + max(map(len, theirs))
        or (quote(label) == label and not is_quoted)
    ):
        return False
    if set(mine).intersection(parts(name)).difference(*theirs):
        return False
    if not label[0].isalpha() or label in RESERVED:
        return True
    echoes = any(word in each for word in mine for each in theirs)
    return initial(label) in map(initial, states) and (is_quoted or echoes or label.islower())


def declare_title(scope: Scope, statement: Statement) -> None:
    """Each file may have its own."""
    first = scope.titles.setdefault(scope.source, statement)
    if first is not statement:
        message = f"the network is already named, on line {scope.source.line(first.start)}"
        scope.source.error("duplicate-title", message, statement.name, "keep one of the names")


def _text(scope: Scope, _: Declared, option: Option, __: Statement) -> str:
    text = scope.text(option.arguments[0])
    return text.strip() if option.keyword.text == "unit" else text


def _cost(scope: Scope, _: Declared, option: Option, __: Statement) -> float | None:
    return scope.amount(option.arguments[0], "a cost")


def _states(scope: Scope, declared: Declared, option: Option, _: Statement) -> tuple[str, ...]:
    """Those that the option names, or else the variable's yes."""
    word, variable = option.keyword.text, declared.variable
    if named := [each for each in option.arguments if each.kind == "name"]:
        return tuple(scope.distinct_states(declared, named) or ())
    if variable.implied:
        return (variable.implied,)
    wanted = "its faulty states" if word == "fault" else "a state"
    message = f"{variable.name} has no state yes, so `{word}` must name {wanted}"
    example = [word, quote(variable.states[-1]), *map(scope.source.typed, option.arguments)]
    scope.source.error(
        "missing-state", message, option.keyword, f"for example: {' '.join(example)}"
    )
    return ()


def _phrases(
    scope: Scope, declared: Declared, _: Option, statement: Statement
) -> tuple[tuple[str, str], ...]:
    phrases: dict[str, str] = {}
    for option in (each for each in statement.options if each.keyword.text == "say"):
        text = option.arguments[-1]
        if not text.text.strip():
            scope.source.error("bad-option", "this phrase is empty", text, "write or remove it")
        for state in _states(scope, declared, option, statement):
            if state in phrases:
                message = f"{declared.variable.name} has two phrases for {state}"
                scope.source.error("duplicate-option", message, option, "keep one of them")
            phrases[state] = scope.text(text)
    return tuple((dict(declared.variable.phrases) | phrases).items())


def _range(scope: Scope, _: Declared, option: Option, __: Statement) -> tuple[float, float] | None:
    low, high = map(scope.number, option.arguments)
    if low is None or high is None:
        return None
    if low >= high:
        message = "a range must end above where it starts"
        scope.source.error("bad-interval", message, option, "write the lower end first")
    return low, high


def _needs(scope: Scope, _: Declared, option: Option, __: Statement) -> tuple[Setup, ...]:
    for token in option.arguments:
        if token.text not in scope.setups and not scope.is_excused(token.text):
            remedy = f"declare it with its cost: setup {quote(token.text)}: 10"
            remedy = scope.guess(token.text, scope.setups) or remedy
            scope.source.error("unknown-setup", f"there is no setup {token.text}", token, remedy)
    names = dict.fromkeys(token.text for token in option.arguments)
    return tuple(scope.setups[name] for name in names if name in scope.setups)


def _cuts(scope: Scope, declared: Declared, option: Option, _: Statement) -> Cuts | None:
    source, parts = scope.source, option.arguments
    states = scope.all_states(declared, parts[::4])
    for token in parts[::4]:
        if _is_number(token.text):
            message = f"with cuts, the state {token.text} could be taken for a reading"
            source.error("bad-cuts", message, token, "give the state a name that is not a number")
    for left, bound, right in zip(parts[1::4], parts[2::4], parts[3::4], strict=True):
        if left.text == right.text:
            side = "neither range" if left.text == "<" else "both ranges"
            remedy = f"write `< {bound.text} <=` or `<= {bound.text} <`"
            place = Span(left.start, right.end)
            source.error("bad-cuts", f"{bound.text} itself is in {side}", place, remedy)
    bounds = [value for token in parts[2::4] if (value := scope.number(token)) is not None]
    if states is None or len(bounds) < len(states) - 1:
        return None
    goes_up = [sign.text == "<" for sign in parts[1::4]]
    # Equal bounds are sound around a range that holds just that number: `< 0 <= zero <= 0 <`.
    edges = pairwise(zip(bounds, [not up for up in goes_up], strict=True))
    for (low, high), token in zip(edges, parts[6::4], strict=True):
        if low >= high:
            message = f"{token.text} is not above the cut before it"
            source.error("bad-cuts", message, token, "list the ranges from the lowest up")
    return Cuts(tuple(states), tuple(bounds), tuple(goes_up))


_READERS: dict[str, tuple[str, Callable[[Scope, Declared, Option, Statement], object]]] = {
    **{word: (word, _text) for word in ("ask", "source", "unit")},
    **{word: (word, _cost) for word in ("cost", "repair")},
    "fault": ("faults", _states),
    "complaint": ("complaints", _states),
    "say": ("phrases", _phrases),
    "constant": ("is_constant", lambda *_: True),
    "cuts": ("cuts", _cuts),
    "range": ("range", _range),
    "needs": ("needs", _needs),
}
"""For each option that is more than a text or an amount, the field that it fills, and how."""


def _is_number(text: str) -> bool:
    has_digits = "_" not in text and any(map(str.isdigit, text))
    return has_digits and words.number(text) is not None


def write_variable(variable: Variable) -> str:
    head = f"variable {quote(variable.name)}"
    if variable.states != YES_NO:
        head += f": {', '.join(map(quote, variable.states)) or 'real'}"
    if variable.label:
        head += f" {quote_text(variable.label)}"

    def naming(word: str, states: tuple[str, ...]) -> str:
        return word if states == (variable.implied,) else f"{word} {', '.join(map(quote, states))}"

    marks = ("fault", variable.faults), ("complaint", variable.complaints)
    options = [naming(word, states) for word, states in marks if states]
    options += [f"{naming('say', (state,))} {quote_text(text)}" for state, text in variable.phrases]
    if variable.is_constant:
        options.append("constant")
    if variable.ask:
        options.append(f"ask {quote_text(variable.ask)}")
    if variable.cost is not None:
        options.append(f"cost {spell_amount(variable.cost)}")
    if variable.repair is not None:
        options.append(f"repair {spell_amount(variable.repair)}")
    if variable.needs:
        options.append(f"needs {', '.join(quote(each.name) for each in variable.needs)}")
    if variable.unit:
        options.append(f"unit {quote_text(variable.unit)}")
    if variable.range:
        options.append("range {} .. {}".format(*map(spell, variable.range)))
    if variable.cuts and variable.cuts.bounds:
        options.append(f"cuts {spell_cuts(variable.cuts)}")
    options += spell_source(variable.source)
    line = inline_block(head, options)
    if options and len(line) > _LONGEST_LINE:
        line = spell_block(head, options)
    if variable.label and variable.states not in (YES_NO, ()):
        is_quoted = any(quote(state) != state for state in variable.states)
        if _may_be_a_state(variable.label, variable.name, variable.states, is_quoted):
            return re.sub("(?m)$", f"  {_A_LABEL}", line, count=1)
    return line


def write_setup(setup: Setup) -> str:
    text = setup.text and f" {quote_text(setup.text)}"
    return f"setup {quote(setup.name)}: {spell_amount(setup.cost)}{text}"


def spell_cuts(cuts: Cuts) -> str:
    """`normal < 37.5 <= fever`."""
    steps = [
        (f"< {spell(bound)} <= " if goes_up else f"<= {spell(bound)} < ") + quote(state)
        for bound, goes_up, state in zip(cuts.bounds, cuts.goes_up, cuts.states[1:], strict=True)
    ]
    return " ".join([quote(cuts.states[0]), *steps])
