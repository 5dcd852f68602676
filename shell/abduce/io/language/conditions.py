"""Conditions, and the blocks whose lines they label: the rule Condition of the grammar."""

from collections.abc import Iterable

from abduce.io.language.numbers import number
from abduce.io.language.scope import Declared, Scope, Writer, spell_source
from abduce.io.language.syntax import Line, Node, Span, Statement, Token
from abduce.io.language.terminals import quote, quote_text
from abduce.model.distributions import Discrete
from abduce.model.distributions.conditions import (
    Condition,
    Is,
    Not,
    all_of,
    any_of,
    at_least,
    spelled,
)
from abduce.support import words

_WORDS = frozenset({"not", "and", "or", "if"})
"""Names that are written in quotes in a condition, where they would read as keywords."""


def read_condition(scope: Scope, node: Node, child: str) -> Condition | None:
    """None if it has reported a mistake."""
    terms = [_clause(scope, clause, child) for clause in node.clauses]
    groups: list[list[Condition]] = []
    for join, term in zip(["or", *(each.text for each in node.joins)], terms, strict=True):
        if term is None:
            return None
        if join == "or":
            groups.append([])
        groups[-1].append(term)
    return any_of([all_of(group) for group in groups])


def _clause(scope: Scope, clause: Node, child: str) -> Condition | None:
    if clause.name:
        term = read_test(scope, (clause.name, clause.state)[: 1 + bool(clause.state)], child)
        term = Not(term) if term and clause.differs else term
    else:
        inner = [read_condition(scope, each, child) for each in clause.inner]
        needed = _needed(scope, clause.needed, len(inner)) if clause.needed else 1
        terms = [each for each in inner if each]
        term = at_least(needed, terms) if needed and len(terms) == len(inner) else None
    return Not(term) if term and len(clause.nots) % 2 else term


def _needed(scope: Scope, token: Token, count: int) -> int | None:
    needed = number(token.text)
    if 1 <= needed <= count and needed.is_integer():
        return int(needed)
    message = f"at least {token.text} of {words.count(count, 'condition')} "
    message += "can never hold" if needed > count else "makes no sense"
    scope.source.error("bad-count", message, token, f"use a whole number from 1 to {count}")
    return None


def read_test(scope: Scope, tokens: tuple[Token, ...], child: str) -> Condition | None:
    """`Name = state`, or a name alone."""
    name = tokens[0]
    if (parent := scope.variable(name)) and scope.may_be_parent(name, child):
        state = meant_state(scope, parent, tokens)
        return None if state is None else Is(parent.variable.name, state)
    return None


def meant_state(scope: Scope, declared: Declared, tokens: tuple[Token, ...]) -> int | None:
    """The state in `Name = state`, or `yes` for a name alone."""
    if len(tokens) > 1:
        return scope.state(declared, tokens[1])
    position = declared.positions[implied] if (implied := declared.variable.implied) else None
    if position is None:
        name, states = tokens[0].text, declared.variable.states
        choices = words.listing((f"{quote(name)} = {quote(each)}" for each in states), "or", most=3)
        message = f"{name} has no state yes, so the state that is meant must be named"
        scope.source.error("missing-state", message, tokens[0], f"write {choices}")
    return position


def effect_state(scope: Scope, statement: Statement, child: Declared) -> int | None:
    """The state that a statement's head names, of a variable that must have two."""
    if len(child.positions) == 2:
        return meant_state(scope, child, (statement.name, *statement.states))
    name, count = statement.name, len(child.positions)
    message = f"a {statement.keyword} needs two states, but {name.text} has {count}"
    levels = " < ".join(map(quote, child.variable.states[:8]))
    remedy = {
        "noisy-or": f"use noisy-max {quote(name.text)}: {levels}",
        "rule": "use a noisy-max, whose lines may be conditions and may name a certain state",
    }.get(statement.keyword, "use a table or a noisy-max")
    scope.source.error("gate-states", message, name, remedy)
    return None


def read_lines(
    scope: Scope, statement: Statement
) -> tuple[list[Line], tuple[Condition, ...] | None]:
    """The lines, with the leak or the base last; and the conditions of the others, if sound."""
    statement.finish()
    source, child, conditions = scope.source, statement.name.text, []
    seen: dict[Condition | str, Line] = {}
    for line in statement.lines:
        first = line.labels[0]
        if first.kind == "keyword":
            key: Condition | str | None = first.text
        elif line.condition:
            conditions.append(key := read_condition(scope, line.condition, child))
        else:
            conditions.append(key := read_test(scope, line.labels, child))
        if key and seen.setdefault(key, line) is not line:
            place = Span(first.start, line.labels[-1].end)
            kind = "logistic" if statement.keyword == "logistic" else "gate"
            message = f"{' '.join(source.typed(place).split())} has two lines in this {kind}"
            remedy = f"the first is on line {source.line(seen[key].start)}: keep one of them"
            source.error("duplicate-cause", message, place, remedy)
    return in_row_order(statement), None if None in conditions else tuple(filter(None, conditions))


def in_row_order(statement: Statement) -> list[Line]:
    """Its lines, with the leak or the base last."""
    return sorted(statement.lines, key=lambda line: line.labels[0].kind == "keyword")


def spell_notes(writer: Writer, distribution: Discrete) -> tuple[list[str], list[str]]:
    """Each row's cases, unless they are all the same; and the entries that follow the rows."""
    cases, notes = writer.cases(distribution), spell_source(distribution.source)
    if len(set(cases)) == 1 and cases[0]:
        return [""] * len(cases), [f"cases {cases[0]}", *notes]
    return cases, notes


def spell_condition(writer: Writer, condition: Condition) -> str:
    def quoted(name: str) -> str:
        typed = writer.names.get(name) or quote(name)
        role, _, word = typed.rpartition(" ")
        return f"{role} {quote_text(word)}".lstrip() if word in _WORDS else typed

    return spelled(condition, writer.network.variables, quoted)


def spell_labels(writer: Writer, conditions: Iterable[Condition]) -> list[str]:
    """A component's arguments can make two lines alike, and the second is then `A and A`."""
    labels: dict[str, None] = {}
    for each in conditions:
        label = writer.labels.get(each) or writer.labels.setdefault(
            each, spell_condition(writer, each)
        )
        times = 1
        while label in labels:
            label = spell_condition(writer, all_of([each] * (times := times + 1)))
        labels[label] = None
    return list(labels)
