"""`component` and its instances: the rules Component and Instance of the grammar.

`expand` puts a copy of a component's statements in the place of each instance, under full names
such as `P1.Seized`. `instances.py` reads those copies.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from abduce.io.language.expressions import Misread, names_in, parse, spell_expression
from abduce.io.language.scope import Scope
from abduce.io.language.syntax import Node, Place, Source, Statement, Timed, Token, tokens
from abduce.io.language.terminals import quote
from abduce.model.variable import Instance
from abduce.support import limits, words
from abduce.support.caching import cached_property

MOST_STATEMENTS = 1_000_000
"""Those of all instances together. Their text is held to the limit of a file."""
NAME = "{name}"

NODES = ("variable", "decision", "utility")
"""The statements that declare a node."""
DECLARING = (*NODES, "parameter", "setup", "instance")
"""The statements whose names are a component's own."""
STATELESS = ("parameter", "setup", "links")
"""No name in these is a state, so they are renamed as they stand."""
_Statements = list[tuple[Source, Statement]]


class _Repeated(Source):
    """A component's file, to its instances: each remark is passed on once."""

    def __init__(self, home: Source, component: "Component") -> None:
        super().__init__(home.text, home.file)
        self._home, self.component = home, component
        self.frame: Frame | None = None
        """The instance being read."""
        self._told: set[tuple[str, int]] = set()

    @property
    def home(self) -> Source:
        return self._home

    def error(self, code: str, message: str, place: Place, help: str = "") -> None:
        self.mistakes += 1
        self._tell(self.home.error, code, message, place, help)

    def warn(self, code: str, message: str, place: Place, help: str = "") -> None:
        self._tell(self.home.warn, code, message, place, help)

    def _tell(self, tell: Callable[..., None], code: str, text: str, at: Place, help: str) -> None:
        if (code, at.start) not in self._told:
            self._told.add((code, at.start))
            blame = self.frame.blame(f"{text} {self.typed(at)}") if self.frame else ""
            tell(code, text + blame, at, help)

    def choices(self, keyword: str, names: Collection[str]) -> Collection[str]:
        own = self.component.own
        inside = [*self.component.arguments, *(name for name in own if own[name] == keyword)]
        return [*inside, *self.component.outside[keyword]]


class Component:
    def __init__(self, source: Source, statement: Statement, outside: dict[str, list[str]]) -> None:
        self.name, self.statement, self.outside = statement.name.text, statement, outside
        self.source = _Repeated(source, self)
        self.arguments: dict[str, Node] = {}
        self.own: dict[str, str] = {}
        """The keyword that declares each of its own names."""
        self.body: list[Statement] = []
        for each in statement.arguments:
            if self.arguments.setdefault(each.name.text, each) is not each:
                message = f"{self.name} has the argument {each.name.text} twice"
                source.error("duplicate-argument", message, each.name, "keep one of them")
        for each in statement.body:
            if each.keyword in ("network", "include"):
                message = f"`{each.keyword}` cannot stand in a component"
                source.error("misplaced", message, each, "move it out of the braces")
            elif each.keyword in DECLARING and each.name.text in self.arguments:
                message = f"{each.name.text} is already an argument of {self.name}"
                source.error("name-clash", message, each.name, "rename or remove one of them")
            else:
                self.body.append(each)
                if each.keyword in DECLARING:
                    self.own.setdefault(each.name.text, each.keyword)
        self.instances = [each for each in self.body if each.keyword == "instance"]

    def owns(self, name: str) -> bool:
        """Whether the name stands for something of each instance's own."""
        return name in self.own or any(self.own.get(head) == "instance" for head in heads(name))

    @cached_property
    def mentions(self) -> dict[Statement, list[str]]:
        """The names in each statement, whatever they stand for."""
        return {
            each: list(dict.fromkeys(self._names(each))) for each in (*self.body, self.statement)
        }

    def _names(self, statement: Statement) -> Iterator[str]:
        return (name.text for at in tokens(statement) for name in names_in(self.source, at.plain))

    @cached_property
    def timed(self) -> dict[Statement, list[Timed]]:
        return {each: [at for at in tokens(each) if isinstance(at, Timed)] for each in self.body}

    @cached_property
    def locals(self) -> list[str]:
        return [name for name in self.mentions[self.statement] if self.owns(name)]

    @cached_property
    def varying(self) -> dict[Statement, list[str]]:
        """Those of the `mentions` whose meaning may differ between instances."""
        return {
            statement: [
                name
                for name in names
                if name in self.arguments or (self.owns(name) and self.own.get(name) not in NODES)
            ]
            for statement, names in self.mentions.items()
        }


def heads(name: str) -> list[str]:
    """`A` and `A.B`, of `A.B.C`: the instances that it could belong to."""
    return [name[:at] for at, sign in enumerate(name[: limits.INSTANCE_NAME + 1]) if sign == "."]


class _Excused(set[str]):
    """An instance that is excused excuses all its names."""

    def __contains__(self, name: object) -> bool:
        return bool(self) and not self.isdisjoint([name, *heads(str(name))])


class Frame:
    """What a component's names stand for in one instance."""

    def __init__(self, component: Component, instance: Instance, is_trial: bool) -> None:
        self.component, self.instance, self.is_trial = component, instance, is_trial
        self.names = {name: f"{instance.name}.{name}" for name in component.locals}
        self.names |= {name: f"{instance.name}.{name}" for name in component.arguments}
        self.given: dict[str, str] = {}
        """Each argument's value, as typed."""

    def renamed(self, tree: Any) -> Any:
        """A syntax tree with every name in full, and its texts filled in."""
        if isinstance(tree, Timed):
            return tree._replace(text=f"{tree.role} {self.renamed(tree.plain).text}")
        if isinstance(tree, Token):
            if tree.kind == "text":
                return tree._replace(text=self.filled(tree.text))
            if tree.kind == "expression":
                # Its reader will say what is wrong with it.
                with suppress(Misread):
                    return tree._replace(text=spell_expression(parse(tree).renamed(self.names)))
            full = self.names.get(tree.text) if tree.kind == "name" else None
            return tree._replace(text=full) if full else tree
        if isinstance(tree, Node):
            return type(tree)({name: self.renamed(part) for name, part in vars(tree).items()})
        return type(tree)(map(self.renamed, tree)) if type(tree) in (list, tuple) else tree

    def filled(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.replace(NAME, self.instance.title)
        return tuple(map(self.filled, value)) if type(value) is tuple else value

    def blame(self, remark: str) -> str:
        """Names the instance, if a remark speaks of something that its arguments decide."""
        said, component = set(re.findall(r"\w+", remark)), self.component
        named = [f"{name} = {typed}" for name, typed in self.given.items() if name in said]
        derived = self.given and any(component.own.get(each) == "parameter" for each in said)
        if self.is_trial or not (named or derived):
            return ""
        named = [each for each in named if each not in remark]
        return f" (in {self.instance.name}" + (f", where {words.listing(named)})" if named else ")")


class Expansion:
    """The statements, with those of its component in the place of each instance."""

    def __init__(self, written: _Statements, scope: Scope) -> None:
        self.scope, scope.excused = scope, _Excused(scope.excused)
        self.statements: _Statements = []
        self.components: dict[str, Component] = {}
        self.frames: dict[str, Frame] = {}
        self.trials: tuple[str, ...] = ()
        """How the names start that are read only to find mistakes."""
        self._numbers: set[str] = set()
        """The full names that stand for numbers."""
        self._pending: list[tuple[Source, Statement, Frame | None]] = []
        """Each with the instance that it stands in. They wait for all instances' names."""
        self._made: dict[tuple[Statement, Frame | None], Frame] = {}
        outside: dict[str, list[str]] = {keyword: [] for keyword in DECLARING}
        for scope.source, statement in written:
            if statement.keyword in DECLARING:
                outside[statement.keyword].append(statement.name.text)
            if statement.keyword == "component":
                self._define(Component(scope.source, statement, outside))
        if not (self.components or outside["instance"]):
            self.statements = written
            return
        self._sizes, trials = self._measured(), self._trials(written)
        self.trials = tuple(f"{each.name.text}." for _, each in trials)
        is_within_limits = self._fits([*written, *trials])
        for source, statement in (*written, *trials):
            if statement.keyword == "instance" and is_within_limits:
                self._instantiate(source, statement, None)
            elif statement.keyword == "instance":
                scope.excused.add(statement.name.text)
            elif statement.keyword != "component":
                self._pending.append((source, statement, None))
        self._numbers.update(outside["parameter"])
        for source, statement, frame in self._pending:
            if statement.keyword == "instance":
                self._arguments(source, statement, self._made[statement, frame], frame)
            elif frame:
                self._copy(source, frame, statement)
            else:
                self.statements.append((source, statement))

    def _define(self, component: Component) -> None:
        first = self.components.setdefault(component.name, component)
        if first is not component:
            place = self.scope.where(first.source.file, first.source.line(first.statement.start))
            message = f"the component {component.name} is declared twice"
            remedy = f"it is first declared {place}: remove or rename one of them"
            component.source.error("duplicate-component", message, component.statement.name, remedy)

    def _measured(self) -> dict[str, tuple[int, int]]:
        """The statements and characters that an instance comes to; none if it would never end."""
        held = {
            name: {each.component.text: each for each in component.instances}
            for name, component in self.components.items()
        }
        sizes: dict[str, tuple[int, int]] = {}
        order = TopologicalSorter(held)
        try:
            order.prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            through = f", through {words.listing(cycle[1:-1])}" * (len(cycle) > 2)
            place, remedy = held[cycle[0]][cycle[1]].component, "a component may hold only others"
            message = f"{cycle[0]} holds an instance of itself{through}"
            self.components[cycle[0]].source.error("recursion", message, place, remedy)
        while ready := order.get_ready():
            order.done(*ready)
            for component in filter(None, map(self.components.get, ready)):
                text = component.source.typed(component.statement)
                own = len(component.body) + len(component.arguments) + 1
                inner = [sizes.get(each.component.text, (0, 0)) for each in component.instances]
                longest = len(text) + limits.INSTANCE_NAME * text.count(NAME)
                count, length = map(sum, zip((own, longest), *inner, strict=True))
                sizes[component.name] = min(count, 10**18), min(length, 10**18)
        return sizes

    def _trials(self, written: _Statements) -> _Statements:
        """An instance of each component that has none, so that its mistakes are found too."""
        bodies = (each for component in self.components.values() for each in component.instances)
        everything = (*bodies, *(each for _, each in written if each.keyword == "instance"))
        used = {each.component.text for each in everything}
        trials = []
        for each in self.components.values():
            if each.name not in used:
                trial = Statement({"keyword": "instance", "rule": "Trial"})
                trial.component = each.statement.name
                trial.name = trial.component._replace(text=f"{each.name}()")
                trials.append((each.source.home, trial))
        return trials

    def _fits(self, statements: _Statements) -> bool:
        count = length = 0
        for source, each in statements:
            if each.keyword == "instance":
                more, longer = self._sizes.get(each.component.text, (0, 0))
                count, length = count + more, length + longer
                if count > MOST_STATEMENTS or length > limits.FILE_BYTES:
                    most = limits.describe_bytes(limits.FILE_BYTES)
                    most = f"{MOST_STATEMENTS:,} statements" if count > MOST_STATEMENTS else most
                    message = f"with {each.name.text}, the instances come to over {most}"
                    source.error("too-large", message, each.name, "use fewer or smaller instances")
                    return False
        return True

    def _instantiate(self, source: Source, statement: Statement, outer: Frame | None) -> None:
        name, label = statement.name.text, statement.label.text if statement.label else ""
        if outer:
            name, label = outer.names[name], outer.filled(label)
        is_trial = outer.is_trial if outer else statement.rule == "Trial"
        component = self._component(source, statement, name, label)
        if component is None:
            self.scope.excused.add(name)
            return
        if component.statement.damaged:
            self.scope.excused.add(name)
        instance = Instance(name, component.name, label, outer.instance if outer else None)
        frame = self.frames[name] = self._made[statement, outer] = Frame(
            component, instance, is_trial
        )
        self._numbers.update(f"{name}.{each}" for each in component.arguments)
        self._numbers.update(
            frame.names[each] for each, kind in component.own.items() if kind == "parameter"
        )
        self._pending.append((source, statement, outer))
        for each in component.body:
            if each.keyword == "instance":
                self._instantiate(component.source, each, frame)
            else:
                self._pending.append((component.source, each, frame))

    def _component(
        self, source: Source, statement: Statement, name: str, label: str
    ) -> Component | None:
        token, scope = statement.component, self.scope
        if name in self.frames:
            message = f"there is already an instance {statement.name.text}"
            source.error("duplicate-instance", message, statement.name, "rename one of them")
        elif max(len(name), len(label)) > limits.INSTANCE_NAME:
            message = (
                f"the full name or label of this instance is over {limits.INSTANCE_NAME} characters"
            )
            source.error("too-large", message, statement.name, "shorten it, or nest less deeply")
        elif token.text in self._sizes:
            return self.components[token.text]
        elif token.text not in self.components and not scope.is_excused(token.text):
            remedy = f"declare it: component {quote(token.text)} {{ ... }}"
            remedy = scope.guess(token.text, self.components) or remedy
            source.error("unknown-component", f"there is no component {token.text}", token, remedy)
            scope.excused.add(token.text)
        return None

    def _copy(self, source: Source, frame: Frame, written: Statement) -> None:
        name = written.name
        if frame.is_trial:
            # A trial may give nothing to the file's variables, so their names are only checked.
            subjects = [each for group in written.groups[1:] for each in group.names] or [name]
            others = [e for e in frame.renamed(subjects) if not e.text.startswith(self.trials)]
            if others:
                self.statements += [(source, _mention(each)) for each in others]
                return
        if written.keyword in STATELESS:
            copy = frame.renamed(written)
        else:
            copy = Statement(vars(written).copy())
            copy.name = frame.renamed(name)
        copy.frame, copy.written = frame, written
        self.statements.append((source, copy))

    def _arguments(
        self, source: Source, statement: Statement, frame: Frame, outer: Frame | None
    ) -> None:
        component, given = frame.component, dict[str, Node]()
        for each in statement.arguments:
            name = each.name.text
            if name not in component.arguments:
                remedy = words.suggest(name, component.arguments) if component.arguments else ""
                message = f"{component.name} has no argument {name}"
                source.error("unknown-argument", message, each.name, remedy or "remove it")
            elif each.value is None:
                remedy = f"write `{quote(name)} = ` and a variable or a number"
                source.error("missing-argument", f"{name} is given no value", each.name, remedy)
            elif given.setdefault(name, each) is not each:
                source.error("duplicate-argument", f"{name} is given twice", each.name, "keep one")
        is_sound = len(given) == len(statement.arguments) and statement.rule != "Trial"
        lacking = []
        # Defaults go last, as they may name other arguments.
        for name, declared in sorted(component.arguments.items(), key=lambda e: e[0] not in given):
            if name in given:
                self._assign(source, frame, declared, given[name].value, outer)
            elif (typed := declared.value) is not None:
                # A default that is the argument's own name is the file's.
                inside = None if typed.text == name else frame
                self._assign(component.source, frame, declared, typed, inside)
            else:
                lacking.append(name)
                self.scope.excused.add(frame.names[name])
        if lacking and is_sound:
            message = f"{statement.name.text} needs a value for {words.listing(lacking)}"
            remedy = f"add `{quote(lacking[0])} = ` and a variable or a number"
            source.error("missing-argument", message, statement.component, remedy)

    def _assign(
        self, source: Source, frame: Frame, declared: Node, typed: Token, inside: Frame | None
    ) -> None:
        """A variable takes the argument's place, and a number becomes a parameter."""
        name, value = declared.name.text, inside.renamed(typed) if inside else typed
        frame.given[name] = source.typed(typed)
        wants_number = declared.value is not None and declared.value.kind != "name"
        is_number = value.text in self._numbers and value.text not in self.scope.excused
        if value.kind == "name" and not is_number and not wants_number:
            frame.names[name] = value.text
            self.statements.append((source, _mention(value)))
        else:
            token = Token(frame.names[name], typed.start, typed.end)
            parameter = Statement({"keyword": "parameter", "name": token, "numbers": (value,)})
            self.statements.append((source, parameter))


def _mention(name: Token) -> Statement:
    """Says only that the name must be declared."""
    return Statement({"keyword": "argument", "name": name})
