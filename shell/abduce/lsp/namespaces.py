"""What a name means where it stands: in a file, or in one of its components.

The reader's scope knows that only once every instance is written out, which is too slow for each
keystroke. This goes by the statements as they are written.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from abduce.io.language.components import DECLARING, NODES, heads
from abduce.io.language.documents import Documents
from abduce.io.language.syntax import Source, Statement, Token
from abduce.model.variable import YES_NO, Variable

_MOST_MEMBERS = 20_000
"""Of the instances' names, so many are listed. Nested components can come to any number."""
_DEEPEST = 20


class Step(NamedTuple):
    """One part of a dotted name."""

    name: str
    space: "Namespace"
    """Where it is declared; or, if nowhere, where it was looked for last."""


class Namespace:
    def __init__(self, component: Statement | None, file: "Namespace | None") -> None:
        self.component, self.file = component, file or self
        self.name = component.name.text if component else ""
        self.statements: list[tuple[Source, Statement]] = []
        self.declared: dict[tuple[str, str], Statement] = {}
        """By keyword and name."""
        self.arguments = {each.name.text: each for each in component.arguments} if component else {}
        self.imported: dict[str, Variable] = {}
        """The variables of included files that are in other formats."""
        self.components: dict[str, Namespace] = file.components if file else {}

    def add(self, source: Source, statement: Statement) -> None:
        self.statements.append((source, statement))
        if statement.keyword in DECLARING:
            self.declared.setdefault((statement.keyword, statement.name.text), statement)

    def has(self, name: str) -> bool:
        return name in self.arguments or any((each, name) in self.declared for each in DECLARING)

    def inside(self, instance: str) -> "Namespace | None":
        """That of an instance's component."""
        statement = self.declared.get(("instance", instance))
        return self.components.get(statement.component.text) if statement else None

    def steps(self, name: str) -> list[Step]:
        """The instances that lead to a name, and then its last part."""
        steps: list[Step] = []
        space = self if self.has(name) or any(map(self.inside, heads(name))) else self.file
        while not space.has(name) and (head := next(filter(space.inside, heads(name)), None)):
            steps.append(Step(head, space))
            name, space = name[len(head) + 1 :], space.inside(head) or space
        return [*steps, Step(name, space)]

    def variable(self, name: str) -> Step:
        """For an argument, what the first instance gives it."""
        found = self.steps(name)[-1]
        for _ in range(_DEEPEST):
            if found.name not in found.space.arguments:
                break
            given = (
                space.steps(each.value.text)[-1]
                for space in (self.file, *self.components.values())
                for (keyword, instance), statement in space.declared.items()
                if keyword == "instance" and space.inside(instance) is found.space
                for each in statement.arguments
                if each.name.text == found.name and each.value
            )
            default: Token | None = found.space.arguments[found.name].value
            found = next(given, found.space.steps(default.text)[-1] if default else found)
        return found

    def states(self, name: str) -> tuple[str, ...] | None:
        """Empty for a real variable, and None for what is no variable."""
        own, space = self.variable(name)
        found = (space.declared.get((each, own)) for each in NODES)
        if not (statement := next(filter(None, found), None)):
            return space.imported[own].states if own in space.imported else None
        named = tuple(dict.fromkeys(each.text for each in statement.states if each.kind == "name"))
        return named if statement.states else YES_NO

    def is_number(self, name: str) -> bool:
        own, space = self.steps(name)[-1]
        return ("parameter", own) in space.declared or own in space.arguments

    def names(self, keyword: str) -> dict[str, Statement]:
        """All that this keyword declares and that can be named here, instances' included."""
        spaces = dict.fromkeys([self, self.file])
        own = {n: s for e in spaces for (k, n), s in e.declared.items() if k == keyword}
        members = (each for space in spaces for each in space._members("", 0))
        return own | {n: s for n, s in islice(members, _MOST_MEMBERS) if s.keyword == keyword}

    def variables(self) -> dict[str, tuple[str, ...]]:
        """The states of each that can be named here. An argument's are those it is first given."""
        names = [
            *self.arguments,
            *self.file.imported,
            *self.names("variable"),
            *self.names("decision"),
        ]
        return {name: states for name in names if (states := self.states(name)) is not None}

    def _members(self, prefix: str, depth: int) -> Iterator[tuple[str, Statement]]:
        for (keyword, name), statement in self.declared.items():
            yield prefix + name, statement
            if keyword == "instance" and depth < _DEEPEST and (inner := self.inside(name)):
                yield from inner._members(f"{prefix}{name}.", depth + 1)


def namespaces(documents: Documents) -> list[Namespace]:
    """The file's, and then each component's."""
    found = [file := Namespace(None, None)]
    for network in documents.imported.values():
        file.imported |= network.variables
    for source, statement in documents.statements:
        file.add(source, statement)
        if statement.keyword == "component":
            found.append(Namespace(statement, file))
            file.components.setdefault(statement.name.text, found[-1])
            for each in statement.body:
                found[-1].add(source, each)
    return found


def namespace_at(documents: Documents, text: str, offset: int) -> Namespace:
    """That of a place in the file that has this text."""
    file, *components = namespaces(documents)
    mine = {each for source, each in documents.statements if source.text == text}
    for space in components:
        block = space.component.block if space.component in mine and space.component else None
        # One that is never closed runs on over what is being typed.
        if block and block.start < offset and (offset < block.end or text[block.end - 1] != "}"):
            return space
    return file
