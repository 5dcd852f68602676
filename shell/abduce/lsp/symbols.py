"""What each name stands for, where it is declared and used, and renaming it everywhere.

Mistakes in the text do not stop any of it.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from abduce.authoring.checker import check_text
from abduce.io.language.components import DECLARING
from abduce.io.language.documents import Documents
from abduce.io.language.expressions import names_in
from abduce.io.language.grammar import terminal
from abduce.io.language.syntax import Edit, Source, Span, Statement, Timed, Token, edited
from abduce.io.language.terminals import quote, token_pattern, unquote
from abduce.lsp.namespaces import Namespace, namespaces
from abduce.lsp.project import Project
from abduce.model.variable import Variable
from abduce.support import files
from abduce.support.errors import AbduceError

Kind = Literal["variable", "state", "parameter", "setup", "component", "instance", "argument"]
_Found = Iterator[tuple[Token, Kind, str]]
_DECLARED_BY: dict[str, Kind] = {"parameter": "parameter", "setup": "setup"}


class Reference(NamedTuple):
    source: Source
    token: Token
    kind: Kind
    owner: str
    """The variable that a state belongs to; otherwise empty."""
    declares: bool
    home: str = ""
    """The component that declares it, or its variable."""


def references(documents: Documents) -> Iterator[Reference]:
    for space in namespaces(documents):
        for source, statement in space.statements:
            if statement.keyword in ("component", "instance"):
                yield from _in_signature(source, statement, space)
                continue
            for found in _in_head(statement):
                yield from _resolved(source, space, *found, statement.keyword in DECLARING)
            for found in _in_body(statement, space):
                yield from _resolved(source, space, *found)


def _resolved(
    source: Source, space: Namespace, token: Token, kind: Kind, owner: str, declares: bool = False
) -> Iterator[Reference]:
    """A dotted name is a reference to each instance in it, and one to its last part."""
    if isinstance(token, Timed):
        bare = source.typed(token).removeprefix("previous" * (token.role == "previous")).lstrip()
        plain = token.plain._replace(start=token.end - len(bare))
        yield from _resolved(source, space, plain, kind, owner)
    elif token.kind == "expression":
        for each in names_in(source, token):
            yield from _resolved(source, space, each, "parameter", "")
    elif token.kind == "name" and kind == "state":
        variable = space.variable(owner)
        yield Reference(source, token, kind, variable.name, declares, variable.space.name)
    elif token.kind == "name":
        steps = space.steps(token.text)
        at = token.start + (source.text[token.start] == '"')
        is_split = len(steps) > 1 and source.text.startswith(token.text, at)
        for step in steps if is_split else steps[-1:]:
            place = (at, at + len(step.name)) if is_split else token[1:3]
            own = kind if step is steps[-1] else "instance"
            own = "argument" if step.name in step.space.arguments else own
            yield Reference(source, Token(step.name, *place), own, "", declares, step.space.name)
            at += len(step.name) + 1


def _in_signature(source: Source, statement: Statement, space: Namespace) -> Iterator[Reference]:
    """A component's head, or an instance."""
    declares = statement.keyword == "component"
    component = statement.name if declares else statement.component
    yield Reference(source, component, "component", "", declares)
    if not declares:
        yield Reference(source, statement.name, "instance", "", True, space.name)
    for each in statement.arguments:
        yield Reference(source, each.name, "argument", "", declares, component.text)
        if value := each.value:
            inside = space.components[component.text] if declares else space
            where = space.file if declares and value.text == each.name.text else inside
            name, home = where.steps(value.text)[-1]
            kinds = (kind for kind in _DECLARED_BY.values() if (kind, name) in home.declared)
            yield from _resolved(source, where, value, next(kinds, "variable"), "")


def _in_head(statement: Statement) -> _Found:
    if statement.keyword == "links":
        yield from ((token, "variable", "") for group in statement.groups for token in group.names)
        return
    yield statement.name, _DECLARED_BY.get(statement.keyword, "variable"), ""
    yield from ((token, "state", statement.name.plain.text) for token in statement.states)
    yield from ((token, "variable", "") for token in statement.parents)


def _in_body(statement: Statement, space: Namespace) -> _Found:
    name = statement.name.plain.text
    labelled = [e.plain.text for e in statement.parents if space.states(e.plain.text) != ()]
    if statement.keyword in _DECLARED_BY:
        yield (
            statement.cost if statement.keyword == "setup" else statement.numbers[0],
            "parameter",
            "",
        )
    for option in statement.options:
        if option.keyword.text == "needs":
            yield from ((token, "setup", "") for token in option.arguments)
        elif option.keyword.text in ("cost", "repair"):
            yield option.arguments[0], "parameter", ""
        else:
            yield from ((token, "state", name) for token in option.arguments)
    for variable, own in statement.mentions():
        yield variable, "variable", ""
        if own:
            yield own, "state", variable.plain.text
    for line in statement.lines:
        if line.labels and not statement.parents:
            cause, *state = line.labels
            yield cause, "variable", ""
            yield from ((token, "state", cause.plain.text) for token in state)
        else:
            for label, parent in zip(line.labels, labelled, strict=False):
                yield label, "state", parent
        for named, value in ((each.state, each.value) for each in line.values):
            if named:
                yield named, "state", name
            is_state = not named and len(line.values) == 1 and not space.is_number(value.text)
            yield (value, "state", name) if is_state else (value, "parameter", "")
        yield from ((term.variable, "variable", "") for term in line.terms if term.variable)


class Location(NamedTuple):
    file: str
    span: Span


def file_of(source: Source) -> str:
    return os.path.realpath(source.file)


def statements_in(documents: Documents, file: str) -> list[tuple[Source, Statement]]:
    sources = {source for source in documents.parsers if file_of(source) == file}
    return [(source, each) for source, each in documents.statements if source in sources]


def statement_at(documents: Documents, file: str, offset: int) -> tuple[Source, Statement] | None:
    """The statement around a place, with its block parsed."""
    for source, statement in statements_in(documents, file):
        if statement.start <= offset <= statement.end:
            inner = (each for each in statement.body if each.start <= offset <= each.end)
            statement.finish()
            return source, next(inner, statement)
    return None


def name_at(documents: Documents, file: str, offset: int) -> Reference | None:
    if around := statement_at(documents, file, offset):
        for each in references(documents):
            if each.source is around[0] and each.token.start <= offset <= each.token.end:
                return each
    return None


def declaration(documents: Documents, name: Reference) -> Reference | None:
    return next((each for each in _namesakes(documents, name) if each.declares), None)


def definition(documents: Documents, file: str, offset: int) -> Location | None:
    """An unlisted `yes` leads to its variable, and an `include` to its file."""
    if name := name_at(documents, file, offset):
        if foreign := _imported_owner(documents, name):
            start = Source(files.read_text(foreign.file)).span_of_line(foreign.line or 1).start
            return Location(os.path.realpath(foreign.file), Span(start, start))
        owner = name._replace(token=name.token._replace(text=name.owner), kind="variable", owner="")
        found = declaration(documents, name) or (name.owner and declaration(documents, owner))
        return location(found) if found else None
    around = statement_at(documents, file, offset)
    if around and (included := documents.included.get((around[0], around[1].start))):
        return Location(file_of(included), Span(0, 0))
    return None


def uses(project: Project, root: str, name: Reference) -> list[Location]:
    """Every mention, in every knowledge base that shares the declaration."""
    found: set[Location] = set()
    for each in _sharing(project, root, name):
        documents = project.documents(each)
        for _, statement in documents.statements:
            statement.finish()
        found.update(map(location, _namesakes(documents, name)))
    return sorted(found)


def rename(project: Project, root: str, name: Reference, typed: str) -> tuple[list[Location], str]:
    """The places to change, and what to put there. Refused if it would break anything."""
    old, typed = name.token.text, typed.strip()
    if not typed:
        raise AbduceError("rename", "the new name is empty")
    if foreign := _imported_owner(project.documents(root), name):
        message = f"{old} is declared in {Path(foreign.file).name}, which is another program's"
        raise AbduceError("rename", message, "rename it with that program")
    if not declaration(project.documents(root), name):
        remedy = f"list the states of {name.owner} first" if name.owner else "declare it first"
        raise AbduceError("rename", f"{old} is not declared", remedy)
    new = quote(unquote(typed) if re.fullmatch(terminal("TEXT"), typed) else typed)
    places = uses(project, root, name)
    texts = project.open | _replaced(project, places, new)
    for each in _sharing(project, root, name):
        before = project.report(each)
        if before.failed:
            _require_readable(project.documents(each), old)
        after = check_text(texts.get(each) or project.text(each), each, False, texts)
        known = Counter(remark.code for remark in before.diagnostics)
        for remark in after.diagnostics:
            known[remark.code] -= 1
            if remark.severity == "error" and known[remark.code] < 0:
                raise AbduceError("rename", f"with that name, {remark.message}")
    return places, new


def _imported_owner(documents: Documents, name: Reference) -> Variable | None:
    owner = name.token.text if name.kind == "variable" else name.owner
    return None if name.home else namespaces(documents)[0].imported.get(owner)


def _sharing(project: Project, root: str, name: Reference) -> list[str]:
    declared = declaration(project.documents(root), name)
    return sorted({root, *(project.roots(file_of(declared.source)) if declared else ())})


def _namesakes(documents: Documents, name: Reference) -> Iterator[Reference]:
    wanted = name.token.text, name.kind, name.owner, name.home
    return (e for e in references(documents) if (e.token.text, e.kind, e.owner, e.home) == wanted)


def location(name: Reference) -> Location:
    return Location(file_of(name.source), Span(name.token.start, name.token.end))


def _replaced(project: Project, places: list[Location], new: str) -> dict[str, str]:
    edits: dict[str, list[Edit]] = {}
    for file, span in places:
        edits.setdefault(file, []).append(Edit(*span, new))
    return {file: edited(project.text(file), each) for file, each in edits.items()}


def _require_readable(documents: Documents, name: str) -> None:
    """A mention inside a piece that could not be parsed would keep its old name."""
    understood = {(each.source, each.token.start) for each in references(documents)}
    for source, statement in (each for space in namespaces(documents) for each in space.statements):
        texts = [statement.label, *(word for each in statement.options for word in each.arguments)]
        understood.update((source, token.start) for token in texts if token)
    for source in documents.parsers:
        for word in token_pattern().finditer(source.text):
            is_mention = name == unquote(word[0]) or name in word[0].split(".")
            if is_mention and understood.isdisjoint((source, word.start() + at) for at in (0, 1)):
                place = f"line {source.line(word.start())} of {Path(source.file).name}"
                raise AbduceError(
                    "rename", f"{place} mentions {name} but cannot be read", "mend it"
                )
