"""Reads the statements of instances.

A copy of a component's statement goes to its usual reader as it was written, in a scope that has
the component's names, once for all the instances in which those mean the same. The result is then
renamed for each. So no reader needs to know about components, and instances load in half the time
of their text written out: see tests/benchmarks/components.py.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

from abduce.io.language.components import NAME, STATELESS, Expansion, Frame
from abduce.io.language.scope import Declared, Scope
from abduce.io.language.syntax import Source, Statement, Token
from abduce.model.distributions import Distribution
from abduce.model.expressions import behind
from abduce.support import words


class _Reading(NamedTuple):
    result: Any
    texts: list[str]
    """Its fields that have `{name}` in them."""
    numbers: int
    """The probabilities that it comes to."""


class InstanceReader:
    """Any statement may be given to it. One that is in no component is read as it stands."""

    def __init__(self, scope: Scope, written: list[tuple[Source, Statement]]) -> None:
        self.scope = scope
        self._expansion = Expansion(written, scope)
        self.statements = self._expansion.statements
        self._readings: dict[Hashable, _Reading] = {}
        self._ties: dict[str, dict[Hashable, str]] = {}

    def declare(self, declare: Callable[[Scope, Statement], None], statement: Statement) -> None:
        scope, frame, name = self.scope, statement.frame, statement.name.text
        if frame is None or statement.keyword in STATELESS:
            declare(scope, statement)
            return

        def read(local: Scope, written: Statement) -> Declared | None:
            declare(local, written)
            return local.variables.get(written.name.text)

        earlier = scope.variables.get(name)
        declared, texts, _ = self._once(read, statement, frame if earlier else None)
        if declared:
            own = declared.variable.renamed_parameters(frame.names)
            changes = {field: frame.filled(getattr(own, field)) for field in texts}
            if own.needs:
                needs = (frame.names.get(each.name, each.name) for each in own.needs)
                changes["needs"] = tuple(map(scope.setups.__getitem__, needs))
            instance = earlier.variable.instance if earlier else frame.instance
            variable = own.but(**changes | {"name": name, "instance": instance})
            scope.variables[name] = Declared(variable, *declared[1:])

    def check(self, value: Token) -> None:
        """What is given as an argument, and is no number, must have been declared."""
        if value.text not in self.scope.setups and not self.scope.variable(value):
            self.scope.excused.add(value.text)

    def distribution(
        self, read: Callable[..., Distribution | None], statement: Statement, child: Declared
    ) -> Distribution | None:
        scope, frame = self.scope, statement.frame
        if frame is None:
            return read(scope, statement, child)

        def read_tied(local: Scope, written: Statement) -> Distribution | None:
            own = local.variable(written.name)
            found = read(local, written, own)
            tie = self._tie(frame, written.name.text, child.variable.states)
            return found and replace(found, tie=tie)

        for token in frame.component.timed[statement.written]:
            full = frame.renamed(token)
            frame.names[token.text] = full.text
            if full.plain.text in scope.variables:
                scope.variable(full)
        # Two of its names may stand for one variable, which only some statements can take.
        for merged in (False, True):
            found, texts, numbers = self._once(read_tied, statement, merged and frame, merged)
            if found is None or not scope.has_room(statement, numbers * (not merged)):
                return None
            own: Distribution = found.renamed(frame.names).renamed_parameters(frame.names)
            if len(set(own.parents)) == len(own.parents):
                return replace(own, source=frame.filled(own.source)) if "source" in texts else own
        pairs = zip(found.parents, own.parents, strict=True)
        same = words.listing(name for name, full in pairs if own.parents.count(full) > 1)
        message = f"{same} are the same variable"
        message += frame.blame(message)
        scope.source.error("duplicate-parent", message, statement.name, "give different ones")
        return None

    def finish(
        self,
        distributions: list[Distribution],
        links: Mapping[str, Mapping[str, tuple[Source, Token]]],
    ) -> None:
        """Ties the variables that have no numbers yet, and drops what was only tried out."""
        scope, frames, trials = self.scope, self._expansion.frames, self._expansion.trials
        if not frames or any(source.mistakes for source, _ in self.statements):
            return
        given = {each.variable: each for each in distributions}
        for name, (variable, *_) in scope.variables.items():
            own = given.get(name) or Distribution(name)
            if variable.instance and not own.has_numbers:
                frame = frames[variable.instance.name]
                if all(at is frame.component.source for at, _ in links.get(name, {}).values()):
                    kind = tuple(scope.variables[each].variable.states for each in own.parents)
                    given[name] = replace(own, tie=self._tie(frame, variable.short_name, kind))
        trials += tuple(f"{role} {each}" for role in ("previous", "initial") for each in trials)
        distributions[:] = [each for name, each in given.items() if not name.startswith(trials)]
        for table in (scope.variables, scope.parameters) if trials else ():
            for name in [name for name in table if name.startswith(trials)]:
                del table[name]

    def _tie(self, frame: Frame, name: str, kind: Hashable) -> str:
        """What a component's variable is called, in all instances where it is of this kind."""
        tie = f"{frame.component.name}.{name}"
        kinds = self._ties.setdefault(tie, {})
        return kinds.setdefault(kind, f"{tie} ({len(kinds) + 1})" if kinds else tie)

    def _once(
        self,
        read: Callable[[Scope, Statement], Any],
        statement: Statement,
        apart: Hashable,
        merged: bool = False,
    ) -> _Reading:
        scope, frame, written = self.scope, statement.frame, statement.written
        component = frame.component
        meanings = [_meaning(scope, frame.names[name]) for name in component.varying[written]]
        key = (written, read.__name__, apart, *meanings)
        if key not in self._readings:
            names = {name: frame.names.get(name, name) for name in component.mentions[written]}
            local = _seen_as(scope, names, merged)
            component.source.frame = frame
            for name in local.parameters.keys() & local.owners.keys() & frame.names.keys():
                message = f"the number {name} has the name of a state of {local.owners[name]}"
                local.source.error("name-clash", message, written.name, "rename the number")
            found = read(local, written)
            component.source.frame = None
            scope.excused.update(local.excused - frame.names.keys())
            self._readings[key] = _Reading(found, _with_name(found), local.numbers)
        return self._readings[key]


def _meaning(scope: Scope, name: str) -> Hashable:
    """All that a reader can find out about a name, but for what a variable's options say."""
    declared, number = scope.variables.get(name), scope.parameters.get(name)
    return (
        declared and (declared.variable.states, declared.bare),
        number and (number.exact, number.interval, number.expression is None),
        name in scope.setups,
        name in scope.unsettled or (not (declared or number) and scope.is_excused(name)),
    )


def _seen_as(scope: Scope, names: Mapping[str, str], merged: bool = False) -> Scope:
    """A scope in which only these names are known, each standing for one of the file's.

    With `merged`, those that stand for one variable come to one name.
    """
    seen = Scope(scope.source, [name for name in names if scope.is_excused(names[name])], True)
    short = {full: name for name, full in names.items()}
    for name, full in names.items():
        if declared := scope.variables.get(full):
            variable = replace(declared.variable, name=short[full] if merged else name)
            seen.variables[name] = declared._replace(variable=variable)
        if full in scope.setups:
            seen.setups[name] = replace(scope.setups[full], name=name)
        if full in scope.definitions:
            seen.definitions[name] = scope.definitions[full]
        if full in scope.unsettled:
            seen.unsettled.add(name)
    numbers = {name: full for name, full in names.items() if full in scope.parameters}
    for full in behind(numbers.values(), scope.parameters):
        numbers[short.setdefault(full, f"the file's {full}" if full in names else full)] = full
    for name, full in numbers.items():
        expression = scope.parameters[full].expression
        seen.parameters[name] = replace(
            scope.parameters[full], name=name, expression=expression and expression.renamed(short)
        )
    return seen


def _with_name(found: Any) -> list[str]:
    held = found.variable if isinstance(found, Declared) else found
    names = [each.name for each in fields(held) if each.name != "file"] if held else []
    return [name for name in names if _has_name(getattr(held, name))]


def _has_name(value: object) -> bool:
    if isinstance(value, str):
        return NAME in value
    return type(value) is tuple and any(map(_has_name, value))


def in_full(statement: Statement, names: Iterable[Token]) -> list[Token]:
    """Variables that a statement names, as they are known outside any component."""
    full = statement.frame.names if statement.frame else {}
    return [each._replace(text=full.get(each.text, each.text)) for each in names]
