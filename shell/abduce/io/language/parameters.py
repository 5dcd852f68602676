"""`parameter`: a number with a name, which may be worked out from others in any order."""

from graphlib import CycleError, TopologicalSorter

from abduce.io.language.expressions import spell_expression
from abduce.io.language.numbers import exact, spell
from abduce.io.language.scope import Scope
from abduce.io.language.syntax import Source, Span, Statement
from abduce.io.language.terminals import quote
from abduce.model.expressions import Parameter, shown

_MOST_CYCLES = 10


def declare_parameters(scope: Scope, statements: list[tuple[Source, Statement]]) -> None:
    """Works out each after those that it is made from, and keeps them in their written order."""
    for source, statement in statements:
        name = statement.name
        if name.text in scope.definitions:
            message = f"the parameter {name.text} is declared twice"
            source.error("duplicate-parameter", message, name, "remove or rename one of them")
        else:
            scope.definitions[name.text] = source, statement
    inputs = {}
    for own, (source, statement) in scope.definitions.items():
        scope.source = source
        if statement.numbers[0].kind == "number":
            _settle(scope, own)
        elif expression := scope.expression(statement.numbers[0]):
            inputs[own] = expression.names
        else:
            scope.unsettled.add(own)
    for own in filter(inputs.__contains__, _in_order(scope, inputs)):
        _settle(scope, own)
    settled = scope.parameters
    scope.parameters = {own: settled[own] for own in scope.definitions if own in settled}


def _in_order(scope: Scope, inputs: dict[str, tuple[str, ...]]) -> list[str]:
    for _ in range(_MOST_CYCLES):
        try:
            return list(TopologicalSorter(inputs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
        source, first = scope.definitions[cycle[0]]
        path = " needs ".join(cycle if len(cycle) < 9 else [*cycle[:7], "...", cycle[-1]])
        message = f"the parameter {cycle[0]} is worked out from itself"
        remedy = f"{path}: give one of them a number" if cycle[2:] else "give it a number"
        source.error("parameter-cycle", message, first.numbers[0], remedy)
        scope.unsettled.update(cycle)
        for name in cycle[1:]:
            del inputs[name]
    scope.unsettled.update(inputs)
    return []


def _settle(scope: Scope, name: str) -> None:
    scope.source, statement = scope.definitions[name]
    source, (typed, *ends) = scope.source, statement.numbers
    value, known = scope.quantity(typed), [scope.number(end) for end in ends]
    interval = [each for each in known if each is not None]
    if value is None or len(interval) < len(ends):
        scope.unsettled.add(name)
        return
    expression = getattr(value, "expression", None)
    place = Span(ends[0].start, ends[1].end) if ends else typed
    if ends and expression and expression.names:
        message = f"{name} follows from other parameters, so it has no interval of its own"
        source.error("bad-interval", message, place, f"give {expression.names[0]} the interval")
    elif ends and not interval[0] <= value <= interval[1]:
        own = shown(value) if expression else typed.text
        message = f"{own} is not in the interval {ends[0].text} .. {ends[1].text}"
        remedy = "write the lower end first" if interval[0] > interval[1] else "widen the interval"
        source.error("bad-interval", message, place, remedy)
    scope.parameters[name] = Parameter(
        name,
        float(value),
        (interval[0], interval[1]) if ends else None,
        source.line(statement.name.start),
        expression,
        source.file,
        expression.value(scope.parameters) if expression else exact(typed.text),
    )


def check_names(scope: Scope) -> None:
    """A name alone in a row must mean one thing. Ask once all variables are declared."""
    for name, (source, statement) in scope.definitions.items():
        if name in scope.owners:
            message = f"the parameter {name} has the name of a state of {scope.owners[name]}"
            source.error("name-clash", message, statement.name, "rename the parameter")


def write_parameter(parameter: Parameter) -> str:
    interval = " in {} .. {}".format(*map(spell, parameter.interval)) if parameter.interval else ""
    value = parameter.expression
    typed = spell_expression(value) if value else spell(parameter.value)
    return f"parameter {quote(parameter.name)} = {typed}{interval}"
